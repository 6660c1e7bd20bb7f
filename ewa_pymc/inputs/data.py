"""The user's X and y as checked arrays, and the recipe that reads new rows the same way."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ewa_pymc.inputs import checks
from ewa_pymc.runtime.jit import Array


@dataclass(frozen=True)
class Schema:
    """The columns that a fit was made on."""

    features: tuple[str, ...]

    def encode(self, X: Any) -> Array:
        """New rows as a matrix with the fit's columns."""
        matrix = _matrix(X)
        if matrix.shape[1] != len(self.features):
            raise ValueError(
                f"X has {matrix.shape[1]} columns, but the fit has {len(self.features)}."
            )
        return matrix


@dataclass(frozen=True)
class Data:
    """A regression's inputs, in the user's units."""

    X: Array
    y: Array
    row_weights: Array
    penalty_factors: Array
    groups: Array | None  # each row's group, numbered from 0
    schema: Schema


def _matrix(X: Any) -> Array:
    matrix = checks.finite_array("X", X)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise ValueError(
            f"X must be two-dimensional, with at least one row and column, not {matrix.shape}."
        )
    return matrix


def read_data(
    X: Any, y: Any, sample_weight: Any = None, penalty_factor: Any = None, groups: Any = None
) -> Data:
    """Check what the user passed."""
    matrix = _matrix(X)
    rows, columns = matrix.shape
    row_weights = checks.weights("sample_weight", sample_weight, rows, "rows")
    if not np.any(row_weights):
        raise ValueError("sample_weight is zero for every row.")
    return Data(
        X=matrix,
        y=checks.vector("y", y, rows, "rows"),
        row_weights=row_weights,
        penalty_factors=checks.weights("penalty_factor", penalty_factor, columns, "columns"),
        groups=None if groups is None else np.unique(groups, return_inverse=True)[1],
        schema=Schema(tuple(map(str, getattr(X, "columns", (f"x{j}" for j in range(columns)))))),
    )
