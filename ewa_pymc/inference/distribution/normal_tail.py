"""The upper tail of the standard normal: its hazard, its probability and its inverse.

With M the Mills ratio, the hazard is h(t) = 1/M(t) = t + e(t), and the mean excess is
e(t) = 1/(t + k(t)), where k(t) = 2/(t + 3/(t + …)). Approximating k keeps h, e and the variance
e(k − e) accurate however large t is.
"""

import math

import numpy as np
from scipy.special import erfcx, ndtri_exp

from ewa_pymc.inference.distribution.elementary import exp, interpolant, log
from ewa_pymc.runtime.jit import inlined
from ewa_pymc.runtime.types import Array

SQRT_2PI = math.sqrt(2 * math.pi)
LOG_SQRT_2PI = math.log(SQRT_2PI)

_PIVOT = 5.0  # y = (t − 5)/(t + 5) folds [0, ∞) onto [−1, 1)


def _scaled_fraction(y: Array) -> Array:
    t = _PIVOT * (1 + y) / (1 - y)
    fraction = np.zeros_like(t)
    for depth in range(200, 1, -1):
        fraction = depth / (t + fraction)
    near = np.minimum(t, 2)  # where the continued fraction is slow, the difference is accurate
    direct = 1 / (2 / (SQRT_2PI * erfcx(near / math.sqrt(2))) - near) - near
    return np.where(t < 2, direct, fraction) * (t + _PIVOT)


_fraction = interpolant(_scaled_fraction, -1, 1, degree=21)


def _gap(x: Array) -> Array:
    """r + Φ⁻¹(exp(−r²/2)), as a function of x = 1/√r."""
    return x**-2 + ndtri_exp(-0.5 * x**-4)


_AT_MEDIAN, _AT_UNDERFLOW = (2 * math.log(2)) ** -0.25, 38**-0.5
_MIDDLE, _STRETCH = (_AT_MEDIAN + _AT_UNDERFLOW) / 2, 2 / (_AT_MEDIAN - _AT_UNDERFLOW)
_rough_gap = interpolant(_gap, 0, _AT_MEDIAN, degree=7)  # enough for one Halley step
_fine_gap = interpolant(lambda y: _gap(_MIDDLE + y / _STRETCH), -1, 1, degree=23)


@inlined
def excess(t: float) -> tuple[float, float]:
    """Mean and variance of Z − t given Z > t, for t ≥ 0."""
    scale = 1.0 / (t + _PIVOT)
    k = _fraction((t - _PIVOT) * scale) * scale
    mean = 1.0 / (t + k)
    return mean, mean * (k - mean)


@inlined
def signed_tail(z: float) -> float:
    """The normal probability beyond z, on z's own side and with z's sign."""
    size = abs(z)
    return math.copysign(exp(-0.5 * z * z) / (SQRT_2PI * (size + excess(size)[0])), z)


@inlined
def normal_point(tail: float) -> float:
    """The inverse of `signed_tail`."""
    radius = math.sqrt(-2.0 * log(abs(tail)))
    return math.copysign(radius - _fine_gap((1.0 / math.sqrt(radius) - _MIDDLE) * _STRETCH), tail)


@inlined
def guess_tail_point(start: float, depth: float) -> float:
    """The v of `refine_tail_point`, to four digits."""
    radius = math.sqrt(start * start + 2.0 * (depth + LOG_SQRT_2PI))
    return radius - _rough_gap(1.0 / math.sqrt(radius))


@inlined
def refine_tail_point(start: float, depth: float, guess: float) -> tuple[float, float, float]:
    """Solve (v² − start²)/2 + log h(v) = depth for v ≥ 0. Return v − start, e(v) and log h(v)."""
    mean, variance = excess(guess)
    hazard = guess + mean
    log_hazard = log(hazard)
    offset = guess - start
    error = offset * (start + 0.5 * offset) + log_hazard - depth
    step = -error / (hazard - 0.5 * error * mean)  # Halley, with (log h)' = e and e' = −variance
    bend = hazard * (mean * mean - variance)
    return (
        offset + step,
        mean - step * (variance - 0.5 * step * bend),
        log_hazard + step * (mean - 0.5 * step * variance),
    )
