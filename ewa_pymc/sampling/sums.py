"""Weighted sums over batches of draws, in bins: of δ, and of the Stein terms that correct its mean.

A step's Stein term is minus the log density's derivative in its law's m. Shifting m changes the map
but not the posterior's total mass, so the term has mean zero. A leading coordinate's is
u − mean − k(u)·∂ log weight/∂u, with k its law's Stein kernel.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ewa_pymc.law.laplace import laplace_mean, laplace_slope, stein_kernel
from ewa_pymc.runtime.jit import Array, kernel, summing_kernel
from ewa_pymc.runtime.product import product
from ewa_pymc.transport.batch import Trace, tile_size
from ewa_pymc.transport.layout import Transport
from ewa_pymc.transport.scan import (
    CENTRE,
    DELTA,
    NEGATIVE,
    RATE_MINUS,
    RATE_PLUS,
    SCORE,
    Scan,
    reverse,
)

# A leading coordinate hardly moves the weight, and the derivative costs as much as the draw. So
# that small part of its Stein term is taken from one draw in this many.
THINNING = 8
_HEADROOM = 5.0  # in log weight, so that the sums are seldom rescaled


class Sums(NamedTuple):
    """Weights are relative to exp(`reference`). The first four have a row for each bin."""

    weight: Array
    delta: Array
    stein: Array
    score: Array  # of the scan's steps, and not weighted: its mean is zero under the proposal
    square: Array
    positive: Array
    reference: Array

    @classmethod
    def zeros(cls, bins: int, transport: Transport) -> "Sums":
        size, score = len(transport.scale), np.zeros((bins, len(transport.scan.x)))
        binned, whole = np.zeros((2, bins, size)), np.zeros((2, size))
        return cls._make([np.zeros(bins), *binned, score, *whole, np.array([-np.inf])])

    @classmethod
    def joined(cls, parts: Sequence["Sums"]) -> "Sums":
        """All the parts' bins."""
        reference = max(part.reference[0] for part in parts)
        for part in parts:
            _refer_to(part, reference)
        fields = list(zip(*parts, strict=True))
        binned, whole = map(np.concatenate, fields[:4]), map(sum, fields[4:6])
        return cls._make([*binned, *whole, parts[0].reference])


@kernel
def some_bins(sums: Sums, bins: slice) -> Sums:
    """A view of these bins."""
    binned = sums.weight[bins], sums.delta[bins], sums.stein[bins], sums.score[bins]
    return Sums(*binned, sums.square, sums.positive, sums.reference)


@kernel
def _refer_to(sums: Sums, reference: float) -> None:
    if -np.inf < sums.reference[0] != reference:
        factor = math.exp(sums.reference[0] - reference)
        delta, stein = sums.delta.reshape(-1), sums.stein.reshape(-1)
        for total in (sums.weight, delta, stein, sums.square, sums.positive):
            for j in range(total.size):
                total[j] *= factor
    sums.reference[0] = reference


@summing_kernel
def _add_scores(score: Array, totals: Array) -> None:
    width = score.shape[1] // len(totals)
    for j in range(len(score)):
        for k in range(len(totals)):
            values, total = score[j, k * width :], score.dtype.type(0)
            for i in range(width):
                total += values[i]
            totals[k, j] += total


@summing_kernel
def _add_draws(
    delta: Array, stein: Array, laws: Array, at: int, weights: Array, sums: Sums
) -> None:
    """Add the coordinates from `at` on. `weights` has a row for each bin."""
    (bins, width), real = weights.shape, delta.dtype.type
    for j in range(len(delta)):
        zero, nothing = real(-laws[CENTRE, at + j]), real(0)
        for k in range(bins):
            values, steins, shares = delta[j, k * width :], stein[j, k * width :], weights[k]
            first = correction = second = positive = nothing
            for i in range(width):
                share, value, term = shares[i], values[i], steins[i]
                if share == 0:  # a draw without weight may not be finite
                    value = term = nothing
                first += share * value
                correction += share * term
                second += share * value * value
                positive += share if value > zero else nothing
            sums.delta[k, at + j] += first
            sums.stein[k, at + j] += correction
            sums.square[at + j] += second
            sums.positive[at + j] += positive


@summing_kernel
def _add_pulls(
    delta: Array, pulls: Array, laws: Array, at: int, weights: Array, sums: Sums
) -> None:
    """Add the rest of these leading coordinates' Stein terms. A bin's first draws have `pulls`."""
    (bins, width), real = weights.shape, delta.dtype.type
    few = width // THINNING
    for k in range(bins):
        shares, weight = weights[k], weights[k].sum()
        for j in range(len(delta)):
            law, values, later = laws.T[at + j], delta[j, k * width :], pulls[j, k * few :]
            negative, centre = real(law[NEGATIVE]), real(law[CENTRE])
            up, down, moved = real(law[RATE_PLUS]), real(law[RATE_MINUS]), real(0)
            for i in range(few):
                u = values[i] + centre
                own = (-up if u > 0 else down) - laplace_slope(negative, u)
                term = shares[i] * stein_kernel(negative, u) * (own + later[i])
                moved += term if shares[i] > 0 else real(0)
            sums.stein[k, at + j] += weight * (centre - laplace_mean(negative)) - THINNING * moved


@kernel
def _add_leading(scan: Scan, trace: Trace, weights: Array, sums: Sums) -> None:
    """After the reverse scan, whose adjoint gives the rest of the log weight's derivatives."""
    (bins, width), tile = weights.shape, tile_size(scan)
    few = width // THINNING
    adjoint = np.empty((len(trace.residual), bins * few), weights.dtype)
    for j in range(len(adjoint)):
        for k in range(bins):
            for i in range(few):
                adjoint[j, k * few + i] = trace.residual[j, k * width + i]
    pulls = np.empty((tile, bins * few), weights.dtype)
    for low in range(0, len(trace.leading), tile):
        delta, at = trace.leading[low : low + tile], len(scan.x) + low
        product(pulls[: len(delta)], 0.0, 1.0, scan.leading[low : low + tile], False, adjoint)
        _add_draws(delta, delta, scan.laws, at, weights, sums)  # the Stein term begins with δ
        _add_pulls(delta, pulls, scan.laws, at, weights, sums)


@kernel
def add_batch(scan: Scan, trace: Trace, log_weights: Array, sums: Sums, bins: slice) -> None:
    """Add the batch that has just been scanned, spread evenly over these bins. Call it once."""
    largest = log_weights.max()
    if largest > sums.reference[0]:
        _refer_to(sums, largest + _HEADROOM)
    sums, tape = some_bins(sums, bins), trace.tape
    weights = np.empty((len(sums.weight), log_weights.size // len(sums.weight)), tape.dtype)
    for k in range(len(weights)):
        for i in range(weights.shape[1]):
            weights[k, i] = math.exp(log_weights[k * weights.shape[1] + i] - sums.reference[0])
            sums.weight[k] += weights[k, i]
    _add_scores(tape[SCORE], sums.score)
    reverse(scan, trace.residual, tape)
    _add_draws(tape[DELTA], tape[SCORE], scan.laws, 0, weights, sums)
    _add_leading(scan, trace, weights, sums)
