"""A debiased estimate of each coefficient, and its error: what confidence intervals need.

EP's cavity mean m_j/a_j is the regression of y on x_j with no penalty on β_j, and every other
coefficient integrated out. Its error has two parts: noise, and what the other coefficients'
shrinkage leaves in the residuals. The fit's own cavities shrink too hard, so that a column takes
up its neighbours' effects. These come from a lightly penalised posterior at T = 1, whose own
leave-one-out error measures both parts for a typical column. Beside a strong signal that it nearly
copies, a column errs by far more than that. So each one's bias is estimated too, and the penalty is
lightened until the biases are on average no larger than the noise.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array

from ewa_pymc.problem.standardized import Problem
from ewa_pymc.problem.target import Target
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.cell import LEAST_SIGMA, Cell
from ewa_pymc.selection.holdout import Fold, approximate
from ewa_pymc.selection.observations import is_tall, mean_square, observations

# In standard errors σ/√n. At 2, strongly correlated designs undercover.
_PRIOR_SCALES = (4, 8, 16, 32, 64)
_FLAT_SCALE = 1e4  # the same, where least squares will do
_TOLERANCE = 1e-2  # posterior sds


def _evenly_penalised(problem: Problem) -> Problem:
    return replace(problem, factors=(problem.factors > 0).astype(float))


def _has_rows_to_spare(problem: Problem) -> bool:
    """Whether least squares, which needs no sparsity, costs at most a factor 2 in variance."""
    return observations(problem).number >= 2 * len(problem.columns)


def _light_cell(cell: Cell, noise: float, scale: float) -> Cell:
    problem = _evenly_penalised(cell.target.problem)
    target = Target(problem, noise / (scale * math.sqrt(problem.n)), 1.0, noise)
    folds = tuple(Fold(rows, rest and _evenly_penalised(rest)) for rows, rest in cell.folds)
    return Cell(target, cell.lasso, approximate(target, cell.lasso, _TOLERANCE), folds)


def _within_groups(problem: Problem, residuals: Array, contrasts: Array) -> Array:
    """The factor by which noise that a group's rows share raises each contrast's variance."""
    weights, groups = problem.data.row_weights, problem.data.groups
    assert groups is not None
    own = weights * observations(problem).weight
    pairs = np.sum(np.bincount(groups, weights) ** 2) - own.sum()
    products = np.sum(np.bincount(groups, weights * residuals) ** 2) - own @ residuals**2
    if pairs <= 0 or products <= 0:
        return np.ones(len(contrasts))
    correlation = min(products / pairs / mean_square(problem, residuals)[0], 1)
    summing = coo_array((np.sqrt(weights), (groups, np.arange(len(groups)))))
    sums = (summing if problem.rotation is None else summing @ problem.rotation) @ contrasts.T
    shared = np.sum(sums**2, axis=0) / np.maximum(np.sum(contrasts**2, axis=1), 1e-300)
    return 1 - correlation + correlation * shared * observations(problem).number / problem.n


def _cavity_estimates(cell: Cell, scale: float) -> tuple[Array, Array, Array]:
    """The estimates under a prior of this `scale`, their variances and their biases."""
    problem = cell.target.problem
    per_weight = problem.n / observations(problem).number
    noise = max(math.sqrt(cell.loo_mse * per_weight), LEAST_SIGMA * cell.target.sigma)
    light = _light_cell(cell, noise, scale)
    ep = light.approximation
    assert ep is not None

    contrasts = problem.columns @ light.residual_maker  # the w_j
    estimate, bias = ep.m / ep.a * noise, np.zeros(len(contrasts))
    variance = 1 / ep.a  # that of least squares, and a bound on the rest
    if not _has_rows_to_spare(problem):
        overlap = ep.a * ep.site_precision / (ep.a + ep.site_precision)  # w_jᵀx_j
        variance = np.minimum(np.sum(contrasts**2, axis=1) / overlap**2, variance)
        # What the estimate would miss by, without noise, if the fit were the truth.
        residuals = problem.response - cell.coef @ problem.columns
        bias = estimate - cell.coef - contrasts @ residuals / overlap
    if light.folds:
        variance *= _within_groups(problem, light.quick_residuals, contrasts)
    if is_tall(problem):
        risk = light.even_risk
    elif light.folds or light.residual_share > 1e-6:
        risk = mean_square(problem, light.quick_residuals)[0]
    else:
        risk = math.inf  # unpenalised columns leave no residual
    return estimate, variance * risk * per_weight, bias


def debiased(cell: Cell) -> Array:
    """The estimates and their root mean square errors, in the user's units."""
    problem = cell.target.problem
    for scale in (_FLAT_SCALE,) if _has_rows_to_spare(problem) else _PRIOR_SCALES:
        estimate, variance, bias = _cavity_estimates(cell, scale)
        if not variance.all() or np.mean(bias**2 / variance) < 1:
            break
    error = np.sqrt(variance + bias**2)
    return np.array([problem.to_user(estimate), problem.to_user(error, np.inf)])
