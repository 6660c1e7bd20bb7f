"""The posterior without draws: its mode, the Lasso, and its mean by expectation propagation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from ewa_pymc.data.design import Coefficients
from ewa_pymc.inference.ep.propagation import (
    TOLERANCE,
    Approximation,
    cavities_at,
    expectation_propagation,
)
from ewa_pymc.inference.lasso.newton import lasso
from ewa_pymc.inference.posterior import Posterior
from ewa_pymc.inference.row_sites import row_leverages, updated_sites
from ewa_pymc.inference.true_loss import TrueLoss
from ewa_pymc.losses.least_squares import WorkingProblem
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array

_MOST_ROUNDS = 60
_LEAST_STEP = 0.1
_LEAST_ROW_TOLERANCE = 1e-3  # sds of a row's η; quadrature resolves no less


@dataclass(frozen=True)
class Solution:
    """Coefficients are standardised. At T = 0 the mean is the mode, and there is no `ep`."""

    posterior: Posterior
    mode: Coefficients
    mean: Coefficients
    ep: Approximation | None = None
    working: WorkingProblem | None = None

    @cached_property
    def df(self) -> float:
        """The degrees of freedom, the intercept included: the trace of the hat matrix."""
        regression = self.posterior.regression
        if self.ep is None:
            return lasso_df(regression, self.mode)
        integrated = regression.has_intercept and not regression.samples_intercept
        return float(self.ep.gaussian.leverages().sum()) + integrated

    @property
    def leverages(self) -> Array:
        """Each row's pull on its own η: the diagonal of the hat matrix."""
        regression = self.posterior.regression
        if self.ep is None or self.working is None:
            return _lasso_leverages(regression, self.mode)
        precision = self.working.sites.precision
        centred = regression.design.centred and not regression.samples_intercept
        return row_leverages(self.working, self.ep.gaussian) + centred * precision / precision.sum()

    @property
    def converged(self) -> bool:
        return self.ep is None or self.ep.converged


class Start(NamedTuple):
    """Where EP begins: the rows' sites, and each coordinate's cavity (a, m)."""

    working: WorkingProblem
    cavities: tuple[Array, Array]


def lasso_df(regression: Regression, mode: Coefficients) -> float:
    """The rank of the active columns (Tibshirani and Taylor 2012), and the intercept."""
    active = regression.design.columns[(mode.coef != 0) | (regression.design.factors == 0)]
    rank = np.linalg.matrix_rank(active @ active.T, hermitian=True) if len(active) else 0
    return float(rank + regression.has_intercept)


def _lasso_leverages(regression: Regression, mode: Coefficients) -> Array:
    design, roots = regression.design, np.sqrt(regression.taylor_sites(regression.eta(mode))[0])
    active = design.columns[(mode.coef != 0) | (design.factors == 0)]
    basis = orth((np.vstack([active, np.full(regression.n, design.centred)]) * roots).T)
    return np.vecdot(basis, basis)


def _true_loss(posterior: Posterior, working: WorkingProblem, eta: Array) -> TrueLoss:
    regression, (precision, centre), heat = posterior.regression, working.sites, posterior.unit**2
    pull = precision * (centre + regression.offset - eta)
    rows = np.eye(regression.n) if working.rotation is None else working.rotation.T
    to_eta = rows * (-posterior.unit / np.sqrt(precision))
    return TrueLoss(regression.loss, regression.weights / heat, eta, pull / heat, to_eta)


def _with_row_sites(
    posterior: Posterior, working: WorkingProblem, cavities: tuple[Array, Array], tolerance: float
) -> tuple[WorkingProblem, Approximation]:
    """Alternate between the coefficients' sites and the rows' until neither moves."""
    regression, step, error, iterations = posterior.regression, 1.0, np.inf, 0
    for remaining in range(_MOST_ROUNDS, -1, -1):
        # While the rows' sites are far off, there is no point in solving closely.
        inner = max(tolerance, min(0.03 * error, 0.1))
        ep = expectation_propagation(posterior.least_squares(working), cavities, inner)
        cavities, iterations, sites = (ep.a, ep.m), iterations + ep.iterations, working.sites
        eta = regression.eta(posterior.rule_of(ep.gaussian.mean))
        leverage = row_leverages(working, ep.gaussian)
        if not regression.has_intercept:  # the working problem may have one of its own
            level = np.average(sites.centre - eta + regression.offset, weights=sites.precision)
            eta = eta + level * regression.design.centred
        new, fitted = updated_sites(posterior, sites, eta, leverage), eta - regression.offset
        # How far each row's own update would move its η, in sds, and its variance.
        pulls = [each.precision * (each.centre - fitted) for each in (sites, new)]
        shift = abs(pulls[1] - pulls[0]) * np.sqrt(abs(leverage) / sites.precision) / posterior.unit
        stretch = abs(new.precision / sites.precision - 1) * leverage
        previous, error = error, float(max(np.linalg.norm(shift), stretch.max()))
        settled = error < max(2 * tolerance, _LEAST_ROW_TOLERANCE)
        if (settled and ep.mismatch.max() < tolerance) or not remaining:
            break
        step = max(step / 2, _LEAST_STEP) if error > previous else min(1.3 * step, 1.0)
        working = regression.working(sites.towards(new, step))
    if not settled:
        ep = replace(ep, converged=False, mismatch=np.maximum(ep.mismatch, error))
    return working, replace(
        ep, iterations=iterations, true_loss=_true_loss(posterior, working, eta)
    )


def solve(
    posterior: Posterior,
    mode: Coefficients | None = None,
    tolerance: float = TOLERANCE,
    start: Start | None = None,
) -> Solution:
    """Solve to `tolerance` posterior sds, from `start` or else from the `mode`."""
    regression = posterior.regression
    mode = lasso(regression, posterior.lam) if mode is None else mode
    if posterior.temperature == 0:
        return Solution(posterior, mode, mode)
    if start is None:
        working = regression.working_at(regression.eta(mode))
        start = Start(
            working, cavities_at(posterior.least_squares(working), posterior.theta_of(mode))
        )
    working, cavities = start
    if regression.loss.is_quadratic:
        ep = expectation_propagation(posterior.least_squares(working), cavities, tolerance)
    else:
        working, ep = _with_row_sites(posterior, working, cavities, tolerance)
    # The Gaussian's mean, not the marginals': along a ridge, its errors cancel in predictions.
    return Solution(posterior, mode, posterior.rule_of(ep.gaussian.mean), ep, working)


def at_lam(solution: Solution, lam: float) -> Solution:
    """A refit at another λ, with the same T and σ."""
    posterior = replace(solution.posterior, lam=lam)
    return solve(posterior, lasso(posterior.regression, lam, solution.mode))


def sensitivity(solution: Solution) -> Array:
    """d coef/d log λ at fixed T and σ, by a central difference of refits.

    It is −λ·Cov(β, ‖β‖₁)/τ, but when cold that is a small difference that draws cannot resolve.
    The mean bends over about √T in log λ, so the step is a small share of that.
    """
    posterior = solution.posterior
    step = float(np.clip(0.03 * np.sqrt(posterior.temperature), 1e-4, 0.03))

    def coef(lam: float) -> Array:
        ep, working, nearby = solution.ep, solution.working, replace(posterior, lam=lam)
        if ep is None or working is None or posterior.temperature < 1e-6:  # many sds away
            return at_lam(solution, lam).mean.coef
        return solve(nearby, solution.mode, TOLERANCE / 3, Start(working, (ep.a, ep.m))).mean.coef

    return (coef(posterior.lam * np.exp(step)) - coef(posterior.lam * np.exp(-step))) / (2 * step)
