"""Candidate sets: correlated columns of which at least one probably holds a signal.

From each likely column a set grows greedily, by the column that is in most of the draws that still
miss it (Spector and Janson 2022). Each stage that over half of the draws hit is a candidate. Less
likely sets would only fill the slack that sure ones leave in the error rate.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ewa_pymc.inference.vectors import weighted_dot
from ewa_pymc.runtime.jit import kernel
from ewa_pymc.runtime.types import Array

MOST_COLUMNS = 25  # copies count as one
LEAST_CORRELATION = 0.5
_LEAST_PROBABILITY = 0.5
_LEAST_GAIN = 0.001  # a column that adds less probability is not worth a larger set


class Candidates(NamedTuple):
    members: sparse.csc_array  # (distinct columns, sets), of ones
    least_correlation: Array


@kernel
def _grow(
    seed: int,
    units: Array,
    copies: Array,
    gains: Array,
    draw_starts: Array,
    draw_columns: Array,
    column_starts: Array,
    column_draws: Array,
    path: Array,
) -> int:
    """Write (column, probability, least correlation) for each stage, and return their number.

    `gains` starts as the number of draws that hold each column, and as 0 for those ruled out.
    """
    draws, ones = len(draw_starts) - 1, np.ones(units.shape[1])
    missed, hits, size, least, column = np.ones(draws), 0, 0, 1.0, seed
    while size < len(path) and gains[column] > _LEAST_GAIN * draws:
        lowest = least
        for i in range(size):
            lowest = min(lowest, abs(weighted_dot(units[column], ones, units[int(path[i, 0])])))
        if lowest >= LEAST_CORRELATION:
            for draw in column_draws[column_starts[column] : column_starts[column + 1]]:
                if missed[draw]:
                    missed[draw], hits = 0, hits + 1
                    for other in draw_columns[draw_starts[draw] : draw_starts[draw + 1]]:
                        gains[other] -= 1
            path[size, 0], path[size, 1], path[size, 2] = column, hits / draws, lowest
            size, least = size + 1, lowest
        gains[column] = 0
        for j in range(len(gains)):
            if gains[j] * copies[column] > gains[column] * copies[j]:
                column = j
    return size


def candidate_sets(held: sparse.csr_array, columns: Array, copies: Array) -> Candidates:
    """From the (draws, p) indicators of the support, (p, m) columns and their numbers of copies."""
    draws, p = held.shape
    counts = np.bincount(held.indices, minlength=p)
    seen = np.flatnonzero(counts > _LEAST_GAIN * draws)
    by_draw, counts, copies = held[:, seen], counts[seen], copies[seen]
    by_column = by_draw.tocsc()
    lists = [a.astype(np.int64) for m in (by_draw, by_column) for a in (m.indptr, m.indices)]
    units = columns[seen] / np.linalg.norm(columns[seen], axis=1, keepdims=True)
    seeds = np.flatnonzero(counts > draws * _LEAST_PROBABILITY / MOST_COLUMNS)
    reach = (np.abs(units[seeds] @ units.T) >= LEAST_CORRELATION) * counts

    found, path = {}, np.empty((MOST_COLUMNS, 3))
    for seed, gains in zip(seeds, reach, strict=True):
        if gains.sum() > _LEAST_PROBABILITY * draws:
            size = _grow(seed, units, copies, gains, *lists, path)
            grown = seen[path[:size, 0].astype(int)].tolist()
            for stage in np.flatnonzero(path[:size, 1] > _LEAST_PROBABILITY):
                found[tuple(sorted(grown[: stage + 1]))] = path[stage, 2]
    flat = np.array([j for members in found for j in members], np.int64)
    starts = np.cumsum([0, *map(len, found)])
    members = sparse.csc_array((np.ones(len(flat)), flat, starts), shape=(p, len(found)))
    return Candidates(members, np.array(list(found.values())))
