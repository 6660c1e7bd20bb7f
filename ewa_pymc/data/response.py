"""The response as numbers, and the family that its form implies."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.data.schema import is_frame
from ewa_pymc.runtime.types import Array

_EVENT_NAMES = ("event", "status")


class Response(NamedTuple):
    """`values` is NaN where missing. For survival its columns are the time and the event."""

    values: Array
    names: list[str]
    family: str
    reason: str  # for the family, in a sentence
    classes: tuple[Any, ...] = ()  # of a binomial response: the labels of 0 and of 1


def _named_parts(y: Any) -> dict[str, Any]:
    """The columns of a table, a dictionary or a structured array."""
    if isinstance(y, Mapping):
        return {str(name): part for name, part in y.items()}
    if is_frame(y):
        from ewa_pymc.data.frames import as_pandas

        return dict(as_pandas(y).items())
    return {name: y[name] for name in getattr(getattr(y, "dtype", None), "names", None) or ()}


def _is_survival(y: Any) -> bool:
    names = {name.lower() for name in _named_parts(y)}
    by_name = "time" in names and not names.isdisjoint(_EVENT_NAMES)
    return len(names) == 2 and (by_name or isinstance(y, np.ndarray))


def _time_and_event(y: Any, rows: int) -> tuple[Array, list[str]]:
    """In that order, unless names or a boolean type show the reverse."""
    if not (parts := _named_parts(y)):
        pair = isinstance(y, tuple | list) and len(y) == 2
        columns = y if pair else np.atleast_2d(checks.float_array("y", y).T)
        parts = dict(zip(("time", "event"), columns, strict=True)) if len(columns) == 2 else {}
    if len(parts) != 2:
        raise ValueError("For family='cox', y must have two columns: the time, and the event.")
    names = list(parts)
    first, second = (name.lower() for name in names)
    if first in _EVENT_NAMES or second == "time" or np.asarray(parts[names[0]]).dtype == bool:
        names.reverse()
    return np.column_stack([_numbers(parts[name], name, rows) for name in names]), names


def _as_series(y: Any, name: str) -> Any:
    import pandas as pd

    from ewa_pymc.data.frames import as_pandas

    if hasattr(type(y), "to_frame"):
        return as_pandas(y.to_frame()).iloc[:, 0].rename(name)
    return pd.Series(y if isinstance(y, pd.Categorical) else np.ravel(y), name=name)


def _is_plain(y: Any) -> bool:
    """Whether y is an array of numbers, which needs no data frame library."""
    if hasattr(type(y), "to_frame") or hasattr(y, "categories"):
        return False
    try:
        return np.asarray(y).dtype.kind not in "OUST" or np.squeeze(y).ndim > 1
    except ValueError:  # ragged, which `float_array` explains
        return True


def _numbers(y: Any, name: str, rows: int) -> Array:
    if not _is_plain(y):
        from ewa_pymc.data.frames import encode

        y = encode(_as_series(y, name).to_frame(), [name], {})
    return checks.one_each("y", checks.float_array("y", y), rows, "rows")


def _labels(y: Any, name: str) -> tuple[Array, list[Any]] | None:
    """Each row's place among y's labels, and those labels; None if y is meant as numbers."""
    if _is_plain(y):
        return None
    import pandas as pd

    from ewa_pymc.data.columns import Column

    series = _as_series(y, name)
    if series.dtype.kind in "biufcmM" or Column(name, series).is_numeric():
        return None
    if not isinstance(series.dtype, pd.CategoricalDtype):
        text = series.astype("str").str.strip()
        series = text.mask(text == "")
    codes, labels = pd.factorize(series, sort=True)  # a categorical keeps its declared order
    return np.where(codes < 0, np.nan, codes), labels.tolist()


def _binomial(values: Array, labels: list[Any], name: str, reason: str) -> Response:
    if len(labels) > 2:
        raise ValueError(
            f"{name} has {len(labels)} labels ({checks.listed(labels)}), but a binomial response "
            "has two. For several classes use ewa_pymc.EWAClassifier. If the labels are ordered "
            "amounts, turn them into numbers."
        )
    if len(labels) == 1:
        raise ValueError(
            f"{name} has only one class, {labels[0]!r}. A binomial response needs two."
        )
    return Response(values, [name], "binomial", reason, tuple(labels))


def read_response(y: Any, rows: int, family: str | None) -> Response:
    """With no `family`, two labels mean binomial, a named (time, event) Cox, and else Gaussian."""
    if y is None:
        raise ValueError("y must hold the response, but is None.")
    given = "Given." if family else ""
    if family == "cox" or (family is None and _is_survival(y)):
        return Response(*_time_and_event(y, rows), "cox", given or "y is a time and an event.")
    name = str(y.name) if getattr(y, "name", None) not in (None, "") else "y"
    if len(parts := _named_parts(y)) == 1:
        ((name, y),) = parts.items()
    elif parts or (_is_plain(y) and checks.float_array("y", y).shape == (rows, 2)):
        raise ValueError(
            f"y must be one-dimensional, but has {len(parts) or 2} columns. For a time and an "
            "event, pass family='cox'."
        )
    if family in (None, "binomial") and (found := _labels(y, name)):
        values = checks.one_each("y", found[0], rows, "rows")
        return _binomial(values, found[1], name, given or "y has two labels.")

    values = _numbers(y, name, rows)
    distinct = np.unique(values[np.isfinite(values)])
    is_boolean = np.asarray(y).dtype == bool
    if family == "binomial" or (family is None and (is_boolean or distinct.tolist() == [0, 1])):
        codes = np.where(np.isfinite(values), np.searchsorted(distinct, values), values)
        kind = bool if is_boolean else float if (distinct % 1).any() else int
        return _binomial(codes, list(map(kind, distinct)), name, given or "y is yes or no.")
    return Response(values, [name], family or "gaussian", given or "y is a number.")
