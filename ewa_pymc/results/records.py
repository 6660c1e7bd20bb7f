"""A result's fields as arrays and JSON, and back. Nested fields get dotted names."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin

import numpy as np

from ewa_pymc.results.deferred import Deferred


def _walk(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Deferred):
        yield from _walk(value.value, name)
    elif is_dataclass(value):
        for field in fields(value):
            yield from _walk(getattr(value, field.name), f"{name}.{field.name}".lstrip("."))
    else:
        yield name, value


def flatten(record: Any) -> dict[str, Any]:
    """Every value that a dataclass holds, by name, with the deferred ones computed."""
    return dict(_walk(record, ""))


def to_plain(value: Any) -> Any:
    """What `json` needs for the types that it does not know."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} cannot be saved.")


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def rebuild(annotation: Any, values: Mapping[str, Any], name: str = "") -> Any:
    """The inverse of `flatten`. A field that `values` lacks takes its default."""
    if get_origin(annotation) is Deferred:
        return Deferred(None, rebuild(get_args(annotation)[0], values, name))
    if name in values:
        return _tuples(values[name])
    record = get_args(annotation)[0] if isinstance(annotation, UnionType) else annotation
    found = {}
    for field in fields(record):
        path = f"{name}.{field.name}".lstrip(".")
        if path in values or any(key.startswith(f"{path}.") for key in values):
            found[field.name] = rebuild(field.type, values, path)
    return record(**found)
