"""Truncation bounds, which keep the draws of nearly identical columns within their shared total.

Copies of an active column share one total. The first is drawn almost freely; if it takes more than
the total, the last must turn negative, which the penalty all but forbids. That is a *sign
constraint*: an edge of the density that EP's Gaussian sites cannot show. Any c ≥ 0 over the later
coordinates that keep their sign gives an upper bound, θ_j ≤ θ_j + Σ c_l θ_l, and for the right c,
found by non-negative least squares, the data pin that sum. Its conditional mean is the *bound* at
which θ_j is truncated, and its conditional sd the bound's *softness*.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas
from scipy.optimize import nnls

from ewa_pymc.inference.transport.conditionals import Conditionals
from ewa_pymc.inference.transport.inactive import Inactive
from ewa_pymc.runtime.types import Array

_STEEP = 3.0  # own sds by which a step's m must vary to form a sign constraint
_REACH = 10.0  # sds within which a sign constraint or a bound matters; exponential tails reach far
_LIKELY = 5.0  # sds within which a sign constraint moves the mean
_PRICES = (1e-1, 3e-2, 1e-2)  # of a bound's size against its sd, when choosing its partners
_MOST_COORDINATES = 1500  # that may share bounds: the search is cubic in their number
_PANEL = 64


class Bound(NamedTuple):
    """Step `position` may not pass mean + wᵀr by much more than `softness`."""

    position: int
    w: Array
    mean: float
    softness: float
    copies: Array  # the later steps that share the bound, if they are all copies of this one


class SignConstraints(NamedTuple):
    """`sharpness` is how many widths of a likely sign constraint one sd of each coordinate crosses.

    It lists the map's steps, then the inactive coordinates.
    """

    bounds: list[Bound]
    sharpness: Array


def _partners(noise: Array, own_noise: Array, sizes: Array) -> Array:
    """The c ≥ 0 that makes the bound c·sizes small and its noise own + c·noise small too."""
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


def _deviations(steps: Conditionals, inactive: Inactive, rows: Array) -> Array:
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
    by_inactive = -later @ inactive.x[:, : later.shape[1]].T
    return np.hstack([combination * np.sqrt(steps.gain), by_inactive * inactive.sd])


def find_constraints(steps: Conditionals, inactive: Inactive) -> SignConstraints:
    """How sharp the density is along each coordinate, and the bounds worth having."""
    x, gain, centre, sd = steps.x, steps.gain, steps.centre, np.sqrt(steps.gain)
    spread = np.sqrt(steps.shift_variance / steps.a)
    distance = abs(steps.a * centre - steps.rate_plus) / np.sqrt(steps.a)
    is_constraint = steps.keeps_sign & (spread > _STEEP) & (distance < _REACH * spread)
    constraints, norms = np.flatnonzero(is_constraint), np.einsum("ij,ij->i", x, x)
    wide = np.any(inactive.scale**2 * norms.max() > 1)
    if not constraints.size or not (wide or np.any((gain * norms)[: constraints[-1] + 1] > 1)):
        return SignConstraints([], np.zeros(len(x) + len(inactive.x)))

    variance = gain * (1 + steps.shift_variance * gain)
    eligible = steps.keeps_sign & (variance * norms > 1)
    rows = np.flatnonzero(eligible | is_constraint)[-_MOST_COORDINATES:]
    deviations, constraints = (
        _deviations(steps, inactive, rows),
        constraints[constraints >= rows[0]],
    )
    push = abs(deviations[is_constraint[rows]]) / (gain * np.sqrt(steps.a))[constraints, None]
    push[np.arange(len(constraints)), constraints] = 0

    likely = (distance < _LIKELY * spread)[constraints]
    sharpness = push[likely].max(axis=0, initial=0)
    sharpness[constraints[likely]] = spread[constraints[likely]]

    bounds, steep = [], push.max(axis=0, initial=0) > _STEEP / 2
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
        bounds.append(
            Bound(
                position=j,
                w=(total[ahead] * sd[j:]) @ steps.w[j:],
                mean=centre[j] + room,
                softness=softness,
                copies=later[alike & (shares > 0.5) & all_copies],
            )
        )
    return SignConstraints(bounds, sharpness)
