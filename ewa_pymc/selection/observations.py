"""What counts as one observation when rows have weights or copies.

A weight of k is k observations, and a lighter row than 1 is still a whole one. But with more
columns than distinct rows, a fit can learn each row by heart, and one copy would give away the
next. All the copies of a row are then one observation.
"""

import math
from typing import NamedTuple

import numpy as np

from ewa_pymc.problem.standardized import Problem
from ewa_pymc.runtime.types import Array

_TALL = 50  # observations a column


class Observations(NamedTuple):
    number: float
    weight: Array  # for each row, the weight that goes when its observation is left out
    label: Array  # for each row; rows of one observation share theirs


def _find(problem: Problem) -> Observations:
    data, weights = problem.data, problem.data.row_weights
    seen: dict[tuple[float, bytes], int] = {}
    label = np.zeros(len(weights), dtype=int)
    for row in np.flatnonzero(weights):
        label[row] = seen.setdefault((data.y[row], data.X[row].tobytes()), len(seen))
        if len(seen) >= len(problem.columns):
            count = float(np.maximum(weights[weights > 0], 1).sum())
            return Observations(count, np.minimum(weights, 1), np.arange(len(weights)))
    return Observations(len(seen), np.bincount(label, weights)[label] * (weights > 0), label)


def observations(problem: Problem) -> Observations:
    """The problem's observations, found once and kept on it as a cached property would be."""
    if "observations" not in vars(problem):
        vars(problem)["observations"] = _find(problem)
    return vars(problem)["observations"]


def is_tall(problem: Problem) -> bool:
    """Whether one mean leverage can stand in for them all, which are small and cost O(np²)."""
    enough = observations(problem).number >= _TALL * len(problem.columns)
    return enough and problem.data.groups is None


def mean_square(problem: Problem, residuals: Array) -> tuple[float, float]:
    """The weighted mean of the squared residuals, and its standard error.

    Rows of one group are not independent, so their misses are summed before they are squared.
    """
    weights, groups = problem.data.row_weights, problem.data.groups
    mean = float(weights @ residuals**2 / problem.n)
    misses = (residuals**2 - mean) / problem.n
    if groups is None:
        count, each, _ = observations(problem)
        variance = (weights * each) @ misses**2
    else:
        count = len(np.unique(groups[weights > 0]))
        variance = np.sum(np.bincount(groups, weights * misses) ** 2)
    return mean, math.sqrt(variance * count / max(count - 1, 1))
