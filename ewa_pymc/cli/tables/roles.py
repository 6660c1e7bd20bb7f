"""A table's columns in their roles: as the arguments of a fit, or as new rows to predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ewa_pymc.cli.tables.table import Reading, Table, read_table
from ewa_pymc.data import checks, frames
from ewa_pymc.data.schema import Schema, learn_schema
from ewa_pymc.runtime.types import Array

_DROP_MISSING = "Fill them in, or leave those rows out with --drop-missing."


@dataclass(frozen=True)
class Roles:
    """The columns that the user named. Any other is a predictor."""

    target: str
    weights: str | None = None
    groups: str | None = None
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


def _complete_rows(table: Table, parts: list[tuple[Array, Sequence[str]]], drop: bool) -> Array:
    """Which rows have no missing value in `parts`: matrices, with their columns' names."""
    complete = ~np.any([np.isnan(matrix).any(axis=1) for matrix, _ in parts], axis=0)
    if complete.all():
        return complete
    numbers = [str(row) for row in table.rows[~complete]]
    lost = ("rows " if len(numbers) > 1 else "row ") + checks.listed(numbers, str)
    if not drop or not complete.any():
        remedy = _DROP_MISSING if complete.any() else "No row is complete."
        matrices, names = zip(*parts, strict=True)
        whole = table.path.name, np.hstack(matrices), [name for part in names for name in part]
        checks.require_complete([whole], f"See {lost}. {remedy}")
    table.notes.append(
        f"{np.sum(~complete)} of {len(complete)} rows were left out for missing values: {lost}."
    )
    return complete


def _places(table: Table, roles: Roles) -> tuple[dict[str, int], list[int]]:
    """The place of each column with a role of its own, and those of the predictors."""
    named = {"y": roles.target, "sample_weight": roles.weights, "groups": roles.groups}
    single = {role: table.find([name])[0] for role, name in named.items() if name is not None}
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


def read_training(path: Path, roles: Roles, reading: Reading, drop_missing: bool) -> Training:
    """The data of a fit, from a file."""
    table = read_table(path, [roles.target], reading)
    single, predictors = _places(table, roles)
    categorical = table.find(roles.categorical)
    as_text = categorical + [place for role, place in single.items() if role == "groups"]
    unnamed = [place for place in predictors if not table.names[place]]
    frame = table.values([*single.values(), *predictors], as_text + unnamed)
    X = frame.iloc[:, len(single) :]
    for place in categorical:
        X[table.names[place]] = X[table.names[place]].astype("category")

    arguments: dict[str, Any] = {role: frame.iloc[:, k] for k, role in enumerate(single)}
    parts: list[tuple[Array, Sequence[str]]] = []
    for role, column in arguments.items():
        if role == "groups":
            values = np.where(column.isna(), np.nan, 0)[:, None]
        else:
            values = frames.encode(column.to_frame(), [column.name], {})
            arguments[role] = pd.Series(values[:, 0], column.index, name=column.name)
        parts.append((values, [column.name]))
    schema, matrix = learn_schema(X)
    keep = _complete_rows(table, [*parts, (matrix, schema.sources)], drop_missing)

    arguments = {role: values[keep] for role, values in (arguments | {"X": X}).items()}
    if roles.unpenalized:
        names = [table.names[place] for place in table.find(roles.unpenalized)]
        arguments["penalty_factor"] = dict.fromkeys(names, 0.0)
        table.notes.append(f"Not penalised: {checks.listed(names)}.")
    uses = {"y": "The response is", "sample_weight": "The weights are", "groups": "The groups are"}
    summary = [f"{uses[role]} {table.names[place]!r}." for role, place in single.items()]
    first = " ".join([f"{keep.sum()} rows of {path.name} were used.", *summary])
    return Training(arguments, [first, *table.notes, *_row_counters(matrix, schema)])


def read_new_rows(path: Path, schema: Schema, reading: Reading, drop_missing: bool) -> NewRows:
    """The rows of a file to predict, with its columns matched to the fit's by name."""
    columns, levels = schema.columns or schema.features, dict(schema.categories)
    table = read_table(path, columns, reading)
    places = table.find(columns)
    if len(set(places)) < len(places):  # one column stood in for both 'a' and 'A'
        absent = [name for name in columns if name.strip() not in table.names]
        raise ValueError(f"{path} has no column {checks.listed(absent)}, in that letter case.")
    as_text = [place for place, name in zip(places, columns, strict=True) if name in levels]
    X = table.values(places, as_text).set_axis(list(columns), axis=1)
    parts: list[tuple[Array, Sequence[str]]] = [(frames.encode(X, columns, levels), schema.sources)]
    keep = _complete_rows(table, parts, drop_missing)
    unused = sorted(set(range(len(table.names))) - set(places))
    others = table.text([place for place in unused if not table.is_blank(place)])
    return NewRows(X[keep], others[keep], table.notes)
