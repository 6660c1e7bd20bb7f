"""The Lasso distribution's quantile function and two cheap stand-ins, with their derivatives.

The maps work in units of 1/√a and take a *signed tail*: the probability above the draw if
positive, or minus the probability below it, so that neither tail loses digits. All return

    u        the draw
    log_f    the log density of the map's own distribution at u
    slope    ∂ log_f/∂u
    score    ∂ log_f/∂m at fixed u
    response ∂u/∂m at fixed tail
"""

import math

import numpy as np

from ewa_pymc.inference.distribution.elementary import log
from ewa_pymc.inference.distribution.moments import side_masses
from ewa_pymc.inference.distribution.normal_tail import (
    LOG_SQRT_2PI,
    SQRT_2PI,
    guess_tail_point,
    normal_point,
    refine_tail_point,
)
from ewa_pymc.runtime.jit import inlined, kernel
from ewa_pymc.runtime.types import Array

type Draw = tuple[float, float, float, float, float]


@inlined
def above_and_below(tail: float) -> tuple[float, float]:
    size = abs(tail)
    return (size, 1.0 - size) if tail > 0.0 else (1.0 - size, size)


@inlined
def exact_draw(t_plus: float, t_minus: float, tail: float) -> Draw:
    """The Lasso distribution's own quantile."""
    sign = 1.0 if t_plus < t_minus else -1.0  # mirror, so that the heavy side is the positive one
    t_heavy, t_light = min(t_plus, t_minus), max(t_plus, t_minus)
    above, below = above_and_below(sign * tail)
    heavy, light, heavy_mean, light_mean, cut_off = side_masses(t_heavy, t_light)
    total = heavy + light
    mean = (heavy * heavy_mean - light * light_mean) / total
    peak = min(t_heavy, 0.0)

    on_light_side = below * total < light
    # Between zero and a peak away from it, invert the normal's lower tail instead of its upper.
    before_peak = (above * total > 0.5 * SQRT_2PI) & (t_heavy < 0.0) & ~on_light_side
    mass = below * total if on_light_side else above * total
    mass = below * total + (cut_off - light) if before_peak else mass
    log_mass = log(mass)
    start = t_light if on_light_side else t_heavy - peak
    depth = -log_mass - (0.5 * peak * peak if on_light_side else 0.0)
    offset, beyond, log_hazard = refine_tail_point(start, depth, guess_tail_point(start, depth))

    hazard = start + offset + beyond
    past_peak = -offset if before_peak else offset
    u = -offset if on_light_side else past_peak - peak
    slope = start + offset if on_light_side else -(start + past_peak)
    # How far the mean lies beyond the normal's centre; finite where u − mean would cancel.
    lift = light * (t_heavy + t_light) / total
    score = past_peak - lift if (t_heavy < 0.0) & ~on_light_side else u - mean
    scaled = beyond - score if on_light_side else beyond + score
    response = (1.0 - lift * above * total / (mass * hazard)) if before_peak else scaled / hazard
    return sign * u, log_mass + log_hazard - log(total), sign * slope, sign * score, response


@inlined
def steep_draw(t_plus: float, t_minus: float, tail: float) -> Draw:
    """A cheap stand-in for when both t are large, and each side is nearly exponential.

    Each side has hazard h + |u|, where h(h − t) = 1. That keeps the density continuous at zero
    with the Lasso distribution's own kink, and the two densities' ratio is 1 + O(u²/t²).
    """
    root_plus, root_minus = math.sqrt(t_plus * t_plus + 4.0), math.sqrt(t_minus * t_minus + 4.0)
    h_plus, h_minus = 0.5 * (t_plus + root_plus), 0.5 * (t_minus + root_minus)
    total = h_plus + h_minus
    above, below = above_and_below(tail)
    positive = above * total < h_minus
    sign = 1.0 if positive else -1.0
    h, h_other = (h_plus, h_minus) if positive else (h_minus, h_plus)
    mass = above if positive else below

    shared = 1.0 / (total * root_plus * root_minus * h_other)
    depth = -log(mass * total * total * root_plus * root_minus * shared)
    hazard = math.sqrt(h * h + 2.0 * depth)
    inverse = 1.0 / (hazard * (h + hazard))
    size, inverse_hazard = 2.0 * depth * hazard * inverse, (h + hazard) * inverse

    shared *= h * h_other
    h_rate = (root_minus if positive else root_plus) * total * shared  # |∂h/∂m|
    mass_rate = (root_plus + root_minus) * shared + size * h_rate  # |∂ log mass/∂m| at fixed u
    return (
        sign * size,
        log(mass * hazard),
        sign * (inverse_hazard - hazard),
        sign * (mass_rate - h_rate * inverse_hazard),
        mass_rate * inverse_hazard,
    )


@inlined
def normal_draw(t_plus: float, tail: float) -> Draw:
    """A cheap stand-in for when t₊ is far below zero, and the kink is out of reach."""
    z = normal_point(tail)
    return z - t_plus, -0.5 * z * z - LOG_SQRT_2PI, -z, z, 1.0


@kernel
def quantile(a: Array, m: Array, b: Array, tail: float) -> Array:
    """The point with this signed tail under exp(−ax²/2 + mx − b|x|), element by element."""
    points = np.empty(a.size)
    for j in range(a.size):
        scale = 1 / math.sqrt(a[j])
        points[j] = scale * exact_draw((b[j] - m[j]) * scale, (b[j] + m[j]) * scale, tail)[0]
    return points
