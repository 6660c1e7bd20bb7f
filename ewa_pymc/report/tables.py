"""The table of coefficients that the report and the command share."""

import pandas as pd

from ewa_pymc.results.fit import FitResult


def coefficient_table(fit: FitResult, top: int | None = None) -> pd.DataFrame:
    """`Fit.summary`, with the two kinds of interval named apart."""
    table = fit.summary(top).rename_axis(columns=None)
    return table.rename(columns={"lower": "spread_lower", "upper": "spread_upper"})
