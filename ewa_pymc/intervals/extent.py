"""How far a new row lies outside the training data, where 1 is far enough to be flagged.

A row is flagged if one value is far beyond its column's range, or if the row as a whole is twice as
far from the middle of the ranges as any training row was.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from ewa_pymc.data.design import Design
from ewa_pymc.runtime.jit import summing_kernel
from ewa_pymc.runtime.types import Array

_USUAL = 0.98  # among many columns, this share of the training rows must pass for ordinary
# A column matters if its effect over its range is these shares of the largest, and of their sum.
_OF_LARGEST, _OF_SUM = 0.1, 0.02
_RADII = 2.0
_CHUNK = 2**18  # numbers


@summing_kernel
def _survey(columns: Array) -> tuple[Array, Array, Array]:
    """Each column's least and greatest value, and two measures of each row.

    They are how far it lies beyond the others' range in any column, in that range's widths, and
    its squared distance from the middle, in half widths.
    """
    count, rows = columns.shape
    ends, beyond, squares = np.empty((2, count)), np.zeros(rows), np.zeros(rows)
    for j in range(count):
        values, low, high = columns[j], columns[j].argmin(), columns[j].argmax()
        least, most = values[low], values[high]
        next_least, next_most, scale = most, least, 2 / (most - least) if most > least else 0.0
        for i in range(rows):
            next_least = min(next_least, most if i == low else values[i])
            next_most = max(next_most, least if i == high else values[i])
            squares[i] += (scale * (values[i] - (least + most) / 2)) ** 2
        if next_least < most:
            beyond[low] = max(beyond[low], (next_least - least) / (most - next_least))
        if next_most > least:
            beyond[high] = max(beyond[high], (most - next_most) / (next_most - least))
        ends[0, j], ends[1, j] = least, most
    return ends, beyond, squares


@dataclass(frozen=True, eq=False)
class Extent:
    """The training data's ranges, in the user's units. They are infinite for unused columns."""

    low: Array
    high: Array
    margin: Array  # how many of its widths a value may lie beyond its range
    radius: float  # the greatest distance of a training row from the middle, in half widths

    @classmethod
    def of(cls, design: Design, coef: Array) -> Extent:
        """For a rule with these standardised coefficients."""
        ends, beyond, squares = _survey(design.columns)
        effects = abs(coef) * (ends[1] - ends[0])
        usual = max(float(np.quantile(beyond, _USUAL, method="higher")), 1.0)
        matters = effects > max(_OF_LARGEST * effects.max(initial=0), _OF_SUM * effects.sum())
        margin = np.where(matters, 1, usual)
        ends = ends * design.scales + design.means[design.informative]
        low, high = design.expand(ends[0], -np.inf), design.expand(ends[1], np.inf)
        return cls(low, high, design.expand(margin, 1), float(np.sqrt(squares.max())))

    def _over_rows(
        self, combine: np.ufunc, term: Callable[[Array, Any], Array], matrix: Any
    ) -> Array:
        """Combine each row's ``term(values, columns)``, which is 0 for a zero within its range.

        So of a sparse matrix, only the few columns whose range lacks zero are made dense.
        """
        found, columns = np.zeros(matrix.shape[0]), slice(None)
        if is_sparse := scipy.sparse.issparse(matrix):
            lacks_zero, entries = (self.low > 0) | (self.high < 0), matrix.tocoo(copy=True)
            entries.sum_duplicates()
            terms = term(entries.data, entries.col)
            combine.at(found, entries.row, np.where(lacks_zero[entries.col], 0, terms))
            columns = np.flatnonzero(lacks_zero)  # type: ignore[assignment]
            matrix = matrix[:, columns]
        size = 1 + _CHUNK // max(matrix.shape[1], 1)
        for low in range(0, len(found), size):
            rows, part = matrix[low : low + size], found[low : low + size]
            terms = term(rows.toarray() if is_sparse else rows, columns)
            combine(part, combine.reduce(terms, axis=1, initial=0.0), out=part)
        return found

    def distances(self, matrix: Array) -> Array:
        """Of each row of a dense or sparse matrix."""
        used = np.isfinite(self.low) & (self.low < self.high)
        if not used.any():
            return np.zeros(matrix.shape[0])
        low, high = np.where(used, self.low, -1), np.where(used, self.high, 1)
        middle, scale = (low + high) / 2, used * 2 / (high - low)
        at_zero = (middle * scale) ** 2 * ((low <= 0) & (high >= 0))

        def beyond(values: Array, j: Any) -> Array:
            return np.maximum(abs(values - middle[j]) * scale[j] - 1, 0) / (2 * self.margin[j])

        def square(values: Array, j: Any) -> Array:
            return ((values - middle[j]) * scale[j]) ** 2 - at_zero[j]

        radii = np.sqrt(np.maximum(self._over_rows(np.add, square, matrix) + at_zero.sum(), 0))
        return np.maximum(
            self._over_rows(np.maximum, beyond, matrix), radii / (_RADII * self.radius)
        )

    def clipped_product(self, matrix: Array, coef: Array) -> Array:
        """`matrix` times `coef`, with each value brought within its margin, where it is flagged."""
        reach = np.where(self.low < self.high, self.margin * (self.high - self.low), np.inf)
        least, most = self.low - reach, self.high + reach
        return self._over_rows(np.add, lambda x, j: x.clip(least[j], most[j]) * coef[j], matrix)


def widening(distances: Array) -> Array:
    """What multiplies a prediction interval's width.

    A fit's error grows with a row's distance from the middle. One width beyond a range is three
    times as far as its end. The factor rises to that from half-way there, and on in proportion.
    """
    return np.maximum(4 * distances - 1, 1)
