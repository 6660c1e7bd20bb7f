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
from ewa_pymc.transport.batch import TILE, Trace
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
def _add_steps(delta: Array, stein: Array, centre: Array, weights: Array, sums: Sums) -> None:
    (bins, width), real = weights.shape, delta.dtype.type
    for j in range(len(delta)):
        zero, nothing = real(-centre[j]), real(0)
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
            sums.delta[k, j] += first
            sums.stein[k, j] += correction
            sums.square[j] += second
            sums.positive[j] += positive


@summing_kernel
def _add_leading(laws: Array, delta: Array, pulls: Array, weights: Array, sums: Sums) -> None:
    negative, centre, up, down = laws[NEGATIVE], laws[CENTRE], laws[RATE_PLUS], laws[RATE_MINUS]
    (bins, width), real, size = weights.shape, delta.dtype.type, centre.size
    steps, nothing = sums.square.size - size, real(0)
    totals = np.zeros((4, size), delta.dtype)
    first, moved, second, positive = totals[0], totals[1], totals[2], totals[3]
    for k in range(bins):
        for low in range(0, width, THINNING):
            values, shares = delta[k * width + low :], weights[k, low:]
            for j in range(size):
                a, b, c = first[j], second[j], positive[j]
                for i in range(THINNING):
                    value = values[i, j]
                    a += shares[i] * value
                    b += shares[i] * value * value
                    c += shares[i] if value > -centre[j] else nothing
                first[j], second[j], positive[j] = a, b, c
            if shares[0] > 0:
                share, later = real(THINNING) * shares[0], pulls[(k * width + low) // THINNING]
                for j in range(size):
                    u, rate_up, rate_down = values[0, j] + centre[j], up[j], down[j]
                    own = (-rate_up if u > 0 else rate_down) - laplace_slope(negative[j], u)
                    moved[j] += share * stein_kernel(negative[j], u) * (own + later[j])
        weight, plain, stein = weights[k].sum(), sums.delta[k, steps:], sums.stein[k, steps:]
        for j in range(size):
            plain[j] += first[j]
            stein[j] += first[j] + weight * (centre[j] - laplace_mean(negative[j])) - moved[j]
            first[j] = moved[j] = nothing
    square, above = sums.square[steps:], sums.positive[steps:]
    for j in range(size):
        square[j] += second[j]
        above[j] += positive[j]


@kernel
def _pulls(x: Array, trace: Trace) -> Array:
    """The rest of the log weight's derivative in each leading u, a row for each thinned draw."""
    rows, draws = len(trace.residual), len(trace.moved) // THINNING
    adjoint, pulls = np.empty((x.shape[1], draws), x.dtype), np.empty((draws, len(x)), x.dtype)
    for j in range(len(adjoint)):
        for i in range(draws):
            draw = THINNING * i
            adjoint[j, i] = trace.residual[j, draw] if j < rows else -trace.moved[draw, j]
    product = np.dot(x, adjoint)  # BLAS takes twice as long over its transpose
    for low in range(0, draws, TILE):
        tile = pulls[low:]
        for j in range(len(x)):
            row = product[j, low:]
            for i in range(TILE):
                tile[i, j] = row[i]
    return pulls


@kernel
def add_batch(scan: Scan, trace: Trace, log_weights: Array, sums: Sums) -> None:
    """Add the batch that has just been scanned, spread evenly over the bins. Call it once."""
    largest = log_weights.max()
    if largest > sums.reference[0]:
        _refer_to(sums, largest + _HEADROOM)
    tape = trace.tape
    weights = np.empty((len(sums.weight), log_weights.size // len(sums.weight)), tape.dtype)
    for k in range(len(weights)):
        for i in range(weights.shape[1]):
            weights[k, i] = math.exp(log_weights[k * weights.shape[1] + i] - sums.reference[0])
            sums.weight[k] += weights[k, i]
    _add_scores(tape[SCORE], sums.score)
    reverse(scan, trace.residual, tape)
    _add_steps(tape[DELTA], tape[SCORE], scan.laws[CENTRE], weights, sums)
    _add_leading(trace.laws, trace.leading, _pulls(scan.leading, trace), weights, sums)
