"""Learn how X becomes a matrix of features, and encode new rows in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse

from ewa_pymc.data import checks
from ewa_pymc.data.imputation import filled, imputation_notes, learn_fills
from ewa_pymc.data.limits import require_memory
from ewa_pymc.runtime.types import Array

_IF_MISSING = (
    "Fill them in, drop those rows with df.dropna(), or fit with impute=True, which fills in new "
    "rows too."
)


def is_frame(values: Any) -> bool:
    """Whether `values` is a data frame, found without importing any frame library."""
    if not hasattr(type(values), "columns"):
        return False
    if not hasattr(type(values), "shape"):
        raise ValueError(f"A {type(values).__name__} is not in memory yet. Collect it first.")
    return True


def _feature_names(column: str, levels: Sequence[str]) -> list[str]:
    return [f"{column}={level}" for level in levels[1:]] or [column]


def _require_table(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or 0 in shape:
        raise ValueError(
            f"X must be two-dimensional, with at least one row and column, not {shape}."
        )


def _dense(X: Any) -> Array:
    matrix = checks.float_array("X", X.toarray() if scipy.sparse.issparse(X) else X)
    _require_table(matrix.shape)
    return matrix


def _sparse(X: Any) -> Any:
    _require_table(X.shape)
    return scipy.sparse.csr_array(X)


@dataclass(frozen=True)
class Schema:
    """The columns that a fit was made on.

    Attributes
    ----------
    features : tuple of str
        One unique name for each coefficient.
    columns : tuple of str
        The data frame's columns that the features come from. Empty if X was an array.
    categories : tuple of (str, tuple of str)
        Each categorical column with its levels. The first level is the reference.
    notes : tuple of str
        Plain sentences on the columns that were left out, encoded or imputed.
    fills : tuple of float
        For each feature, what stands in for a missing value. Empty unless the fit imputes.
    """

    features: tuple[str, ...]
    columns: tuple[str, ...] = ()
    categories: tuple[tuple[str, tuple[str, ...]], ...] = ()
    notes: tuple[str, ...] = ()
    fills: tuple[float, ...] = ()

    @property
    def sources(self) -> tuple[str, ...]:
        """The column that each feature comes from."""
        levels = dict(self.categories)
        names = self.columns or self.features
        if not levels:
            return names
        return tuple(name for name in names for _ in _feature_names(name, levels.get(name, ())))

    def encode(self, X: Any) -> Array:
        """New rows as a matrix with the fit's features, sparse if X is.

        A frame's columns are matched by name. Missing values get the `fills`, if there are any.
        """
        if is_frame(X):
            matrix = self._from_frame(X)
        elif self.categories:
            names = checks.listed([name for name, _ in self.categories])
            raise ValueError(f"X must be a data frame, since the fit has categories in {names}.")
        else:
            matrix = _sparse(X) if scipy.sparse.issparse(X) else _dense(X)
        if matrix.shape[1] != len(self.features):
            raise ValueError(
                f"X has {matrix.shape[1]} columns, but the fit has {len(self.features)}."
            )
        if self.fills:
            matrix = filled(matrix, self.fills)
        if not scipy.sparse.issparse(matrix):
            checks.require_complete([("X", matrix, self.sources)], _IF_MISSING)
        elif np.isnan(checks.float_array("X.data", matrix.data)).any():
            raise ValueError(f"X contains NaN among its stored values. {_IF_MISSING}")
        else:
            checks.finite_array("X.data", matrix.data)
        return matrix

    def _from_frame(self, X: Any) -> Array:
        from ewa_pymc.data import frames

        _require_table(X.shape)
        frame = frames.as_pandas(X)
        by_position = not self.columns and not set(self.features) <= set(frame.columns)
        columns = list(frame.columns) if by_position else self.columns or self.features
        return frames.encode(frame, columns, dict(self.categories))


def _learn_encoding(X: Any) -> tuple[Schema, Array]:
    frame_given = is_frame(X)
    if hasattr(X, "shape"):
        _require_table(tuple(X.shape))
        require_memory(*X.shape)
    if not frame_given:
        matrix = _dense(X)
        require_memory(*matrix.shape)  # nested lists have no shape until now
        return Schema(tuple([f"x{j}" for j in range(matrix.shape[1])])), matrix

    from ewa_pymc.data import frames

    frame = frames.as_pandas(X)
    columns, levels, notes = frames.survey(frame)
    features = [
        name for column in columns for name in _feature_names(column, levels.get(column, ()))
    ]
    frames.require_unique(features, "feature, once its categories are encoded,")
    require_memory(len(frame), len(features))
    schema = Schema(tuple(features), tuple(columns), tuple(levels.items()), tuple(notes))
    return schema, frames.encode(frame, columns, levels)


def learn_schema(X: Any, impute: bool = False) -> tuple[Schema, Array]:
    """X's schema, and X as a matrix. A missing value is NaN there, unless `impute` fills it in."""
    if not isinstance(impute, bool | np.bool_):
        raise ValueError(f"impute must be True or False, not {impute!r}.")
    schema, matrix = _learn_encoding(X)
    if not impute:
        return schema, matrix
    fills = tuple(learn_fills(matrix, schema.sources, dict(schema.categories)).tolist())
    notes = (*schema.notes, *imputation_notes(matrix, schema.sources))
    return replace(schema, notes=notes, fills=fills), filled(matrix, fills)
