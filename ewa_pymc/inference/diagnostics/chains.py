"""ArviZ's R-hat, ESS and MCSE (Vehtari et al. 2021) for thousands of coefficients at once.

ArviZ ranks each coefficient three times and takes whole autocorrelation functions, which at
p = 4000 takes longer than the sampling. This sorts once and stops at the last lag that counts.
The tests hold its values equal to ArviZ's.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ewa_pymc.runtime.jit import kernel, summing_kernel
from ewa_pymc.runtime.threads import map_on_cores
from ewa_pymc.runtime.types import Array

TAIL_PROBABILITIES = (0.05, 0.95)
_CHUNK = 32


class ChainStatistics(NamedTuple):
    """Per coefficient."""

    rhat: Array
    ess_bulk: Array
    ess_tail: Array
    ess_folded: Array
    ess_mean: Array  # the mean's MCSE is sd/√ess_mean


@summing_kernel
def _autocovariance(centred: Array, lag: int) -> float:
    total = 0.0
    for chain in range(len(centred)):
        early, late = centred[chain], centred[chain, lag:]
        for i in range(late.size):
            total += early[i] * late[i]
    return total / centred.size


@summing_kernel
def _rhat_and_ess(halves: Array) -> tuple[float, float]:
    """Split R-hat, and ESS by Geyer's initial monotone sequence. Centres `halves` in place."""
    count, length = halves.shape
    first, second = 0.0, 0.0
    for chain in range(count):
        row, mean = halves[chain], 0.0
        for i in range(length):
            mean += row[i]
        mean /= length
        for i in range(length):
            row[i] -= mean
        first, second = first + mean, second + mean * mean
    biased = _autocovariance(halves, 0)
    within = biased * length / (length - 1)
    pooled = biased + max(second - first * first / count, 0.0) / (count - 1)
    if pooled == 0:
        return np.nan, float(halves.size)

    even, odd = 1.0, 1 - (within - _autocovariance(halves, 1)) / pooled
    lag, total, least = 1, 0.0, np.inf
    while lag < length - 3 and even + odd > 0:
        least = min(least, even + odd)
        total += least
        even = 1 - (within - _autocovariance(halves, lag + 1)) / pooled
        odd = 1 - (within - _autocovariance(halves, lag + 2)) / pooled
        lag += 2
    time = 2 * total - 1 + (even if even > 0 or even + odd >= 0 else 0.0)
    return math.sqrt(pooled / within), halves.size / max(time, 1 / math.log10(halves.size))


@kernel
def _normal_scores(ordered: Array, places: Array, scores: Array, out: Array) -> None:
    """Write each value's normal score to its place. Ties share their average rank."""
    start = 0
    for end in range(1, ordered.size + 1):
        if end == ordered.size or ordered[end] != ordered[start]:
            for i in range(start, end):
                out[places[i]] = scores[start + end - 1]
            start = end


@kernel
def _statistics(values: Array, orders: Array, place: Array, scores: Array, chains: int) -> Array:
    """`place` gives each draw's position among the split chains, or −1 for an odd one out."""
    size = (len(scores) + 1) // 2
    table, work = np.empty((5, len(values))), np.empty(size)
    halves = work.reshape(2 * chains, -1)
    ordered, folded = np.empty(size + 1), np.empty(size)
    places, folded_places = np.empty(size + 1, np.int64), np.empty(size, np.int64)
    for j in range(len(values)):
        draws, order, filled = values[j], orders[j], 0
        for i in order:
            ordered[filled], places[filled] = draws[i], place[i]
            filled += place[i] >= 0
        _normal_scores(ordered[:size], places, scores, work)
        bulk_rhat, table[1, j] = _rhat_and_ess(halves)

        # Distances from the median are two sorted runs, so merging them sorts them.
        down, up = size // 2 - 1, size // 2
        median = (ordered[down] + ordered[up]) / 2
        for i in range(size):
            lower = up == size or (down >= 0 and median - ordered[down] < ordered[up] - median)
            source = down if lower else up
            folded[i], folded_places[i] = abs(ordered[source] - median), places[source]
            down, up = down - lower, up + 1 - lower
        _normal_scores(folded, folded_places, scores, work)
        folded_rhat, table[3, j] = _rhat_and_ess(halves)
        table[0, j] = folded_rhat if folded_rhat > bulk_rhat else bulk_rhat

        table[2, j] = np.inf
        for probability in TAIL_PROBABILITIES:
            quantile = draws[order[int(probability * (draws.size - 1))]]
            for i in range(size):
                work[places[i]] = ordered[i] <= quantile
            table[2, j] = min(table[2, j], _rhat_and_ess(halves)[1])
        for i in range(size):
            work[places[i]] = ordered[i] - median
        table[4, j] = _rhat_and_ess(halves)[1]
    return table


def chain_statistics(draws: Array) -> ChainStatistics:
    """The statistics of finite draws shaped (chain, draw, coefficient), at least 4 to a chain."""
    chains, length, count = draws.shape
    half = length // 2
    kept = np.tile((np.arange(length) < half) | (np.arange(length) >= length - half), chains)
    place, size = np.where(kept, np.cumsum(kept) - 1, -1), 2 * half * chains
    scores = ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))  # by half ranks

    def of_chunk(low: int) -> Array:
        values = np.ascontiguousarray(draws[..., low : low + _CHUNK].transpose(2, 0, 1), float)
        values = values.reshape(len(values), -1)
        return _statistics(values, np.argsort(values), place, scores, chains)

    return ChainStatistics(*np.hstack(map_on_cores(of_chunk, range(0, count, _CHUNK))))
