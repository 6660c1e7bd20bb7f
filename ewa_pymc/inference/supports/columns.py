"""Standardised, distinct columns, and the way back to the caller's.

Copies of a column, up to sign and scale, become one column with the sum of their prior odds. They
then share its probability and its effect exactly, and cost nothing.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.runtime.types import Array

_ROUNDING = 1e-9  # a relative difference this small counts as none


class NothingToExplain(ValueError):
    """The unpenalised columns leave no rows, no response or no column to choose from."""


class Distinct(NamedTuple):
    """How p columns map to the distinct ones."""

    first: Array  # (distinct,): the first copy of each
    odds: Array  # (distinct,), with mean 1
    position: Array  # (p,): each column's distinct one, or −1 if it is left out
    share: Array  # (p,): its part of that one's odds
    scale: Array  # (p,): the column is this, signed, times the distinct one

    @property
    def copies(self) -> Array:
        return np.bincount(self.position[self.position >= 0])

    def probabilities(self, values: Array) -> Array:
        return self.share * values[self.position]

    def coefficients(self, values: Array) -> Array:
        return self.probabilities(values) / self.scale


def distinct_columns(residuals: Array, norms: Array, odds: Array, scales: Array | None) -> Distinct:
    """From (p, n) columns with the fixed ones projected out, and their `norms` before that."""
    p, n = residuals.shape
    lengths = np.linalg.norm(residuals, axis=1)
    usable = np.flatnonzero((lengths > _ROUNDING * norms) & (odds > 0))
    if not len(usable):
        raise NothingToExplain(
            "No column is left to choose from: each is constant, left out, or explained by the "
            "unpenalised columns."
        )
    scale, owner = np.ones(p), np.full(p, -1)
    scale[usable], owner[usable] = lengths[usable] / np.sqrt(n), usable

    # Copies have the same projection on any direction, so sorting by one brings them together.
    keys = np.abs(residuals @ np.random.default_rng(0).standard_normal(n))[usable] / lengths[usable]
    order = np.argsort(keys)
    edges = np.flatnonzero(np.diff(keys[order], prepend=-np.inf, append=np.inf) > 10 * _ROUNDING)
    for run in np.flatnonzero(np.diff(edges) > 1):
        left = np.sort(usable[order[edges[run] : edges[run + 1]]])
        while len(left) > 1:
            units = residuals[left] / lengths[left, None]
            signs = np.where(units @ units[0] < 0, -1, 1)
            same = np.linalg.norm(units * signs[:, None] - units[0], axis=1) < _ROUNDING
            owner[left[same]] = left[0]
            scale[left[same]] *= signs[same]
            left = left[~same]

    if scales is not None:
        firsts = owner[usable]
        scale[usable] *= scales[firsts] / scale[firsts]

    position, share = np.full(p, -1), np.zeros(p)
    # In the keys' order, so that the chains do not depend on that of the user's columns.
    first = usable[order][owner[usable[order]] == usable[order]]
    position[first] = np.arange(len(first))
    position[usable] = position[owner[usable]]
    summed = np.bincount(position[usable], odds[usable])
    share[usable] = odds[usable] / summed[position[usable]]
    return Distinct(first, summed / summed.mean(), position, share, scale)
