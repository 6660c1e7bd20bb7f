"""Checks of arguments, with errors that name the argument and the cause."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from ewa_pymc.runtime.jit import Array


def finite_array(name: str, values: Any) -> Array:
    """`values` as a float array, with no NaN, infinity or masked entry."""
    if np.iscomplexobj(values):
        raise ValueError(f"{name} holds complex numbers; it must be real.")
    try:
        array = np.asarray(np.ma.filled(np.ma.asarray(values, dtype=float), np.nan))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from error
    bad = ~np.isfinite(array)
    if bad.any():
        first = tuple(int(i) for i in np.argwhere(bad)[0])
        kind = "NaN" if np.isnan(array[first]) else "infinity"
        raise ValueError(
            f"{name} contains {kind} at position {list(first)} "
            f"({bad.sum()} missing or infinite in all)."
        )
    return array


def vector(name: str, values: Any, length: int, of: str) -> Array:
    """A finite vector with one entry for each of X's rows or columns. A column counts as one."""
    array = finite_array(name, values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but has shape {array.shape}.")
    if len(array) != length:
        raise ValueError(f"{name} has {len(array)} values, but X has {length} {of}.")
    return array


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
