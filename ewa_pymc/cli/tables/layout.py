"""Find the header and the data among a file's rows, and check that they agree in shape."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ewa_pymc.cli.tables.cells import Cells, matches
from ewa_pymc.data.spelling import ANY_NUMBER
from ewa_pymc.runtime.types import Array

_SUMMARY = re.compile(r"((grand )?totals?|sum|summe|gesamt|mean|average):?", re.IGNORECASE)
_MOST_ABOVE = 1000  # rows among which the header is sought


class Layout(NamedTuple):
    """The columns' names, and the places of the header and of the data's rows, from 0."""

    names: list[str]
    header: int
    rows: Array


def _header(cells: Cells, filled: Array, expected: Sequence[str]) -> int:
    """Of the rows above the data, the one with the most `expected` names, then the fullest."""
    rows = np.flatnonzero(filled)
    is_data = (filled >= np.median(filled[rows])) & (cells.count(ANY_NUMBER) > 0)
    first = int(np.argmax(is_data)) if is_data.any() else int(rows[-1])
    above = rows[rows < first][:_MOST_ABOVE].tolist()
    if not (filled[above] >= filled[first]).any():
        above.append(first)  # names can be numbers, such as wavelengths
    sought = {name.casefold() for name in expected}

    def merit(row: int) -> tuple[int, int]:
        # An unnamed index leaves the header one cell short of the data.
        fullness = min(filled[row], filled[first] - 1)
        return len(sought.intersection(map(str.casefold, cells.row(row)))), fullness

    return max(above, key=merit)


def _has_row_names(cells: Cells, names: list[str], rows: Array) -> bool:
    """Whether each row starts with a name that the header has no cell for, as R writes tables.

    Unquoted numbers count only if they are whole and rise. Others may be data under a header
    that has lost a name.
    """
    if (cells.lengths[rows] != len(names) + 1).any():
        return False
    first, last = cells.block(rows, [0]), cells.block(rows, [len(names)])
    spare_separator = bool(names[-1]) and matches(last, "").all()
    if spare_separator or len(first.unique()) < len(rows):
        return False
    if cells.quoted or not matches(first, ANY_NUMBER).any():
        return True
    return bool(
        matches(first, "[0-9]+").all() and (np.diff(first.cast("float64").to_numpy()) > 0).all()
    )


def _require_even(cells: Cells, names: list[str], header: int, rows: Array) -> None:
    """A cell too many or too few would move values into the wrong column."""
    lengths = cells.lengths[rows]
    width = len(names)
    if (lengths == lengths[0]).all():  # only the header, or only the data, may end in separators
        spare = names[lengths[0] :] + cells.block(rows, range(width, lengths[0])).to_pylist()
        width = width if any(spare) else lengths[0]
    if not len(ragged := rows[lengths != width]):
        return
    advice = f"Look for a cell that is lost, or for an unquoted {cells.separator!r} inside one."
    if (lengths == len(names) + 1).all():
        advice = (
            "If the first cell is a row name, start the header with a separator. "
            f"If {cells.separator!r} is not the separator, pass --separator."
        )
    raise ValueError(
        f"The header in row {header + 1} has {len(names)} cells, but row {ragged[0] + 1} has "
        f"{cells.lengths[ragged[0]]}"
        + (f"; {len(ragged)} rows differ in all" if len(ragged) > 1 else "")
        + f". {advice}"
    )


def _refuse_summary(cells: Cells, rows: Array, line: str, expected: Sequence[str] = ()) -> None:
    """Refuse a last row of totals, unless it is `expected`. `line` is what the file calls it."""
    if len(rows) < 2:
        return
    sought = {name.casefold() for name in expected}
    for j, label in enumerate(cells.row(rows[-1])):
        if label.casefold() in sought:
            continue
        # A category of that name would occur in other rows too.
        if _SUMMARY.fullmatch(label) and label not in cells.block(rows[:-1], [j]).to_pylist():
            raise ValueError(
                f"{line} {rows[-1] + 1} is labelled {label!r}, like a summary of those before it. "
                "Remove it, or rename it if it is data."
            )


def _runs_down(cells: Cells, layout: Layout, expected: Sequence[str]) -> bool:
    """Whether the `expected` names are in the first column, rather than in the header."""
    names, _, rows = layout
    sought = {name.casefold() for name in expected}
    # A worksheet's table may start in any column.
    columns = ((name, cells.block(rows, [j])) for j, name in enumerate(names))
    corner, below = next(pair for pair in columns if pair[0] or not matches(pair[1], "").all())
    across = len(sought.intersection(map(str.casefold, names)))
    down = len(sought.intersection(map(str.casefold, [corner, *below.to_pylist()])))
    if down != across or not down:
        return down > across
    # The name is in the corner. It heads a row if numbers follow it and other names stand below.
    is_numbers = 2 * sum(bool(re.fullmatch(ANY_NUMBER, name)) for name in names) >= len(names)
    return is_numbers and len(below.unique()) == len(rows) and not matches(below, ANY_NUMBER).any()


def _locate(cells: Cells, expected: Sequence[str]) -> Layout:
    filled = cells.count("(?s).+")
    if not filled.any():
        raise ValueError("The file is empty.")
    header = _header(cells, filled, expected)
    names, rows = cells.row(header), header + 1 + np.flatnonzero(filled[header + 1 :])
    if not len(rows):
        raise ValueError(f"The file has no data below its header in row {header + 1}.")
    if _has_row_names(cells, names, rows):
        names = ["", *names]
    _require_even(cells, names, header, rows)
    return Layout(names, header, rows)


def find_layout(
    cells: Cells, expected: Sequence[str], transpose: bool
) -> tuple[Cells, Layout, list[str]]:
    """The cells with a sample in each row, their layout, and notes for the user.

    The header should hold the `expected` names; with `transpose`, the first column should.
    """
    layout, notes = _locate(cells, () if transpose else expected), []
    if any(any(cells.row(row)) for row in range(layout.header)):
        notes.append(
            f"Row {layout.header + 1} was read as the header, and the rows above it skipped."
        )
    if len(layout.names) > cells.lengths[layout.header]:
        notes.append("The header is one cell short, so each row's first cell was read as its name.")
    if transpose:
        _refuse_summary(cells, layout.rows, "Row", expected)
        cells = cells.transposed(layout.names, layout.rows)
        filled = np.flatnonzero(cells.count("(?s).+"))
        if len(filled) < 2:
            raise ValueError("The file has only one column, so --transpose leaves no sample.")
        layout = Layout(cells.row(filled[0]), int(filled[0]), filled[1:])
        notes.append("The file was transposed: each of its columns is a row.")
    if _runs_down(cells, layout, expected):
        raise ValueError(
            "The names that are needed are in the file's header, so leave out --transpose."
            if transpose
            else f"The file seems to have a row for each variable, such as {expected[0]!r}, and a "
            "column for each sample. If so, pass --transpose."
        )
    _refuse_summary(cells, layout.rows, "Column" if transpose else "Row")
    return cells, layout, notes
