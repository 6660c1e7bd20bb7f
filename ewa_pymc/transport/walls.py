"""Find the cliffs that copies and near copies make, and the walls that keep draws off them.

Copies of an active column share one total. The first is drawn almost freely; if it takes more than
the total, the last must turn negative, and the density falls off a cliff that EP's Gaussian sites
cannot show. The cure is to tell each such coordinate its budget. Any c ≥ 0 over the later
coordinates that keep their sign gives one: θ_j ≤ θ_j + Σ c_l θ_l, and for the right c the data pin
that sum. Its conditional mean is the budget, and its conditional sd the wall's softness.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from ewa_pymc.runtime.jit import Array
from ewa_pymc.transport.conditionals import Conditionals

_STEEP = 3.0  # a law whose m varies by more than this many of its own sds can form a cliff
_REACH = 10.0  # sds within which a cliff or a wall matters; exponential tails reach far
_LIKELY = 5.0  # sds within which a cliff moves the mean
_PRICES = (1e-1, 3e-2, 1e-2)  # of a budget's size against its sd, when choosing its partners
_MOST_COORDINATES = 1500  # the search is cubic in the span of the scan that it covers


class Wall(NamedTuple):
    """Step `position` may not pass mean + wᵀr by much more than `softness`."""

    position: int
    w: Array
    mean: float
    softness: float
    copies: Array  # the later steps that share the budget, if they are all copies of this one


class Cliffs(NamedTuple):
    """`sharpness` is how many widths of a likely cliff one sd of each step crosses."""

    walls: list[Wall]
    sharpness: Array


def _partners(noise: Array, own_noise: Array, sizes: Array) -> Array:
    """The c ≥ 0 that makes the budget c·sizes small and its noise own + c·noise small too."""
    best, least = np.zeros(len(sizes)), np.inf
    for price in _PRICES:
        system = np.vstack([noise.T, price * sizes])
        chosen = nnls(system, np.append(-own_noise, 0), maxiter=30 * len(sizes))[0] > 0
        if chosen.any():
            shares = np.zeros(len(sizes))
            shares[chosen] = nnls(noise[chosen].T, -own_noise, maxiter=30 * len(sizes))[0]
            cost = float(shares @ sizes + _REACH * np.linalg.norm(own_noise + shares @ noise))
            if cost < least:
                best, least = shares, cost
    return best


def find_cliffs(steps: Conditionals) -> Cliffs:
    """How sharp the density is along each step, and the walls worth having."""
    keeps_sign, sharpness = steps.keeps_sign, np.zeros(len(steps.a))
    spread = np.sqrt(steps.shift_variance / steps.a)
    distance = (steps.a * steps.centre - steps.rate_plus) / np.sqrt(steps.a)
    cliffs = np.flatnonzero(keeps_sign & (spread > _STEEP) & (abs(distance) < _REACH * spread))
    loose = np.flatnonzero(steps.gain * np.einsum("ij,ij->i", steps.x, steps.x) > 1)
    if not cliffs.size or not loose.size or loose[0] > cliffs[-1]:
        return Cliffs([], sharpness)

    span = slice(max(loose[0], cliffs[-1] + 1 - _MOST_COORDINATES), len(spread))
    span = slice(span.start, min(span.stop, span.start + 2 * _MOST_COORDINATES))
    x, w, gain, centre = steps.x[span], steps.w[span], steps.gain[span], steps.centre[span]
    sd = np.sqrt(gain)
    # Under EP the deviations are `spread_of` times independent standard normals, one a step.
    feedback = gain[:, None] * (w @ x.T)
    spread_of = solve_triangular(feedback, np.diag(sd), lower=True, unit_diagonal=True)
    cliffs = cliffs[cliffs >= span.start] - span.start
    push = np.tril(abs(spread_of), -1)[cliffs] / (gain * np.sqrt(steps.a[span]))[cliffs, None]
    eligible = keeps_sign[span] & (np.linalg.norm(spread_of, axis=1) ** 2 * (x * x).sum(1) > 1)

    likely = (abs(distance) < _LIKELY * spread)[span][cliffs]
    sharpness[span] = push[likely].max(axis=0, initial=0)
    sharpness[span][cliffs[likely]] = spread[span][cliffs[likely]]

    walls = []
    for j in np.flatnonzero(eligible & (push.max(axis=0) > _STEEP / 2)):
        later = j + 1 + np.flatnonzero(eligible[j + 1 :])
        if not later.size:
            continue
        shares = _partners(
            spread_of[later, j:] / sd[j], spread_of[j, j:] / sd[j], centre[later] / sd[j]
        )
        total = spread_of[j] + shares @ spread_of[later]
        softness, room = float(np.linalg.norm(total[j:])), shares @ centre[later]
        if softness > sd[j] / 2 or room > _REACH * np.linalg.norm(total - spread_of[j]):
            continue
        alike = ((x[later] - x[j]) ** 2).sum(axis=1) * gain[j] < 0.25
        all_copies = shares[alike] @ centre[later[alike]] > 0.95 * room
        walls.append(
            Wall(
                position=span.start + j,
                w=(total[j:] * sd[j:]) @ w[j:],
                mean=centre[j] + room,
                softness=softness,
                copies=span.start + later[alike & (shares > 0.5) & all_copies],
            )
        )
    return Cliffs(walls, sharpness)
