"""The user's X, y, weights, offset and groups as checked arrays whose rows belong together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.data.response import Response, read_response
from ewa_pymc.data.schema import Schema, learn_schema
from ewa_pymc.runtime.types import Array

_DROP_MISSING = (
    "Fill them in, or drop those rows: df.dropna() in Python, --drop-missing in the command."
)
_IMPUTE = " impute=True, or --impute, fills in X with each column's mean or commonest category."


@dataclass(frozen=True)
class Data:
    """A regression's inputs in the user's units, on the rows of positive weight."""

    X: Array
    response: Response
    weights: Array  # with mean 1
    offset: Array | None
    penalty_factors: Array
    groups: Array | None  # each row's group, numbered from 0
    kept: Array  # a mask over the rows that the user passed
    row_names: Array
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


def _group_labels(groups: Any, rows: int) -> Array:
    labels = checks.one_each("groups", np.asarray(groups), rows, "rows")
    if labels.dtype == object:
        import pandas as pd

        missing, labels = pd.isna(labels), labels.astype(str)
    else:
        missing = labels != labels  # NaN and NaT
    if missing.any():
        raise ValueError(f"groups is missing in {missing.sum()} of {rows} rows. {_DROP_MISSING}")
    return labels


def _factors(given: Any, length: int, of: str) -> Array:
    """Penalty factors, which may be infinite."""
    if given is None:
        return np.ones(length)
    values = checks.float_array("penalty_factor", given)
    finite = checks.weights("penalty_factor", np.where(values == np.inf, 1, values), length, of)
    return np.where(values.ravel() == np.inf, np.inf, finite)


def _factors_by_name(given: Mapping[Any, Any], schema: Schema) -> Array:
    """A categorical column's name covers all its features, and a feature's own name wins."""
    values = _factors(list(given.values()), len(given), "names")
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
        return _factors(given, len(schema.features), "columns")
    # Positions count X's own columns, before any is left out or encoded.
    names = [str(name) for name in getattr(X, "column_names", X.columns)]
    values = _factors(given, len(names), "columns")
    factors = dict(zip(names, values, strict=True))
    return np.array([factors[source] for source in schema.sources])


def read_data(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    penalty_factor: Any = None,
    groups: Any = None,
    *,
    family: str | None = None,
    offset: Any = None,
    impute: bool = False,
) -> Data:
    """Check what the user passed."""
    schema, matrix = learn_schema(X, impute)
    rows = len(matrix)
    _require_same_index(X=X, y=y, sample_weight=sample_weight, groups=groups, offset=offset)
    response = read_response(y, rows, family)
    checks.require_complete(
        [("y", response.values.reshape(rows, -1), response.names), ("X", matrix, schema.sources)],
        _DROP_MISSING + _IMPUTE * bool(np.isnan(matrix.max())),
    )
    weights = checks.weights("sample_weight", sample_weight, rows, "rows")
    if not (kept := weights > 0).any():
        raise ValueError("sample_weight is zero for every row.")
    weights = weights[kept] / weights.max()  # first, so that their sum cannot overflow
    if groups is not None:
        groups = np.unique(_group_labels(groups, rows)[kept], return_inverse=True)[1]
        if not groups.any():
            raise ValueError("groups must hold at least two groups, so that one can be held out.")
    return Data(
        X=matrix if kept.all() else matrix[kept],
        response=response._replace(values=response.values[kept]),
        weights=weights / weights.mean(),
        offset=None if offset is None else checks.vector("offset", offset, rows, "rows")[kept],
        penalty_factors=_penalty_factors(penalty_factor, X, schema),
        groups=groups,
        kept=kept,
        row_names=np.asarray(X.index if _is_pandas(X) else range(rows))[kept],
        schema=schema,
    )
