"""Expectation propagation: a Gaussian site for each Laplace factor, all updated at once."""

from dataclasses import dataclass

import numpy as np

from ewa_pymc.approximation.gaussian import LEAST_CAVITY, Gaussian, solve_gaussian
from ewa_pymc.law.moments import moments
from ewa_pymc.problem.target import Target
from ewa_pymc.runtime.jit import Array
from ewa_pymc.runtime.threads import serial_blas

TOLERANCE = 1e-4
_MOST_ITERATIONS = 200
_LEAST_STEP = 0.05
_LEAST_SITE = 1e-9  # of the cavity precision


@dataclass(frozen=True)
class Approximation:
    """EP's answer, in the target's units. Coordinate j's marginal is the law (a_j, m_j, b_j)."""

    target: Target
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


def _sites(a: Array, target: Target, mean: Array, variance: Array, positive: Array) -> Array:
    """The (π, ν) that give a cavity these moments. The law has a·mean − m = −b·E[sign]."""
    least = np.maximum(_LEAST_SITE * a, LEAST_CAVITY * target.problem.n)
    precision = np.maximum(1 / variance - a, least)
    return np.array([precision, precision * mean - target.b * (2 * positive - 1)])


def _first_cavities(target: Target, start: Array | Approximation, norms: Array) -> Array:
    if isinstance(start, Approximation):
        return np.array([start.a, start.m * (start.target.unit / target.unit)])
    columns, mode = target.problem.columns, start / target.unit
    return np.array([norms, columns @ (target.y - mode @ columns) + norms * mode])


def expectation_propagation(
    target: Target, start: Array | Approximation, tolerance: float = TOLERANCE
) -> Approximation:
    """Run EP from the Lasso's coefficients, or from its own answer at nearby settings."""
    columns, y, b = target.problem.columns, target.y, target.b
    norms = np.full(len(columns), target.problem.n)
    with serial_blas():
        a, m = _first_cavities(target, start, norms)
        sites = _sites(a, target, *moments(a, m, b))
        step, previous, iterations = 1.0, np.inf, 0
        while True:
            iterations += 1
            gaussian = solve_gaussian(columns, norms, y, *sites)
            a = gaussian.cavity_precision
            m = gaussian.scores + a * gaussian.mean
            mean, variance, positive = moments(a, m, b)
            mismatch = np.maximum(
                abs(mean - gaussian.mean) / np.sqrt(variance),
                abs(np.sqrt(variance * (a + sites[0])) - 1),
            )
            error = mismatch.max()
            if error < tolerance or iterations == _MOST_ITERATIONS:
                break
            step = max(step / 2, _LEAST_STEP) if error > previous else min(step * 1.3, 1.0)
            previous = error
            sites += step * (_sites(a, target, mean, variance, positive) - sites)
    return Approximation(
        target=target,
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
