"""How the aggregate moves with λ: d mean/d log λ = −λ·Cov(β, ‖β‖₁)/τ, at fixed τ.

When cold, that covariance is a small difference that draws cannot resolve. Differentiating EP's
fixed point gives it without noise.
"""

import numpy as np
import scipy.linalg

from ewa_pymc.inference.distribution.moments import moments
from ewa_pymc.inference.ep.gaussian import solve_gaussian, solve_mean
from ewa_pymc.inference.ep.propagation import Approximation
from ewa_pymc.problem.standardized import Problem
from ewa_pymc.runtime.threads import blas_threads_for
from ewa_pymc.runtime.types import Array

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


def _slopes(ep: Approximation, step: Array | float, da: Array, dm: Array, db: Array) -> Array:
    """Each marginal's d mean and d variance along one direction of its (a, m, b)."""
    up, down = (
        np.array(moments(ep.a + h * da, ep.m + h * dm, ep.problem.b + h * db)[:2])
        for h in (step, -step)
    )
    return (up - down) / (2 * step)


def _cavity_slopes(ep: Approximation, da: Array, tilt: Array) -> Array:
    """`_slopes` as the cavity narrows by `da` about the mean, and tilts."""
    speed = abs(tilt) * np.sqrt(ep.variance) + abs(da) / ep.a
    return _slopes(ep, _NUDGE / np.maximum(speed, 1), da, tilt + da * ep.mean, np.zeros_like(da))


def ep_sensitivity(ep: Approximation) -> Array:
    """The slope of EP's mean, in standardised coefficients.

    Each penalty pulls on its own coordinate, and the Gaussian spreads those pulls. The site
    precisions change too, hence the cavities, hence the pulls: that loop is run until it settles.
    """
    columns, sites, b = ep.problem.columns, ep.site_precision, ep.problem.b
    norms, no_data = ep.problem.norms, np.zeros(columns.shape[1])
    still = da = np.zeros(len(columns))
    # Raising b is a tilt of −b·sign, whose effect is known exactly, and a steeper far side of zero.
    # Differences of the whole would leave rounding that copied columns magnify by 1/π.
    lean = np.copysign(b, ep.m)
    far_mean, far_variance = _slopes(ep, _NUDGE, still, lean, b)
    pull = direct = far_mean / ep.variance - lean
    step, previous = 1.0, np.inf
    with blas_threads_for(columns.size * columns.shape[1]):
        for _ in range(_MOST_ROUNDS):
            response, scores = solve_mean(columns, ep.gaussian.factors, no_data, pull)
            tilt = scores + ep.a * response - lean
            dsites = -(far_variance + _cavity_slopes(ep, da, tilt)[1]) / ep.variance**2 - da
            nudge = _NUDGE / max(np.max(abs(dsites) * ep.variance), 1)
            moved = np.maximum(sites + nudge * dsites, sites / 2)
            cavities = solve_gaussian(columns, norms, no_data, moved, still).cavity_precision
            da = da + step * ((cavities - ep.a) / nudge - da)
            last, pull = pull, direct + _cavity_slopes(ep, da, still)[0] / ep.variance
            error = np.max(abs(pull - last)[b > 0] / b[b > 0], initial=0) / step
            if error < _TOLERANCE:
                break
            step, previous = step / 2 if error > previous else step, error
    return response
