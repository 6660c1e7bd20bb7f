"""The Lasso distribution's quantile function Q, softly truncated at an upper bound.

Near copies of a column share one total, so each can take no more than what is left. With S the
probability beyond the bound and y = (probability above the draw)^(1/power), the map is

    u = Q(above = S + (1 − S)·y) + softness·leak(y)

For a flat distribution that is a Beta(1, power) share of the bound, as in stick-breaking. The leak
is log(1 + onset/y), less its tangent at y = 1. It lets the draws with y < onset pass the bound with
an exponential tail, so the map stays onto the whole line wherever the bound is put.
"""

import math

from ewa_pymc.inference.distribution.elementary import exp, expm1, log, log1p
from ewa_pymc.inference.distribution.moments import side_masses
from ewa_pymc.inference.distribution.normal_tail import excess
from ewa_pymc.inference.distribution.quantile import above_and_below, exact_draw
from ewa_pymc.runtime.jit import inlined


@inlined
def _split_at(t_plus: float, t_minus: float, cut: float) -> tuple[float, float, float, float]:
    """For cut > 0: the probabilities above and below it, the density there, and ∂above/∂m."""
    t_heavy = min(t_plus, t_minus)
    heavy, light, _, _, cut_off = side_masses(t_heavy, max(t_plus, t_minus))
    total, point = heavy + light, t_plus + cut
    exponent = point * point if t_plus < 0 else cut * (t_plus + point) + min(t_heavy, 0.0) ** 2
    density = exp(-0.5 * exponent) / total
    tail = density / (abs(point) + excess(abs(point))[0])
    below = tail + (light - cut_off) / total if point < 0 else 1 - tail
    above = 1 - below if point < 0 else tail
    negative = (light if t_plus < t_minus else heavy) / total
    return above, below, density, density - negative * (t_plus + t_minus) * above


@inlined
def truncated_draw(
    t_plus: float,
    t_minus: float,
    bound: float,
    softness: float,
    power: float,
    onset: float,
    tail: float,
) -> tuple[float, float, float, float, float, float, float]:
    """As `exact_draw`, followed by the score and the response with respect to `bound`."""
    # A smooth max(bound, 0), so that the cut stays above zero.
    root = math.sqrt(bound * bound + 4 * softness * softness)
    cut = 0.5 * (bound + root) if bound > 0 else 2 * softness * softness / (root - bound)
    beyond, inside, at_cut, beyond_by_m = _split_at(t_plus, t_minus, cut)
    beyond_by_bound = -at_cut * cut / root

    above, below = above_and_below(tail)
    log_y = (log(above) if tail > 0 else log1p(-below)) / power
    y, rest = exp(log_y), -expm1(log_y)
    inner_tail = beyond + inside * y if inside * rest > 0.5 else -inside * rest
    u, log_f, slope, score, response = exact_draw(t_plus, t_minus, inner_tail)

    spacing = exp(min(-log_f, 700.0))
    leak = log((y + onset) / (1 + onset)) - log_y - rest * onset / (1 + onset)
    leak_rate = onset / (y * (y + onset))
    stretch = inside * spacing + softness * (leak_rate - onset / (1 + onset))  # −∂u/∂y
    by_m = response - rest * beyond_by_m * spacing
    by_bound = -rest * beyond_by_bound * spacing
    stretch_by_y = slope * (inside * spacing) ** 2 - softness * leak_rate * (
        1 / y + 1 / (y + onset)
    )
    outer_slope = (stretch_by_y / stretch - (power - 1) / y) / stretch
    log_f_by_m = (beyond_by_m + inside * (slope * by_m + score)) * spacing / stretch
    log_f_by_bound = (beyond_by_bound + inside * slope * by_bound) * spacing / stretch
    return (
        u + softness * leak,
        log(power / stretch) + (power - 1) * log_y,
        outer_slope,
        log_f_by_m - outer_slope * by_m,
        by_m,
        log_f_by_bound - outer_slope * by_bound,
        by_bound,
    )
