"""Expectation propagation for the density ∝ exp(−‖y − Xθ‖²/2 − Σ b_j|θ_j|).

Each factor exp(−b_j|θ_j|) is replaced by a Gaussian *site* exp(−π_j θ_j²/2 + ν_j θ_j). Without its
own site, θ_j has the Gaussian *cavity* exp(−a_j θ_j²/2 + m_j θ_j). Cavity times exact factor is a
Lasso distribution, and all sites move at once until the Gaussian has its mean and variance.

Minka (2001), "Expectation propagation for approximate Bayesian inference"; Seeger (2008),
"Bayesian inference and optimal design for the sparse linear model".
"""

from dataclasses import dataclass

import numpy as np

from ewa_pymc.inference.distribution.moments import moments
from ewa_pymc.inference.ep.gaussian import LEAST_CAVITY, Gaussian, solve_gaussian, solve_mean
from ewa_pymc.inference.true_loss import TrueLoss
from ewa_pymc.losses.least_squares import LeastSquares
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.runtime.types import Array

TOLERANCE = 1e-4
_MOST_ITERATIONS = 200
_LEAST_STEP = 0.05
_NEAR = 3.0  # a mismatch from which the means alone can safely take a step
_LEAST_SITE = 1e-9  # of the cavity precision


@dataclass(frozen=True)
class Approximation:
    """EP's answer. Coordinate j's marginal is the Lasso distribution (a_j, m_j, b_j)."""

    problem: LeastSquares
    gaussian: Gaussian
    site_precision: Array
    a: Array
    m: Array
    mean: Array
    variance: Array
    prob_positive: Array
    mismatch: Array  # between each marginal and the Gaussian, in sds
    iterations: int
    converged: bool
    true_loss: TrueLoss | None = None  # where `problem` only stands in for it


def _move_sites(
    sites: Array, step: float, a: Array, b: Array, norms: Array, marginals: tuple[Array, ...]
) -> None:
    """Towards the (π, ν) that match the `marginals`, for which a·mean − m = −b·E[sign]."""
    mean, variance, positive = marginals
    precision = np.maximum(1 / variance - a, np.maximum(_LEAST_SITE * a, LEAST_CAVITY * norms))
    sites[0] += step * (precision - sites[0])
    sites[1] += step * (precision * mean - b * (2 * positive - 1) - sites[1])


def _mismatch(gaussian: Gaussian, precision: Array, mean: Array, variance: Array) -> Array:
    ratio = np.sqrt(variance * (gaussian.cavity_precision + precision))
    return np.maximum(abs(mean - gaussian.mean) / np.sqrt(variance), abs(ratio - 1))


def _matched_m(columns: Array, gaussian: Gaussian, precision: Array, mean: Array) -> Array:
    """The cavities' m once each ν has moved to match `mean`, with the precisions held."""
    a = gaussian.cavity_precision
    shift = (a + precision) * (mean - gaussian.mean)
    moved, scores = solve_mean(columns, gaussian.factors, np.zeros(columns.shape[1]), shift)
    return gaussian.scores + scores + a * (gaussian.mean + moved)


def cavities_at(problem: LeastSquares, mode: Array) -> tuple[Array, Array]:
    """The (a, m) of each coordinate when the others are held at the mode: where EP starts."""
    columns, y, _, norms = problem
    return norms, columns @ (y - mode @ columns) + norms * mode


def expectation_propagation(
    problem: LeastSquares, cavities: tuple[Array, Array], tolerance: float = TOLERANCE
) -> Approximation:
    """Run EP from each coordinate's cavity (a, m): those at the mode, or of a nearby answer."""
    columns, y, b, norms = problem
    with serial_blas():
        a, m = cavities
        marginals, sites = moments(a, m, b), np.zeros((2, len(columns)))
        step, previous, iterations = 1.0, np.inf, 0
        while True:
            iterations += 1
            _move_sites(sites, step, a, b, norms, marginals)
            gaussian = solve_gaussian(columns, norms, y, sites[0], sites[1])
            a = gaussian.cavity_precision
            m = gaussian.scores + a * gaussian.mean
            mean, variance, positive = marginals = moments(a, m, b)
            mismatch = _mismatch(gaussian, sites[0], mean, variance)
            error = mismatch.max()
            if error < tolerance or iterations == _MOST_ITERATIONS:
                break
            step = max(step / 2, _LEAST_STEP) if error > previous else min(step * 1.3, 1.0)
            previous = error
            if error < _NEAR and step == 1:  # far cheaper than the iteration that it saves
                marginals = moments(a, _matched_m(columns, gaussian, sites[0], mean), b)
    return Approximation(
        problem=problem,
        gaussian=gaussian,
        site_precision=sites[0],
        a=a,
        m=m,
        mean=mean,
        variance=variance,
        prob_positive=positive,
        mismatch=mismatch,
        iterations=iterations,
        converged=bool(error < tolerance),
    )
