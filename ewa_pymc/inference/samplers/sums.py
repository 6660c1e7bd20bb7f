"""Weighted sums over batches of draws, in bins: of δ, and of the Stein terms that correct its mean.

A step's Stein term is minus the log density's derivative in its law's m. Shifting m changes the map
but not the posterior's total mass, so the term has mean zero.
"""

import math
from typing import NamedTuple

import numpy as np

from ewa_pymc.inference.distribution.elementary import exp
from ewa_pymc.inference.samplers.leading_stein import (
    FIRST,
    POSITIVE,
    SECOND,
    STEIN,
    leading_totals,
    thinned,
)
from ewa_pymc.inference.transport.batch import Trace
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.inference.transport.scan import CENTRE, DELTA, LAW_ROWS, SCORE, Scan, reverse
from ewa_pymc.runtime.aligned import aligned_empty
from ewa_pymc.runtime.jit import kernel, stage, summing_kernel
from ewa_pymc.runtime.product import product
from ewa_pymc.runtime.types import Array

_GRID = 8.0  # of the references, so that bins share one and are seldom rescaled


class Sums(NamedTuple):
    """A row for each bin, so that threads never meet. Weights are relative to exp(`reference`)."""

    reference: Array
    weight: Array
    thinning: Array  # how many draws there are for each of the few
    score: Array  # of the scan's steps, and not weighted: its mean is zero under the proposal
    delta: Array
    stein: Array
    square: Array
    positive: Array

    @classmethod
    def zeros(cls, bins: int, transport: Transport) -> "Sums":
        score = np.zeros((bins, len(transport.scan.x)))
        moments = np.zeros((4, bins, len(transport.scale)))
        return cls._make([np.full(bins, -np.inf), np.zeros(bins), np.ones(bins), score, *moments])


@kernel
def _some_bins(sums: Sums, bins: slice) -> Sums:
    moments = sums.delta[bins], sums.stein[bins], sums.square[bins], sums.positive[bins]
    scalars = sums.reference[bins], sums.weight[bins], sums.thinning[bins]
    return Sums(*scalars, sums.score[bins], *moments)


@kernel
def _refer_to(sums: Sums, reference: float) -> None:
    for k in range(len(sums.reference)):
        if -np.inf < sums.reference[k] != reference:
            factor = math.exp(sums.reference[k] - reference)
            sums.weight[k] *= factor
            for total in (sums.delta[k], sums.stein[k], sums.square[k], sums.positive[k]):
                for j in range(total.size):
                    total[j] *= factor
        sums.reference[k] = reference


@kernel
def comparable(sums: Sums, count: int) -> Sums:
    """The first `count` bins, with one reference for all."""
    sums = _some_bins(sums, slice(0, count))
    _refer_to(sums, sums.reference.max())
    return sums


@summing_kernel
def _total(values: Array) -> float:
    total = 0.0
    for i in range(values.size):
        total += values[i]
    return total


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
def _step_totals(tape: Array, centre: Array, weights: Array) -> Array:
    """Each bin's sums of δ, the Stein term, δ² and [u > 0]. `weights` has a row for each bin."""
    (bins, width), real = weights.shape, tape.dtype.type
    totals = np.empty((bins, 4, tape.shape[1]), real)
    for j in range(tape.shape[1]):
        zero, nothing = real(-centre[j]), real(0)
        for k in range(bins):
            values, steins, shares = (
                tape[DELTA, j, k * width :],
                tape[SCORE, j, k * width :],
                weights[k],
            )
            first = correction = second = positive = nothing
            for i in range(width):
                share, value, term = shares[i], values[i], steins[i]
                if share == 0:  # a draw without weight may not be finite
                    value = term = nothing
                first += share * value
                correction += share * term
                second += share * value * value
                positive += share if value > zero else nothing
            totals[k, FIRST, j], totals[k, STEIN, j] = first, correction
            totals[k, SECOND, j], totals[k, POSITIVE, j] = second, positive
    return totals


@kernel
def _add(values: Array, totals: Array) -> None:
    for j in range(values.size):
        totals[j] += values[j]


@stage
def _add_totals(totals: Array, count: int, sums: Sums, at: int) -> None:
    for k in range(len(totals)):
        _add(totals[k, FIRST, :count], sums.delta[k, at:])
        _add(totals[k, STEIN, :count], sums.stein[k, at:])
        _add(totals[k, SECOND, :count], sums.square[k, at:])
        _add(totals[k, POSITIVE, :count], sums.positive[k, at:])


@stage
def _add_leading(scan: Scan, trace: Trace, weights: Array, sums: Sums) -> None:
    """After the reverse scan, whose adjoint gives the rest of the log weight's derivatives."""
    (bins, width), tile = weights.shape, trace.tiles.shape[2]
    adjoints = thinned(trace.residual, weights)
    sums.thinning[:] = width / (adjoints.shape[1] - 1)
    pulls = aligned_empty((bins, adjoints.shape[1], tile), weights.dtype)
    totals = aligned_empty((bins, 4, tile), weights.dtype)
    laws = aligned_empty((LAW_ROWS, tile), weights.dtype)
    flat_pulls, flat_adjoints = pulls.reshape(-1, tile), adjoints.reshape(-1, adjoints.shape[2])
    for low in range(0, len(trace.leading), tile):
        delta, at = trace.leading[low : low + tile], len(scan.x) + low
        product(flat_pulls, 0.0, 1.0, flat_adjoints, False, trace.tiles[low // tile])
        for row in range(LAW_ROWS):
            given = scan.laws[row, at:]
            for j in range(len(delta)):
                laws[row, j] = given[j]
        for k in range(bins):
            weight = _total(weights[k])
            leading_totals(laws, delta, k * width, pulls[k], weights[k], weight, totals[k])
        _add_totals(totals, len(delta), sums, at)


@stage
def add_batch(scan: Scan, trace: Trace, log_weights: Array, sums: Sums, bins: slice) -> None:
    """Add the batch that has just been scanned, spread evenly over these bins. Call it once."""
    sums, tape, largest = _some_bins(sums, bins), trace.tape, log_weights.max()
    if largest > sums.reference[0]:
        _refer_to(sums, _GRID * np.ceil(largest / _GRID))
    weights = aligned_empty((len(sums.weight), log_weights.size // len(sums.weight)), tape.dtype)
    for k in range(len(weights)):
        logs, reference = log_weights[k * weights.shape[1] :], sums.reference[0]
        for i in range(weights.shape[1]):
            weights[k, i] = exp(logs[i] - reference)
        sums.weight[k] += _total(weights[k])
    _add_scores(tape[SCORE], sums.score)
    reverse(scan, trace.residual, tape)
    _add_totals(_step_totals(tape, scan.laws[CENTRE], weights), len(scan.x), sums, 0)
    if len(trace.leading):
        _add_leading(scan, trace, weights, sums)
