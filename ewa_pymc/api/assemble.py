"""Put a cell and its posterior moments together as a `Fit`."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ewa_pymc.api.draws import user_units
from ewa_pymc.inference.diagnostics.verdict import Diagnostics
from ewa_pymc.inference.ep.propagation import Approximation
from ewa_pymc.inference.samplers.estimate import Estimate
from ewa_pymc.problem.target import Target
from ewa_pymc.results.fit import Fit
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.cell import Cell
from ewa_pymc.selection.observations import observations

if TYPE_CHECKING:
    import xarray as xr


def in_user_units(target: Target, estimate: Estimate) -> Estimate:
    """An estimate over all the user's columns. A constant column reports its prior."""
    units, expand = user_units(target), target.problem.expand
    return Estimate(
        mean=expand(estimate.mean * units),
        sd=expand(estimate.sd * units, math.sqrt(2) * target.prior_scales),
        mcse=expand(estimate.mcse * units),
        prob_positive=expand(estimate.prob_positive, 0.5),
    )


def deterministic_estimate(cell: Cell) -> Estimate:
    """EP's moments or, at T = 0, the Lasso's, in the user's units."""
    if (ep := cell.approximation) is None:
        coef = cell.target.problem.to_user(cell.lasso)
        return Estimate(coef, np.zeros_like(coef), np.zeros_like(coef), (coef > 0).astype(float))
    # The Gaussian's mean, not the marginals': along a ridge, its errors cancel in predictions.
    moments = Estimate(
        ep.gaussian.mean, np.sqrt(ep.variance), np.zeros_like(ep.mean), ep.prob_positive
    )
    return in_user_units(cell.target, moments)


def _marginals(target: Target, ep: Approximation) -> Array:
    units, prior_b = user_units(target), 1 / target.prior_scales
    prior = np.array([(1e-8 * prior_b) ** 2, 0 * prior_b, prior_b])  # the law needs a > 0
    return target.problem.expand(np.array([ep.a / units**2, ep.m / units, target.b / units]), prior)


def _ranked_misses(cell: Cell) -> Array:
    """The absolute leave-one-out residuals, rising, and the share of new ones below each."""
    problem = cell.target.problem
    weights, count = problem.data.row_weights, observations(problem).number
    sizes = abs(cell.loo_residuals[weights > 0])
    order = np.argsort(sizes)
    shares = np.cumsum(weights[weights > 0][order]) / problem.n
    return np.array([sizes[order], shares * count / (count + 1)])


def assemble(
    cell: Cell,
    method: str,
    estimate: Estimate,
    diagnostics: Diagnostics,
    idata: "xr.DataTree | None" = None,
) -> Fit:
    """The fit whose moments, in the user's units, are `estimate`."""
    target, problem, ep = cell.target, cell.target.problem, cell.approximation
    lasso = problem.to_user(cell.lasso)
    unknown = np.array([estimate.mean, np.full(len(lasso), np.inf)])
    return Fit(
        coef=estimate.mean,
        sd=estimate.sd,
        mcse=estimate.mcse,
        prob_positive=estimate.prob_positive,
        sensitivity=problem.to_user(cell.sensitivity),
        lasso=lasso,
        intercept=problem.intercept(estimate.mean),
        lasso_intercept=problem.intercept(lasso),
        lam=target.lam,
        temperature=target.temperature,
        sigma=target.sigma,
        chosen=dict(cell.chosen),
        risk_curve=cell.risk_curve,
        method=method,
        df=cell.df,
        loo_mse=cell.loo_mse,
        loo_se=cell.loo_se,
        sure=cell.sure,
        H=cell.H,
        diagnostics=diagnostics,
        idata=idata,
        schema=problem.data.schema,
        scales=problem.expand(problem.scales),
        marginals=np.zeros((3, len(lasso))) if ep is None else _marginals(target, ep),
        debiased=unknown if cell.debiased is None else cell.debiased,
        misses=_ranked_misses(cell),
    )
