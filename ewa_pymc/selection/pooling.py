"""Pool each column with those most like it.

Correlated genes or wavelengths are often noisy measures of one thing, which their mean measures
better than any of them (Park, Hastie and Tibshirani 2007). The pools do not depend on y, so risk
estimates on them are as honest as on the columns.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array

from ewa_pymc.problem.standardized import Problem
from ewa_pymc.runtime.threads import blas_threads_for
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.observations import observations

_POWER = 4  # of the correlation, so that a distant neighbour counts for little
_LEAST_LIKENESS = 0.3  # a smaller correlation would weigh under 1%
_TIE = 1e-9
_WINDOW = 20_000  # columns to search: all pairs would cost p²
_CHUNK = 128


@dataclass(frozen=True)
class Pooled(Problem):
    """The problem on the pools. Its `to_user` gives the coefficients of the columns."""

    plain: Problem
    neighbours: int
    shares: csr_array  # of each plain column, with a row for each pool

    def to_user(self, values: Array, elsewhere: Array | float = 0.0) -> Array:
        return self.plain.to_user(values @ self.shares, elsewhere)

    def posed_alike(self, other: Problem) -> Problem:
        return pooled(other, self.neighbours)


def _nearest(columns: Array, count: int) -> tuple[Array, Array]:
    """For each column, the `count` others with the largest absolute products, and the products."""
    size = len(columns)
    nearest, products = np.empty((size, count), int), np.empty((size, count))
    with blas_threads_for(columns.size * size):
        # Columns that are alike are also alike in how much they share with all the others.
        shared = np.vecdot(columns @ (columns.T @ columns), columns)
        order = np.argsort(shared)
        columns = columns[order]
        for low in range(0, size, _CHUNK):
            own = np.arange(low, min(low + _CHUNK, size))
            start = max(min(low - _WINDOW // 2, size - _WINDOW), 0)
            block = columns[own] @ columns[start : start + _WINDOW].T
            distance = -abs(block)
            distance[own - low, own - start] = np.inf
            best = np.argpartition(distance, count - 1)[:, :count]
            nearest[order[own]] = order[start + best]
            products[order[own]] = np.take_along_axis(block, best, axis=1)
    return nearest, products


def _by_chance(problem: Problem) -> float:
    """About the largest correlation among as many unrelated columns, by Fisher's z."""
    spare = max(observations(problem).number - 3, 1)
    return math.tanh(2 * math.sqrt(math.log(len(problem.columns)) / spare))


def pooled(problem: Problem, neighbours: int) -> Problem:
    """Pool each column with up to this many others. Return `problem` itself if none are alike."""
    size, factors = len(problem.columns), problem.factors
    if not neighbours or size == 1:
        return problem
    nearest, products = _nearest(problem.columns, min(neighbours + 1, size - 1))
    likeness = abs(products) / problem.n
    if neighbours < size - 1:  # drop all that tie with the one too many, or order would matter
        likeness *= likeness > likeness.min(axis=1, keepdims=True) + _TIE
    likeness *= likeness > max(_by_chance(problem), _LEAST_LIKENESS)
    # A pool must not become a way round a column's own penalty.
    pair = np.sort([np.broadcast_to(factors[:, None], nearest.shape), factors[nearest]], axis=0)
    weights = np.sign(products) * likeness**_POWER * pair[0] / np.where(pair[1] > 0, pair[1], 1)
    if not weights.any():
        return problem

    pools = np.repeat(np.arange(size), nearest.shape[1])
    shares = eye_array(size) + csr_array((weights.ravel(), (pools, nearest.ravel())), (size, size))
    columns = shares @ problem.columns
    sizes = np.sqrt(np.vecdot(columns, columns) / problem.n)
    columns /= sizes[:, None]
    shares = csr_array(diags_array(1 / sizes) @ shares)
    parts = problem.parts(columns=columns)
    return Pooled(**parts, plain=problem, neighbours=neighbours, shares=shares)
