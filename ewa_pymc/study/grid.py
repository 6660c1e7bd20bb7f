"""The λ and T that a path visits."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ewa_pymc.approximation.lasso import largest_useful_lam
from ewa_pymc.inputs import checks
from ewa_pymc.problem.standardized import Problem
from ewa_pymc.runtime.jit import Array
from ewa_pymc.tuning.cell import Cell, mean_square, solve_cell

_LAMS = 25
_WARM_TEMPERATURES = 4
_MOST_EXTRA = 25  # steps beyond each end
_LOOKAHEAD = 3  # steps: one is too few to tell a trend from the Lasso's kinks
_FLAT = 1e-3  # a relative fall in risk that is not worth following
_SATURATED = 0.05  # of n: with fewer residual degrees of freedom, the fit interpolates
_SCOUTING_TOLERANCE = 1e-2


def given_values(name: str, values: Any, *, or_zero: bool = False) -> Array:
    """The user's values, checked, sorted and without repeats."""
    array = np.atleast_1d(checks.finite_array(name, values))
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be a flat list of numbers, but has shape {array.shape}.")
    checks.positive(name, array.min(), or_zero=or_zero)
    return np.unique(array) + 0.0  # no negative zero


def default_temperatures(problem: Problem) -> Array:
    """The Lasso, then even ratios from the theory's 1/p (at most 1/8) to the Bayesian Lasso."""
    coldest = min(1 / len(problem.columns), 1 / 8)
    return np.append(0.0, np.geomspace(coldest, 1, _WARM_TEMPERATURES))


def _steps_to_add(cell_at: Callable[[int], Cell]) -> int:
    """How far the risk keeps falling beyond an end of the grid, which is step 0."""

    def risk(cell: Cell) -> float:
        return mean_square(cell.target.problem, cell.quick_residuals)[0]

    inner = [risk(cell_at(step)) for step in range(-_LOOKAHEAD, 0)]
    for step in range(_MOST_EXTRA):
        cell = cell_at(step)
        if cell.residual_share < _SATURATED or not risk(cell) < (1 - _FLAT) * min(inner):
            return step
        inner = [*inner[1:], risk(cell)]
    return _MOST_EXTRA


def default_lams(problem: Problem, temperatures: Array, sigma: float) -> Array:
    """Even ratios down from the Lasso's largest useful λ, continued while any T still gains."""
    top = largest_useful_lam(problem)
    if top == 0:
        raise ValueError("lams cannot be chosen: no penalised column explains any of y. Pass lams.")
    ratio = (1e2 if len(problem.columns) >= problem.n else 1e3) ** (1 / (_LAMS - 1))

    def beyond(end: float, outward: float, temperature: float) -> int:
        last: Cell | None = None

        def cell_at(step: int) -> Cell:
            nonlocal last
            lam = end * outward**step
            last = solve_cell(problem, lam, temperature, sigma, last, _SCOUTING_TOLERANCE)
            return last

        return _steps_to_add(cell_at)

    above = max(beyond(top, ratio, T) for T in temperatures)
    below = max(beyond(top / ratio ** (_LAMS - 1), 1 / ratio, T) for T in temperatures)
    return top * ratio ** np.arange(1.0 - _LAMS - below, above + 1)
