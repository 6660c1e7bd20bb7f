"""The columns centred and scaled, and the way back to the user's units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ewa_pymc.runtime.types import Array

# Values whose spread is below this share of their size vary by rounding alone.
ROUNDING = 4 * np.finfo(float).eps


class Coefficients(NamedTuple):
    """A linear rule."""

    intercept: float
    coef: Array

    def midpoint(self, other: Coefficients) -> Coefficients:
        return Coefficients((self.intercept + other.intercept) / 2, (self.coef + other.coef) / 2)


@dataclass(frozen=True)
class Design:
    """The informative columns, each with weighted mean square 1.

    A column is informative if it varies and its penalty factor is finite. With
    ``standardize=False`` the columns are scaled all the same, and their scales go into `factors`.
    """

    columns: Array  # (informative columns, rows)
    factors: Array
    informative: Array  # a mask over the original columns
    scales: Array  # of the informative columns
    means: Array  # of all the original columns; zeros unless `centred`
    centred: bool
    standardize: bool

    def expand(self, values: Array, elsewhere: Array | float = 0.0) -> Array:
        """`values` over all the original columns, along the last axis."""
        if self.informative.all():
            return values
        expanded = np.empty((*values.shape[:-1], self.informative.size))
        expanded[..., self.informative] = values
        expanded[..., ~self.informative] = elsewhere
        return expanded

    def unscaled(self, values: Array, elsewhere: Array | float = 0.0) -> Array:
        """Coefficients, their errors or their slopes in the original units. It is linear."""
        return self.expand(values / self.scales, elsewhere)

    def to_original(self, rule: Coefficients) -> Coefficients:
        """The same rule on the original columns."""
        coef = self.unscaled(rule.coef)
        return Coefficients(float(rule.intercept - self.means @ coef), coef)

    def from_original(self, rule: Coefficients) -> Coefficients:
        """The inverse of `to_original`."""
        intercept = float(rule.intercept + self.means @ rule.coef)
        return Coefficients(intercept, rule.coef[self.informative] * self.scales)


def centre(values: Array, shares: Array) -> Array:
    """Centre the last axis in place, and return the means.

    It is done twice, since a large offset leaves a rounding error.
    """
    total = np.zeros(values.shape[:-1])
    for _ in range(2):
        mean = values @ shares
        values -= mean[..., None]
        total += mean
    return total


def standardized(
    columns: Array, weights: Array, factors: Array, *, centred: bool, standardize: bool
) -> Design:
    """The design of `columns`, a contiguous (columns, rows) array that is overwritten."""
    shares = weights / weights.sum()
    means = centre(columns, shares) if centred else np.zeros(len(columns))
    scales = np.sqrt(np.einsum("ji,ji,i->j", columns, columns, shares))
    if not np.isfinite(scales).all():
        raise ValueError("X holds values whose squares overflow. Rescale them.")
    informative = (scales > ROUNDING * abs(means)) & np.isfinite(factors)
    if not informative.all():
        columns, scales = columns[informative], scales[informative]
    columns /= scales[:, None]
    factors = factors[informative] / (1 if standardize else scales)
    return Design(columns, factors, informative, scales, means, centred, standardize)
