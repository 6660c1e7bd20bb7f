"""The table that `ewa-pymc predict` writes: each family's own columns, and notes on them."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ewa_pymc.cli.tables.roles import NewRows
from ewa_pymc.cli.tables.writing import beside_input
from ewa_pymc.data import checks
from ewa_pymc.losses.families import FamilyError
from ewa_pymc.results.predictor import ExtrapolationWarning, Predictor
from ewa_pymc.runtime.types import Array

_PROB = 0.9

type Columns = tuple[dict[str, Array], list[str]]  # by name, and notes on them


def _with_interval(fit: Predictor, rows: NewRows, prob: float) -> Columns:
    lower, upper = fit.predict_interval(rows.X, prob, rows.offset).T
    columns = {"prediction": fit.predict(rows.X, rows.offset), "lower": lower, "upper": upper}
    # Of too few groups, `predict_interval` itself warns.
    few_rows = np.isinf(upper).all() and not fit.validation.value.groups
    notes = ["The intervals are infinite: the fit has too few rows for this --prob."]
    return columns, notes if few_rows else []


def _with_label(fit: Predictor, rows: NewRows) -> Columns:
    columns = {
        "probability": fit.predict(rows.X, rows.offset),
        "label": fit.predict_label(rows.X, rows.offset),
    }
    return columns, [f"The probability is that of {fit.classes[1]!r}."]


def _with_survival(fit: Predictor, rows: NewRows, times: Sequence[float]) -> Columns:
    assert fit.baseline is not None
    survival = fit.predict_survival(rows.X, times, rows.offset).T
    columns = {"relative_risk": fit.predict(rows.X, rows.offset)}
    columns |= {f"survival_{time:.15g}": each for time, each in zip(times, survival, strict=True)}
    last = fit.baseline[0, -1]
    notes = [f"The last event was at time {last:g}, so later survival is held at its value then."]
    return columns, notes if max(times, default=0) > last else []


def _by_family(
    fit: Predictor, rows: NewRows, prob: float | None, times: Sequence[float] | None
) -> Columns:
    if times and fit.baseline is None:
        raise FamilyError(
            f"--times has no meaning for a {fit.family} fit: it predicts no survival."
        )
    if fit.loss_type.has_sigma:
        prob = _PROB if prob is None else checks.probability("--prob", prob)
        return _with_interval(fit, rows, prob)
    if prob is not None:
        raise FamilyError(
            f"--prob has no meaning for a {fit.family} fit: it has no prediction interval."
        )
    return _with_label(fit, rows) if fit.classes else _with_survival(fit, rows, times or [])


def _extrapolation(fit: Predictor, rows: NewRows) -> Columns:
    if fit.extent is None:
        return {}, [
            "This fit was saved without the training data's ranges, so rows that lie outside them "
            "are not marked. Refit it to get the column 'extrapolates'."
        ]
    far = fit.extrapolates(rows.X)
    note = (
        f"{far.sum()} of {len(far)} rows lie far outside the training data, and are marked in the "
        f"column 'extrapolates': row {checks.listed(rows.X.index[far].tolist(), str)}."
    )
    return {"extrapolates": far}, [note] if far.any() else []


def prediction_table(
    fit: Predictor, rows: NewRows, prob: float | None, times: Sequence[float] | None
) -> tuple[pd.DataFrame, list[str]]:
    """The table, and what the user should know of it."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        warnings.simplefilter("ignore", ExtrapolationWarning)  # said once, by the file's rows
        columns, notes = _by_family(fit, rows, prob, times)
    marks, more = _extrapolation(fit, rows)
    table = beside_input(pd.DataFrame(columns | marks, rows.X.index), rows.others)
    return table, [*(str(warning.message) for warning in caught), *notes, *more]
