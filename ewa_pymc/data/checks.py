"""Checks of arguments, with errors that name the argument and the cause."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from ewa_pymc.runtime.types import Array

_MOST_LISTED = 8


def listed(names: Sequence[str], show: Callable[[str], str] = repr) -> str:
    """The first few names, for a message."""
    more = len(names) - _MOST_LISTED
    return ", ".join(map(show, names[:_MOST_LISTED])) + (f" and {more} more" if more > 0 else "")


def float_array(name: str, values: Any) -> Array:
    """`values` as a float array, with NaN for a masked entry."""
    try:
        array = np.ma.asarray(values, order="K")
        if array.dtype.kind not in "cmM":
            return np.asarray(np.ma.filled(array.astype(float, copy=False), np.nan))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from error
    kind = "complex numbers" if array.dtype.kind == "c" else "dates or times"
    raise ValueError(f"{name} holds {kind}; it must hold real numbers.")


def finite_array(name: str, values: Any) -> Array:
    """`values` as a float array, with no NaN, infinity or masked entry."""
    array = float_array(name, values)
    bad = ~np.isfinite(array)
    if bad.any():
        first = tuple(int(i) for i in np.argwhere(bad)[0])
        kind = "NaN" if np.isnan(array[first]) else "infinity"
        raise ValueError(
            f"{name} contains {kind} at position {list(first)} "
            f"({bad.sum()} missing or infinite in all)."
        )
    return array


def require_complete(tables: Sequence[tuple[str, Array, Sequence[str]]], remedy: str) -> None:
    """Refuse NaN and infinity in `tables`: (argument, matrix, column names) over the same rows."""
    tables = [table for table in tables if not np.isfinite(table[1]).all()]
    for is_bad, kind, advice in (
        (np.isnan, "missing values (NaN, or empty cells)", remedy),
        (np.isinf, "infinity", "Correct them, or drop those rows."),
    ):
        places, by_row = [], []
        for argument, matrix, names in tables:
            if (bad := is_bad(matrix)).any():
                counts = bad.sum(axis=0)
                found = {
                    f"{names[j]!r} ({counts[j]})": None for j in np.flatnonzero(counts).tolist()
                }
                places.append(f"{argument} contains {kind} in {listed(list(found), str)}")
                by_row.append(bad.any(axis=1))
        if places:
            rows = np.any(by_row, axis=0)
            raise ValueError(
                f"{'; '.join(places)}. That affects {rows.sum()} of {len(rows)} rows. {advice}"
            )


def one_each(name: str, array: Array, length: int, of: str) -> Array:
    """A vector with one entry for each of X's rows or columns. A column counts as one."""
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but has shape {array.shape}.")
    if len(array) != length:
        raise ValueError(f"{name} has {len(array)} values, but X has {length} {of}.")
    return array


def vector(name: str, values: Any, length: int, of: str) -> Array:
    """`one_each`, of finite numbers."""
    return one_each(name, finite_array(name, values), length, of)


def weights(name: str, values: Any, length: int, of: str) -> Array:
    """A non-negative `vector`; all ones for None."""
    if values is None:
        return np.ones(length)
    array = vector(name, values, length, of)
    if (array < 0).any():
        raise ValueError(f"{name} must not be negative, but has {array.min():g}.")
    return array


def positive(name: str, value: Any, *, or_zero: bool = False) -> float:
    """A finite number above zero, or at it if allowed."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}.")
    number = float(value)
    if number < 0 or (number == 0 and not or_zero):
        bound = "zero or positive" if or_zero else "positive"
        raise ValueError(f"{name} must be {bound}, not {number:g}.")
    return number


def probability(name: str, value: Any) -> float:
    """A number strictly between 0 and 1."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}.")
    return float(value)


def count(name: str, value: Any, least: int) -> int:
    """A whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def one_of(name: str, value: Any, choices: tuple[str, ...]) -> str:
    """One of a few words."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value
