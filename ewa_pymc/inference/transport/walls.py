"""Find the cliffs that copies and near copies make, and the walls that keep draws off them.

Copies of an active column share one total. The first is drawn almost freely; if it takes more than
the total, the last must turn negative, and the density falls off a cliff that EP's Gaussian sites
cannot show. The cure is to tell each such coordinate its budget. Any c ≥ 0 over the later
coordinates that keep their sign gives one: θ_j ≤ θ_j + Σ c_l θ_l, and for the right c the data pin
that sum. Its conditional mean is the budget, and its conditional sd the wall's softness.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas
from scipy.optimize import nnls

from ewa_pymc.inference.transport.conditionals import Conditionals
from ewa_pymc.inference.transport.leading import Leading
from ewa_pymc.runtime.types import Array

_STEEP = 3.0  # a law whose m varies by more than this many of its own sds can form a cliff
_REACH = 10.0  # sds within which a cliff or a wall matters; exponential tails reach far
_LIKELY = 5.0  # sds within which a cliff moves the mean
_PRICES = (1e-1, 3e-2, 1e-2)  # of a budget's size against its sd, when choosing its partners
_MOST_COORDINATES = 1500  # that may share budgets: the search is cubic in their number
_PANEL = 64


class Wall(NamedTuple):
    """Step `position` may not pass mean + wᵀr by much more than `softness`."""

    position: int
    w: Array
    mean: float
    softness: float
    copies: Array  # the later steps that share the budget, if they are all copies of this one


class Cliffs(NamedTuple):
    """`sharpness` is how many widths of a likely cliff one sd of each coordinate crosses.

    It lists the scan's steps, then the leading coordinates.
    """

    walls: list[Wall]
    sharpness: Array


def _partners(noise: Array, own_noise: Array, sizes: Array) -> Array:
    """The c ≥ 0 that makes the budget c·sizes small and its noise own + c·noise small too."""
    best, least, tried = np.zeros(len(sizes)), np.inf, np.zeros(len(sizes), bool)
    compressed = np.linalg.qr(np.vstack([noise, own_noise]).T, mode="r")  # the same lengths
    system = np.vstack([compressed[:, :-1], sizes])
    noise, aim = system[:-1], np.append(-compressed[:, -1], 0)
    for price in _PRICES:
        system[-1] = price * sizes
        chosen = nnls(system, aim, maxiter=30 * len(sizes))[0] > 0
        if chosen.any() and (chosen != tried).any():
            shares, tried = np.zeros(len(sizes)), chosen
            shares[chosen], sd = nnls(noise[:, chosen], aim[:-1], maxiter=30 * len(sizes))
            if (cost := shares @ sizes + _REACH * sd) < least:
                best, least = shares, cost
    return best


def _deviations(steps: Conditionals, leading: Leading, rows: Array) -> Array:
    """Under EP, the steps `rows` in terms of independent standard normals, one a coordinate."""
    combination = np.zeros((len(rows), len(steps.a)))
    later = np.zeros((len(rows), steps.x.shape[1]))
    combination[np.arange(len(rows)), rows] = 1
    for low in reversed(range(0, rows[-1] + 1, _PANEL)):
        panel = slice(low, low + _PANEL)
        x, pull = steps.x[panel], steps.gain[panel, None] * steps.w[panel]
        direct = combination[:, panel] - later @ x.T
        combination[:, panel] = blas.dtrsm(1.0, pull @ x.T, direct, side=1, lower=True, diag=True)
        later += combination[:, panel] @ pull
    by_leading = -later @ leading.x[:, : later.shape[1]].T
    return np.hstack([combination * np.sqrt(steps.gain), by_leading * leading.sd])


def find_cliffs(steps: Conditionals, leading: Leading) -> Cliffs:
    """How sharp the density is along each coordinate, and the walls worth having."""
    x, gain, centre, sd = steps.x, steps.gain, steps.centre, np.sqrt(steps.gain)
    spread = np.sqrt(steps.shift_variance / steps.a)
    distance = abs(steps.a * centre - steps.rate_plus) / np.sqrt(steps.a)
    is_cliff = steps.keeps_sign & (spread > _STEEP) & (distance < _REACH * spread)
    cliffs, norms = np.flatnonzero(is_cliff), np.einsum("ij,ij->i", x, x)
    wide = np.any(leading.scale**2 * norms.max() > 1)
    if not cliffs.size or not (wide or np.any((gain * norms)[: cliffs[-1] + 1] > 1)):
        return Cliffs([], np.zeros(len(x) + len(leading.x)))

    variance = gain * (1 + steps.shift_variance * gain)
    eligible = steps.keeps_sign & (variance * norms > 1)
    rows = np.flatnonzero(eligible | is_cliff)[-_MOST_COORDINATES:]
    deviations, cliffs = _deviations(steps, leading, rows), cliffs[cliffs >= rows[0]]
    push = abs(deviations[is_cliff[rows]]) / (gain * np.sqrt(steps.a))[cliffs, None]
    push[np.arange(len(cliffs)), cliffs] = 0

    likely = (distance < _LIKELY * spread)[cliffs]
    sharpness = push[likely].max(axis=0, initial=0)
    sharpness[cliffs[likely]] = spread[cliffs[likely]]

    walls, steep = [], push.max(axis=0, initial=0) > _STEEP / 2
    rows, deviations = rows[eligible[rows]], deviations[eligible[rows]]
    for k in np.flatnonzero(steep[rows[:-1]]):
        j, later, own, others = rows[k], rows[k + 1 :], deviations[k], deviations[k + 1 :]
        ahead = slice(j, len(x))
        shares = _partners(others[:, ahead] / sd[j], own[ahead] / sd[j], centre[later] / sd[j])
        total = own + shares @ others
        softness, room = float(np.linalg.norm(total[ahead])), shares @ centre[later]
        if softness > sd[j] / 2 or room > _REACH * np.linalg.norm(total - own):
            continue
        alike = ((x[later] - x[j]) ** 2).sum(axis=1) * gain[j] < 0.25
        all_copies = shares[alike] @ centre[later[alike]] > 0.95 * room
        walls.append(
            Wall(
                position=j,
                w=(total[ahead] * sd[j:]) @ steps.w[j:],
                mean=centre[j] + room,
                softness=softness,
                copies=later[alike & (shares > 0.5) & all_copies],
            )
        )
    return Cliffs(walls, sharpness)
