"""Weighted sums over batches of draws, in bins: of δ, and of the Stein terms that correct its mean.

A step's Stein term is minus the log density's derivative in its law's m. Shifting m changes the map
but not the posterior's total mass, so the term has mean zero.
"""

import math
from typing import NamedTuple

import numpy as np

from ewa_pymc.inference.distribution.elementary import exp
from ewa_pymc.inference.transport.batch import Trace
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.inference.transport.scan import CENTRE, DELTA, SCORE, Scan, reverse
from ewa_pymc.runtime.aligned import aligned_empty
from ewa_pymc.runtime.jit import kernel, stage, summing_kernel
from ewa_pymc.runtime.types import Array

FIRST, STEIN, SECOND, POSITIVE = range(4)  # the rows of a bin's totals
_GRID = 8.0  # of the references, so that bins share one and are seldom rescaled


class Sums(NamedTuple):
    """A row for each bin, so that threads never meet. Weights are relative to exp(`reference`)."""

    reference: Array
    weight: Array
    score: Array  # of the scan's steps, and not weighted: its mean is zero under the proposal
    delta: Array
    stein: Array
    square: Array
    positive: Array

    @classmethod
    def zeros(cls, bins: int, transport: Transport) -> "Sums":
        score = np.zeros((bins, len(transport.scan.x)))
        moments = np.zeros((4, bins, len(transport.scale)))
        return cls._make([np.full(bins, -np.inf), np.zeros(bins), score, *moments])


@kernel
def _some_bins(sums: Sums, bins: slice) -> Sums:
    moments = sums.delta[bins], sums.stein[bins], sums.square[bins], sums.positive[bins]
    scalars = sums.reference[bins], sums.weight[bins]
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
def _step_totals(delta: Array, stein: Array, centre: Array, weights: Array) -> Array:
    """Each bin's sums of δ, the Stein term, δ² and [u > 0]. `weights` has a row for each bin."""
    (bins, width), real = weights.shape, delta.dtype.type
    totals = np.empty((bins, 4, len(delta)), real)
    for j in range(len(delta)):
        zero, nothing = real(-centre[j]), real(0)
        for k in range(bins):
            values, steins, shares = (
                delta[j, k * width :],
                stein[j, k * width :],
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
    _add_totals(
        _step_totals(tape[DELTA], tape[SCORE], scan.laws[CENTRE], weights), len(scan.x), sums, 0
    )
    if len(trace.leading):
        steps = len(scan.x)
        totals = _step_totals(trace.leading, trace.leading, scan.laws[CENTRE, steps:], weights)
        totals[:, STEIN] = 0
        _add_totals(totals, len(trace.leading), sums, steps)
