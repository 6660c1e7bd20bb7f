"""What confidence and prediction intervals need from the data, kept so that a fit needs none."""

import numpy as np

from ewa_pymc.runtime.jit import Array
from ewa_pymc.tuning.cell import Cell, observations, solve_cell


def ranked_misses(cell: Cell) -> Array:
    """The absolute leave-one-out residuals, rising, and the share of new ones below each."""
    problem = cell.target.problem
    weights, count = problem.data.row_weights, observations(problem)
    sizes = abs(cell.loo_residuals[weights > 0])
    order = np.argsort(sizes)
    shares = np.cumsum(weights[weights > 0][order]) / problem.n
    return np.array([sizes[order], shares * count / (count + 1)])


def debiased(cell: Cell) -> Array:
    """Each coefficient's estimate without its own penalty, and its standard error."""
    target, problem = cell.target, cell.target.problem
    warm = solve_cell(problem, target.lam, 1.0, target.sigma, cell, 1e-2)
    ep = warm.approximation
    assert ep is not None
    error = np.linalg.norm(problem.columns @ warm.residual_maker, axis=1)
    error *= np.sqrt(cell.loo_mse) * (ep.a + ep.site_precision) / (ep.a * ep.site_precision)
    return np.array(
        [problem.to_user(ep.m / ep.a * warm.target.unit), problem.to_user(error, np.inf)]
    )
