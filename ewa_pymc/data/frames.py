"""Choose which of a data frame's columns are predictors, and encode them as a matrix."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ewa_pymc.data.checks import listed
from ewa_pymc.data.columns import Column
from ewa_pymc.runtime.types import Array

type Levels = Mapping[str, tuple[str, ...]]

# What pandas, polars, readr and Arrow call a column that has no name.
_UNNAMED = re.compile(r"\s*|Unnamed: [\d.]+|\.\.\.\d+|__index_level_\d+__")
_NUMBER_KINDS = "biuf"
_IF_CATEGORICAL = " If the values are categories, use a categorical type, or --categorical."


def _from_other_library(native: Any) -> pd.DataFrame:
    """Go through NumPy and lists, since the libraries' own `to_pandas` needs pyarrow."""
    import narwhals as nw

    frame = nw.from_native(native, eager_only=True)
    types = dict(frame.schema)
    numeric = [name for name, kind in types.items() if kind.is_float() or kind.is_integer()]
    others: dict[str, Any] = {}
    for name in types.keys() - numeric:
        kind, values = types[name], frame.get_column(name).to_list()
        if isinstance(kind, nw.Enum | nw.Categorical):
            others[name] = pd.Categorical(values, getattr(kind, "categories", None))
        else:
            others[name] = values
    block = pd.DataFrame(frame[:, numeric].to_numpy() if numeric else None, columns=numeric)
    return pd.concat([block, pd.DataFrame(others)], axis=1)[list(types)]


def as_pandas(X: Any) -> pd.DataFrame:
    """Any data frame as a pandas one with text for names."""
    frame = X if isinstance(X, pd.DataFrame) else _from_other_library(X)
    return frame.set_axis(pd.Index([str(name) for name in frame.columns], dtype=object), axis=1)


def require_unique(names: Sequence[str], what: str) -> None:
    """Refuse names that occur twice."""
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"X has more than one {what} named {listed(repeated)}. Rename them.")


def _categories(column: Column) -> tuple[tuple[str, ...], str]:
    """A text column's levels, or none if it cannot predict, and a note that says which."""
    start = f"Column {column.name!r}"
    if column.is_identifier():
        return (), f"{start} was left out: it has a different value in each row, like sample names."
    if len(found := column.levels()) > 1:
        return found, (
            f"{start} has {len(found)} categories, and was encoded as 0/1 for "
            f"{listed(found[1:])} against {found[0]!r}."
        )
    if empty := np.count_nonzero(column.codes < 0):
        raise ValueError(
            f"{start} is missing in {empty} of {len(column.codes)} rows, and varies in no other "
            "way. Give those rows a category of their own, or drop the column."
        )
    return (), f"{start} was left out: it has only one category."


def survey(frame: pd.DataFrame) -> tuple[list[str], Levels, list[str]]:
    """The columns to use, the levels of those that are categorical, and notes for the user."""
    names = list(frame.columns)
    require_unique([name for name in names if name.strip()], "column")
    used, levels, notes = [], {}, []
    for j, (name, dtype) in enumerate(zip(names, frame.dtypes, strict=True)):
        if _UNNAMED.fullmatch(name):
            notes.append(
                f"Column {name!r} was left out: it has no name, like the row index that pandas "
                "and R write."
            )
        elif dtype.kind in _NUMBER_KINDS:
            used.append(name)
        elif dtype.kind == "c":
            raise ValueError(f"Column {name!r} holds complex numbers; it must be real.")
        else:
            column = Column(name, frame.iloc[:, j])
            column.refuse_quantities()
            if column.is_numeric():
                column.numbers(_IF_CATEGORICAL)
                used.append(name)
                continue
            found, note = _categories(column)
            notes.append(note)
            if found:
                used.append(name)
                levels[name] = found
    if not used:
        raise ValueError(" ".join(["X has no column that can be a predictor.", *notes]))
    return used, levels, notes


def encode(frame: pd.DataFrame, columns: Sequence[str], levels: Levels) -> Array:
    """The named columns as floats, with categories as 0/1 columns and NaN where missing."""
    wanted, present = set(columns), set(frame.columns)
    if absent := [name for name in columns if name not in present]:
        raise ValueError(f"X lacks {len(absent)} of the fit's columns: {listed(absent)}.")
    require_unique([name for name in frame.columns if name in wanted], "column")
    frame = frame[list(columns)]
    plain = np.array([dtype.kind in _NUMBER_KINDS for dtype in frame.dtypes])
    plain &= ~frame.columns.isin(list(levels))
    block = frame.loc[:, plain].to_numpy(dtype=float, na_value=np.nan)
    if plain.all():
        return block

    ends = np.cumsum([len(levels[name]) - 1 if name in levels else 1 for name in columns])
    matrix = np.empty((len(frame), ends[-1]), order="F")
    matrix[:, ends[plain] - 1] = block
    for j in np.flatnonzero(~plain).tolist():
        column = Column(columns[j], frame.iloc[:, j])
        if found := levels.get(column.name):
            matrix[:, ends[j] - len(found) + 1 : ends[j]] = column.indicators(found)
        else:
            matrix[:, ends[j] - 1] = column.numbers()
    return matrix
