"""The λ and T that a path visits."""

from typing import Any

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.noise import Pilot
from ewa_pymc.selection.search import RiskCurve, grid_between, grid_step
from ewa_pymc.selection.settings import candidate_temperatures

_LEAST_LAMS = 25
_LEAST_DEPTH = 16  # grid steps below the λ at which the Lasso is empty: a factor of 100


def given_values(name: str, values: Any, *, or_zero: bool = False) -> Array:
    """The user's values, checked, sorted and without repeats."""
    array = np.atleast_1d(checks.finite_array(name, values))
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be a flat list of numbers, but has shape {array.shape}.")
    checks.positive(name, array.min(), or_zero=or_zero)
    return np.unique(array) + 0.0  # no negative zero


def default_temperatures(regression: Regression) -> Array:
    """The Lasso, and those that ``temperature="loo"`` chooses from."""
    return np.append(0.0, candidate_temperatures(regression))


def default_lams(pilot: Pilot, curves: list[RiskCurve]) -> Array:
    """The search's own grid, rising, over all that it walked at any temperature."""
    steps = [grid_step(pilot.cv, lam) for curve in curves for lam in curve.points]
    last = max(*steps, _LEAST_DEPTH)
    return grid_between(pilot.cv, min(*steps, last + 1 - _LEAST_LAMS), last)
