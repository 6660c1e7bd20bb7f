"""How the aggregate moves with λ: d mean/d log λ = −λ·Cov(β, ‖β‖₁)/τ, at fixed τ.

When cold, that covariance is a small difference that draws cannot resolve. Differentiating EP's
fixed point gives it without noise.
"""

import numpy as np
import scipy.linalg

from ewa_pymc.approximation.ep import Approximation
from ewa_pymc.approximation.gaussian import solve_gaussian
from ewa_pymc.law.moments import moments
from ewa_pymc.problem.standardized import Problem
from ewa_pymc.runtime.jit import Array
from ewa_pymc.runtime.threads import blas_threads_for

_NUDGE = 1e-4  # of a marginal's log density: the step of every finite difference
_TOLERANCE = 3e-3  # of each penalty's pull
_MOST_ROUNDS = 20


def lasso_sensitivity(problem: Problem, lam: float, coef: Array) -> Array:
    """The slope of the Lasso's path, on which the active scores stay at nλf·sign."""
    active = (coef != 0) | (problem.factors == 0)
    inverse = scipy.linalg.pinv(problem.columns[active], rtol=1e-10)
    slope = np.zeros_like(coef)
    slope[active] = (
        -problem.n * lam * (inverse @ (problem.factors * np.sign(coef))[active]) @ inverse
    )
    return slope


def _moment_slopes(ep: Approximation, da: Array, tilt: Array) -> tuple[Array, Array]:
    """Each marginal's d mean and d variance as log b grows by 1, and a by `da` about the mean."""
    b = ep.target.b
    speed = (b + abs(tilt)) * np.sqrt(ep.variance) + abs(da) / ep.a
    step = _NUDGE / np.maximum(speed, 1)
    up, down = (
        moments(ep.a + h * da, ep.m + h * (tilt + da * ep.mean), b + h * b) for h in (step, -step)
    )
    return (up[0] - down[0]) / (2 * step), (up[1] - down[1]) / (2 * step)


def _pull(ep: Approximation, da: Array) -> Array:
    """The change of each site's shift that would move its marginal as far."""
    pull = _moment_slopes(ep, da, np.zeros_like(da))[0] / ep.variance
    # Far from zero it is exactly −b·sign. Between copies, rounding would be magnified by 1/π.
    one_sided = np.minimum(ep.prob_positive, 1 - ep.prob_positive) < 1e-14
    return np.where(one_sided, -ep.target.b * np.sign(ep.mean), pull)


def ep_sensitivity(ep: Approximation) -> Array:
    """The slope of EP's mean, in standardised coefficients.

    Each penalty pulls on its own coordinate, and the Gaussian spreads those pulls. The site
    precisions change too, hence the cavities, hence the pulls: that loop is run until it settles.
    """
    columns, sites, b = ep.target.problem.columns, ep.site_precision, ep.target.b
    norms, no_data = np.full(len(columns), ep.target.problem.n), np.zeros(columns.shape[1])
    still = da = np.zeros(len(columns))
    pull = _pull(ep, da)
    step, previous = 1.0, np.inf
    with blas_threads_for(columns.size * columns.shape[1]):
        for _ in range(_MOST_ROUNDS):
            response = solve_gaussian(columns, norms, no_data, sites, pull)
            tilt = response.scores + ep.a * response.mean
            dsites = -_moment_slopes(ep, da, tilt)[1] / ep.variance**2 - da
            nudge = _NUDGE / max(np.max(abs(dsites) * ep.variance), 1)
            moved = np.maximum(sites + nudge * dsites, sites / 2)
            cavities = solve_gaussian(columns, norms, no_data, moved, still).cavity_precision
            da = da + step * ((cavities - response.cavity_precision) / nudge - da)
            last, pull = pull, _pull(ep, da)
            error = np.max(abs(pull - last)[b > 0] / b[b > 0], initial=0) / step
            if error < _TOLERANCE:
                break
            step, previous = step / 2 if error > previous else step, error
    return response.mean * ep.target.unit
