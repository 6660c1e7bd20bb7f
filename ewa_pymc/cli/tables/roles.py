"""Give a table's columns their roles: as the arguments of a fit, or as new rows to predict."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ewa_pymc.cli.tables.sample_names import sample_names
from ewa_pymc.cli.tables.table import Reading, Table, read_table
from ewa_pymc.data import checks, frames
from ewa_pymc.data.columns import Column
from ewa_pymc.data.imputation import imputation_notes
from ewa_pymc.data.schema import Schema, learn_schema
from ewa_pymc.runtime.types import Array

_IMPUTE = "--impute fills in a predictor with its mean or commonest category."
_REFIT = "A fit that was made with --impute fills them in."
# The roles that one column can have, by `fit`'s name for each, and how the notes announce them.
_USES = {
    "y": "The response is",
    "event": "The event is",
    "offset": "The offset is",
    "sample_weight": "The weights are",
    "groups": "The groups are",
}

type Part = tuple[Array, Sequence[str]]  # a matrix, and the name of each of its columns


@dataclass(frozen=True)
class Roles:
    """The columns that the user named. Any other is a predictor."""

    target: str
    weights: str | None = None
    groups: str | None = None
    event: str | None = None
    offset: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    unpenalized: Sequence[str] = ()


class Training(NamedTuple):
    """The data arguments of `fit` and `path`, and notes on how the file became them."""

    arguments: dict[str, Any]
    notes: list[str]


class NewRows(NamedTuple):
    """The columns that a fit needs, the file's other columns as it has them, and notes."""

    X: pd.DataFrame
    others: pd.DataFrame
    notes: list[str]
    offset: Array | None


@contextmanager
def _opened(path: Path, expected: Sequence[str], reading: Reading) -> Iterator[Table]:
    """The table. Errors about a transposed one say how to find the place in the file."""
    table = read_table(path, expected, reading)
    try:
        yield table
    except ValueError as error:
        if not reading.transpose:
            raise
        raise ValueError(f"{error} (With --transpose, row k is the file's column k.)") from error


def _complete_rows(table: Table, parts: list[Part], drop: bool, imputing: str) -> Array:
    """Which rows have no missing value in `parts`. `imputing` is advice to add to the error."""
    complete = np.ones(len(table.rows), dtype=bool)
    for matrix, _ in parts:
        complete &= ~np.isnan(matrix).any(axis=1)
    if complete.all():
        return complete
    numbers = [str(row) for row in table.rows[~complete]]
    lost = ("rows " if len(numbers) > 1 else "row ") + checks.listed(numbers, str)
    if not drop or not complete.any():
        dropping = "Fill them in, or leave those rows out with --drop-missing."
        remedy = f"{dropping if complete.any() else 'No row is complete.'} {imputing}".strip()
        matrices, names = zip(*parts, strict=True)
        whole = table.path.name, np.hstack(matrices), [name for part in names for name in part]
        checks.require_complete([whole], f"See {lost}. {remedy}")
    table.notes.append(
        f"{np.sum(~complete)} of {len(complete)} rows were left out for missing values: {lost}."
    )
    return complete


def _places(table: Table, roles: Roles) -> tuple[dict[str, int], list[int]]:
    """The place of each column with a role of its own, and those of the predictors."""
    given = roles.target, roles.event, roles.offset, roles.weights, roles.groups
    named = zip(_USES, given, strict=True)
    single = {role: table.find([name])[0] for role, name in named if name is not None}
    dropped = set(table.find(roles.drop))
    taken = [*single.values(), *dropped, *set(table.find([*roles.categorical, *roles.unpenalized]))]
    if twice := [table.names[place] for place in set(taken) if taken.count(place) > 1]:
        raise ValueError(f"Column {checks.listed(twice)} was given two roles that conflict.")
    labels = set(table.find(table.index_names)) - set(taken)
    for place in sorted(labels):
        table.notes.append(f"Column {table.names[place]!r} was left out: it is the file's index.")
    if dropped:
        names = [table.names[place] for place in sorted(dropped)]
        table.notes.append(f"Left out as asked: {checks.listed(names)}.")
    rest = sorted(set(range(len(table.names))) - {*single.values(), *dropped, *labels})
    table.find([table.names[place] for place in rest if table.names[place]])  # no name twice
    if not (predictors := [place for place in rest if not table.is_blank(place)]):
        raise ValueError(f"{table.path} has no column left to predict {roles.target!r} from.")
    return single, predictors


def _row_counters(matrix: Array, schema: Schema) -> list[str]:
    """Notes on columns that may be sample numbers, but may as well be a trend."""
    counting = (np.diff(matrix, axis=0) == 1).all(axis=0) & (len(matrix) > 2)
    return [
        f"Column {schema.features[j]!r} counts the rows, and was used as a predictor. If it only "
        "numbers the samples, leave it out with --drop."
        for j in np.flatnonzero(counting)
    ]


def read_training(
    path: Path, roles: Roles, reading: Reading, drop_missing: bool, impute: bool = False
) -> Training:
    """The data of a fit, from a file. With `impute`, X keeps its gaps for the fit to fill in."""
    with _opened(path, [roles.target], reading) as table:
        return _training(table, roles, drop_missing, impute)


def _numbers(column: pd.Series) -> Array:
    """As a matrix of one column."""
    return frames.encode(column.to_frame(), [column.name], {})


def _is_labels(column: pd.Series) -> bool:
    return column.dtype.kind == "O" and not Column(column.name, column).is_numeric()


def _label_gaps(column: pd.Series) -> Array:
    """As a matrix of one column, which is NaN where a label is missing."""
    return np.where(Column(column.name, column).codes < 0, np.nan, 0)[:, None]


def _training(table: Table, roles: Roles, drop_missing: bool, impute: bool) -> Training:
    single, predictors = _places(table, roles)
    categorical = table.find(roles.categorical)
    as_text = categorical + [place for role, place in single.items() if role == "groups"]
    unnamed = [place for place in predictors if not table.names[place]]
    frame = table.values([*single.values(), *predictors], as_text + unnamed)
    X = frame.iloc[:, len(single) :]
    for place in categorical:
        X[table.names[place]] = X[table.names[place]].astype("category")

    arguments: dict[str, Any] = {role: frame.iloc[:, k] for k, role in enumerate(single)}
    parts: list[Part] = []
    for role, column in arguments.items():
        if role == "groups":
            values = _label_gaps(column)
        elif role == "y" and roles.event is None and _is_labels(column):
            if column.isin(["NA"]).any():
                raise ValueError(
                    f"The response {column.name!r} holds 'NA' among its labels. If that means a "
                    "missing value, pass --missing NA. Otherwise rename it."
                )
            values = _label_gaps(column)
        else:
            values = _numbers(column)
            arguments[role] = pd.Series(values[:, 0], column.index, name=column.name)
        parts.append((values, [column.name]))
    schema, matrix = learn_schema(X)
    if not impute:
        parts.append((matrix, schema.sources))
    advice = _IMPUTE if np.isnan(matrix).any() else ""
    keep = _complete_rows(
        table, parts, drop_missing, "Only predictors are imputed." if impute else advice
    )

    rows = sample_names(table, {*schema.columns, *(table.names[j] for j in single.values())})
    arguments = {role: each.set_axis(rows)[keep] for role, each in (arguments | {"X": X}).items()}
    if roles.event is not None:
        arguments["y"] = pd.DataFrame({"time": arguments["y"], "event": arguments.pop("event")})
    if roles.unpenalized:
        names = [table.names[place] for place in table.find(roles.unpenalized)]
        arguments["penalty_factor"] = dict.fromkeys(names, 0.0)
        table.notes.append(f"Not penalised: {checks.listed(names)}.")
    summary = [f"{_USES[role]} {table.names[place]!r}." for role, place in single.items()]
    first = " ".join([f"{keep.sum()} rows of {table.path.name} were used.", *summary])
    return Training(arguments, [first, *table.notes, *_row_counters(matrix, schema)])


def read_new_rows(
    path: Path, schema: Schema, reading: Reading, drop_missing: bool, offset: str | None = None
) -> NewRows:
    """The rows of a file to predict, with its columns matched to the fit's by name."""
    with _opened(path, schema.columns or schema.features, reading) as table:
        return _new_rows(table, schema, drop_missing, offset)


def _new_rows(table: Table, schema: Schema, drop_missing: bool, offset: str | None) -> NewRows:
    columns, levels = schema.columns or schema.features, dict(schema.categories)
    places = table.find(columns)
    if len(set(places)) < len(places):  # one column stood in for both 'a' and 'A'
        absent = [name for name in columns if name.strip() not in table.names]
        raise ValueError(
            f"{table.path} has no column {checks.listed(absent)}, in that letter case."
        )
    as_text = [place for place, name in zip(places, columns, strict=True) if name in levels]
    X = table.values(places, as_text).set_axis(list(columns), axis=1)
    matrix = frames.encode(X, columns, levels)
    offsets = None if offset is None else _numbers(table.values(table.find([offset])).iloc[:, 0])
    parts: list[Part] = [] if offsets is None else [(offsets, [str(offset)])]
    if schema.fills and not drop_missing:
        table.notes.extend(imputation_notes(matrix, schema.sources))
    else:
        parts.append((matrix, schema.sources))
    advice = _REFIT if np.isnan(matrix).any() and not schema.fills else ""
    keep = _complete_rows(table, parts, drop_missing, advice)
    unused = sorted(set(range(len(table.names))) - set(places))
    others = table.text([place for place in unused if not table.is_blank(place)])
    return NewRows(
        X[keep], others[keep], table.notes, None if offsets is None else offsets[keep, 0]
    )
