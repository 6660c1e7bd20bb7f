"""The user's X, y, weights and groups as checked arrays whose rows belong together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.data.schema import Schema, is_frame, learn_schema
from ewa_pymc.runtime.types import Array

__all__ = ["Data", "Schema", "read_data"]

_DROP_MISSING = (
    "Fill them in, or drop those rows: df.dropna() in Python, --drop-missing in the command."
)


@dataclass(frozen=True)
class Data:
    """A regression's inputs, in the user's units."""

    X: Array
    y: Array
    row_weights: Array
    penalty_factors: Array
    groups: Array | None  # each row's group, numbered from 0
    schema: Schema


def _is_pandas(values: Any) -> bool:
    return hasattr(type(values), "iloc")


def _require_same_index(**arguments: Any) -> None:
    """Rows are paired by position, which is wrong if pandas' labels say otherwise."""
    indexes = [(name, value.index) for name, value in arguments.items() if _is_pandas(value)]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        if len(index) != len(first) or index.equals(first):  # lengths have their own error
            continue
        for position, (ours, theirs) in enumerate(zip(first, index, strict=True)):
            if ours != theirs:
                raise ValueError(
                    f"The indexes of {first_name} and {name} disagree: position {position} is "
                    f"{ours!r} in {first_name} but {theirs!r} in {name}. Align them with "
                    f"{name}.loc[{first_name}.index], or pass {name}.to_numpy() to pair rows by "
                    "position."
                )


def _response(y: Any, rows: int) -> tuple[Array, str]:
    """y, NaN where it is missing, and its name."""
    if y is None:
        raise ValueError("y must hold the response, but is None.")
    name = "y"
    if is_frame(y) or hasattr(type(y), "to_frame"):
        from ewa_pymc.data import frames

        named = is_frame(y) or y.name not in (None, "")
        frame = frames.as_pandas(y if is_frame(y) else y.to_frame())
        if frame.shape[1] == 1:
            name = frame.columns[0] if named else name
            y = frames.encode(frame.set_axis([name], axis=1), [name], {})
    return checks.one_each("y", checks.float_array("y", y), rows, "rows"), name


def _group_numbers(groups: Any, rows: int) -> Array:
    labels = checks.one_each("groups", np.asarray(groups), rows, "rows")
    if labels.dtype == object:
        import pandas as pd

        missing, labels = pd.isna(labels), labels.astype(str)
    else:
        missing = labels != labels  # NaN and NaT
    if missing.any():
        raise ValueError(f"groups is missing in {missing.sum()} of {rows} rows. {_DROP_MISSING}")
    return np.unique(labels, return_inverse=True)[1]


def _factors_by_name(given: Mapping[Any, Any], schema: Schema) -> Array:
    """A categorical column's name covers all its features, and a feature's own name wins."""
    values = checks.weights("penalty_factor", list(given.values()), len(given), "names")
    factors, sources = dict(zip(map(str, given), values, strict=True)), schema.sources
    if unknown := sorted(factors.keys() - {*schema.features, *sources}):
        raise ValueError(
            f"penalty_factor names {checks.listed(unknown)}, but the predictors are "
            f"{checks.listed(schema.columns or schema.features)}."
        )
    pairs = zip(schema.features, sources, strict=True)
    return np.array([factors.get(feature, factors.get(source, 1.0)) for feature, source in pairs])


def _penalty_factors(given: Any, X: Any, schema: Schema) -> Array:
    if _is_pandas(given) and given.ndim == 1 and list(given.index) != list(range(len(given))):
        if not given.index.is_unique:
            raise ValueError("penalty_factor names a column more than once.")
        given = given.to_dict()
    if isinstance(given, Mapping):
        return _factors_by_name(given, schema)
    if given is None or not schema.columns:
        return checks.weights("penalty_factor", given, len(schema.features), "columns")
    # Positions count X's own columns, before any is left out or encoded.
    names = [str(name) for name in getattr(X, "column_names", X.columns)]
    values = checks.weights("penalty_factor", given, len(names), "columns")
    factors = dict(zip(names, values, strict=True))
    return np.array([factors[source] for source in schema.sources])


def read_data(
    X: Any, y: Any, sample_weight: Any = None, penalty_factor: Any = None, groups: Any = None
) -> Data:
    """Check what the user passed."""
    schema, matrix = learn_schema(X)
    rows = len(matrix)
    _require_same_index(X=X, y=y, sample_weight=sample_weight, groups=groups)
    response, name = _response(y, rows)
    checks.require_complete(
        [("y", response[:, None], [name]), ("X", matrix, schema.sources)], _DROP_MISSING
    )
    row_weights = checks.weights("sample_weight", sample_weight, rows, "rows")
    if not np.any(row_weights):
        raise ValueError("sample_weight is zero for every row.")
    return Data(
        X=matrix,
        y=response,
        row_weights=row_weights,
        penalty_factors=_penalty_factors(penalty_factor, X, schema),
        groups=None if groups is None else _group_numbers(groups, rows),
        schema=schema,
    )
