"""The data arguments that the public functions share, as a regression with notes for the user."""

from dataclasses import replace
from typing import Any

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.data.dataset import Data, read_data
from ewa_pymc.losses.families import FAMILIES
from ewa_pymc.losses.regression import Regression, regression_of

_FEW_GROUPS = 9  # the fewest that bound 90% of new ones


def _notes(data: Data, regression: Regression) -> list[str]:
    notes, units = [], regression.unit_count
    if classes := data.response.classes:
        notes.append(f"The probability is that of {classes[1]!r}, against {classes[0]!r}.")
    if data.groups is None and units < regression.n:
        notes.append(
            f"The {regression.n} rows hold only {units} distinct rows of X. Such replicates were "
            "held out together, so errors and intervals speak of new samples. To treat every row "
            "as its own, pass groups with a different label for each."
        )
    if units < min(_FEW_GROUPS, regression.n):
        notes.append(
            f"With only {units} groups the held-out error is rough and confidence intervals are "
            f"wide. They are too few for a 90% prediction interval, which needs {_FEW_GROUPS}."
        )
    if excluded := np.count_nonzero(np.isinf(data.penalty_factors)):
        notes.append(f"An infinite penalty factor left out {excluded} of the features.")
    return notes


def pose(
    X: Any,
    y: Any,
    *,
    family: str | None = None,
    sigma: Any = None,
    standardize: bool = True,
    fit_intercept: bool = True,
    **arguments: Any,
) -> tuple[Data, Regression]:
    """Check the data, and standardise it. The other `arguments` are those of `read_data`."""
    if family is not None:
        checks.one_of("family", family, tuple(FAMILIES))
    implied = family is None and sigma is not None
    data = read_data(X, y, family="gaussian" if implied else family, **arguments)
    if implied:
        data = replace(
            data, response=data.response._replace(reason="A given sigma means Gaussian.")
        )
    regression = regression_of(data, standardize=standardize, fit_intercept=fit_intercept)
    notes = (*data.schema.notes, *_notes(data, regression))
    return replace(data, schema=replace(data.schema, notes=notes)), regression
