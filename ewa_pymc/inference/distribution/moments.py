"""The mean, the variance and the two sides' masses of the Lasso distribution.

In units of 1/√a its density is f(u) ∝ exp(−u²/2 − t₊u) for u > 0 and exp(−u²/2 + t₋u) for u < 0,
with t± = (b ∓ m)/√a. Each side is a truncated normal whose mass is the Mills ratio M(t), as in Hans
(2009), "Bayesian lasso regression". The *heavy* side is the one with the smaller t; only its t can
be negative.
"""

import math

import numpy as np

from ewa_pymc.inference.distribution.elementary import exp
from ewa_pymc.inference.distribution.normal_tail import SQRT_2PI, excess
from ewa_pymc.runtime.jit import inlined, kernel
from ewa_pymc.runtime.types import Array


@inlined
def side_masses(t_heavy: float, t_light: float) -> tuple[float, float, float, float, float]:
    """Both sides' masses, their mean sizes, and what zero cuts off the heavy side's normal.

    Masses are scaled so that the density's peak is 1. The last is meaningful for t_heavy < 0.
    """
    mirrored = excess(abs(t_heavy))[0]
    light_mean = excess(t_light)[0]
    mills = 1.0 / (abs(t_heavy) + mirrored)
    peak = min(t_heavy, 0.0)
    at_zero = exp(-0.5 * peak * peak)
    cut_off = at_zero * mills
    heavy = SQRT_2PI - cut_off if t_heavy < 0.0 else mills
    heavy_mean = at_zero / heavy - t_heavy if t_heavy < 0.0 else mirrored
    return heavy, at_zero / (t_light + light_mean), heavy_mean, light_mean, cut_off


@kernel
def _fill_moments(a: Array, m: Array, b: Array, out: Array) -> None:
    mean, variance, positive = out[0], out[1], out[2]
    for j in range(a.size):
        scale = 1 / math.sqrt(a[j])
        t_heavy, t_light = (b[j] - abs(m[j])) * scale, (b[j] + abs(m[j])) * scale
        heavy, light, heavy_mean, light_mean, _ = side_masses(t_heavy, t_light)
        heavy, light = heavy / (heavy + light), light / (heavy + light)
        heavy_variance = (
            1 - heavy_mean * (heavy_mean + t_heavy) if t_heavy < 0 else excess(abs(t_heavy))[1]
        )
        within = heavy * heavy_variance + light * excess(t_light)[1]
        mean[j] = math.copysign(scale * (heavy * heavy_mean - light * light_mean), m[j])
        variance[j] = (within + heavy * light * (heavy_mean + light_mean) ** 2) / a[j]
        positive[j] = heavy if m[j] > 0 else light


def moments(a: Array, m: Array, b: Array) -> tuple[Array, Array, Array]:
    """Mean, variance and P(x > 0) under exp(−ax²/2 + mx − b|x|), element by element."""
    if not a.shape == m.shape == b.shape:
        raise ValueError("a, m and b must have one shape.")
    out = np.empty((3, a.size))
    _fill_moments(a, m, b, out)
    return out[0], out[1], out[2]
