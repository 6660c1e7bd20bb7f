"""The tables that go out to spreadsheets."""

import re
from typing import Any

import pandas as pd

from ewa_pymc.cli.tables.numbers import ANY_NUMBER
from ewa_pymc.results.fit import FitResult

_FORMULA = re.compile(rf"(?!(?:{ANY_NUMBER})\Z)(\s*[-+=@]|[\t\r])")


def _inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def as_csv(table: pd.DataFrame) -> str:
    """The table without its index, with every digit, and with text that stays text."""
    table = table.rename(columns=_inert)
    for j, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(j, table.iloc[:, j].map(_inert))
    return table.to_csv(index=False, lineterminator="\n")


def coefficient_table(fit: FitResult, top: int | None = None) -> pd.DataFrame:
    """`Fit.summary`, with the two kinds of interval named apart, and the sensitivity to λ."""
    table = fit.summary(top).rename(columns={"lower": "spread_lower", "upper": "spread_upper"})
    lower, upper = fit.conf_int().T
    more = {"conf_lower": lower, "conf_upper": upper, "sensitivity": fit.sensitivity}
    return table.join(pd.DataFrame(more, list(fit.features)))


def prediction_table(fit: FitResult, X: pd.DataFrame, others: pd.DataFrame, prob: float) -> pd.DataFrame:
    """Each row's number, the `others` that identify it, and its prediction with an interval."""
    lower, upper = fit.predict_interval(X, prob).T
    ours = {"row": X.index, "prediction": fit.predict(X), "lower": lower, "upper": upper}
    others = others.rename(columns=lambda name: f"input_{name}" if name in ours else name)
    others = others.rename(columns={"": "input_index"})
    table = pd.DataFrame(ours, X.index)
    return pd.concat([table.iloc[:, :1], others, table.iloc[:, 1:]], axis=1)
