"""Credible spreads: equal-tailed quantiles of π_T."""

import numpy as np

from ewa_pymc.inference.distribution.quantile import quantile
from ewa_pymc.runtime.types import Array

_CHUNK = 64  # columns, which are copied within the cache


def from_marginals(marginals: Array, prob: float) -> Array:
    """Of EP's marginal distributions (a, m, b). Where a is 0 the coefficient is fixed at zero."""
    tail, free = (1 - prob) / 2, marginals[0] > 0
    bounds, parameters = np.zeros((len(free), 2)), np.ascontiguousarray(marginals[:, free])
    bounds[free] = np.column_stack([quantile(*parameters, -tail), quantile(*parameters, tail)])
    return bounds


def from_draws(draws: Array, prob: float, columns: Array) -> Array:
    """Of these `columns` of (draw, coefficient)."""
    tail, chunks = (1 - prob) / 2, np.array_split(columns, len(columns) // _CHUNK + 1)
    return np.hstack([np.quantile(draws.T[c], [tail, 1 - tail], axis=1) for c in chunks]).T
