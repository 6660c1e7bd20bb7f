"""Where the table lies among a file's rows, and whether those rows agree in shape."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ewa_pymc.cli.tables.cells import Cells
from ewa_pymc.cli.tables.numbers import ANY_NUMBER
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
            "If the first cell is a row name, as R writes, start the header with a separator. "
            f"If {cells.separator!r} is not the separator, pass --separator."
        )
    raise ValueError(
        f"The header in row {header + 1} has {len(names)} cells, but row {ragged[0] + 1} has "
        f"{cells.lengths[ragged[0]]}"
        + (f"; {len(ragged)} rows differ in all" if len(ragged) > 1 else "")
        + f". {advice}"
    )


def _refuse_summary(cells: Cells, rows: Array) -> None:
    for j, label in enumerate(cells.row(rows[-1])):
        # A category of that name would occur in other rows too.
        if _SUMMARY.fullmatch(label) and label not in cells.block(rows[:-1], [j]).to_pylist():
            raise ValueError(
                f"Row {rows[-1] + 1} is labelled {label!r}, like a summary of the rows above it. "
                "Remove it, or rename it if it is an observation."
            )


def find_layout(cells: Cells, expected: Sequence[str]) -> Layout:
    """Find the header, which should hold the `expected` names, and check the rows below it."""
    filled = cells.count("(?s).+")
    if not filled.any():
        raise ValueError("The file is empty.")
    header = _header(cells, filled, expected)
    names, rows = cells.row(header), header + 1 + np.flatnonzero(filled[header + 1 :])
    if not len(rows):
        raise ValueError(f"The file has no data below its header in row {header + 1}.")
    _require_even(cells, names, header, rows)
    if len(rows) > 1:
        _refuse_summary(cells, rows)
    return Layout(names, header, rows)
