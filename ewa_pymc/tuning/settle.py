"""Fill in whichever of λ, T and σ the user left open."""

from typing import Any

from ewa_pymc.approximation.lasso import largest_useful_lam
from ewa_pymc.inputs import checks
from ewa_pymc.problem.standardized import Problem
from ewa_pymc.tuning.cell import Cell, solve_cell

_RATIO = 0.75  # between neighbouring λ
_MOST_STEPS = 50
_SEARCH_TOLERANCE = 1e-2


def _best_lam(problem: Problem, temperature: float, sigma: float | None) -> float:
    """Walk down from the largest useful λ until the error has clearly risen again."""
    lam = largest_useful_lam(problem)
    if lam == 0:
        raise ValueError("lam cannot be chosen: no penalised column explains any of y. Pass lam.")
    best = cell = solve_cell(problem, lam, temperature, sigma, None, _SEARCH_TOLERANCE)
    for _ in range(_MOST_STEPS):
        lam *= _RATIO
        cell = solve_cell(problem, lam, temperature, sigma, cell, _SEARCH_TOLERANCE)
        if cell.df > 0.8 * problem.n:
            break
        if cell.loo_mse < best.loo_mse:
            best = cell
        elif lam < best.target.lam * _RATIO**8:
            break
    return best.target.lam


def settle(problem: Problem, lam: Any, temperature: Any, sigma: Any) -> Cell:
    """The cell to fit. Defaults: T = 1/p, λ by leave-one-out error, σ² = RSS/(n − df)."""
    if temperature is None:
        temperature = 1 / len(problem.columns)
    temperature = checks.positive("temperature", temperature, or_zero=True)
    if sigma is not None:
        sigma = checks.positive("sigma", sigma)
    lam = _best_lam(problem, temperature, sigma) if lam is None else checks.positive("lam", lam)
    return solve_cell(problem, lam, temperature, sigma)
