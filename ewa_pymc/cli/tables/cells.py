"""Read a text file or a worksheet as rows of text cells, not yet interpreted."""

import csv
import gzip
import io
import logging
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched, pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ewa_pymc.data.checks import listed
from ewa_pymc.runtime.types import Array

_SEPARATORS = [",", ";", "\t", "|"]
_SAMPLE = 100_000  # characters from which the separator is found
_BATCH = 100_000  # cells that exist as Python strings at one time

# Its remark on an empty or binary file would stand beside our own error.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def matches(text: pa.Array, pattern: str) -> Array:
    """Which cells are matched whole."""
    return pc.match_substring_regex(text, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Cells:
    """Rows of any length, end to end in one array, so that wide costs no more than tall."""

    text: pa.Array  # ends in an empty cell, which stands for any beyond the end of a row
    lengths: Array
    separator: str | None = None  # None for a worksheet
    quoted: bool = False  # whether the data's rows start with a quote

    @classmethod
    def of(cls, rows: Iterable[Sequence[str]]) -> Self:
        """These rows, without the spaces around their cells."""
        lengths: list[int] = []

        def cells() -> Iterator[str]:
            for row in rows:
                lengths.append(len(row))
                yield from row
            yield ""

        batches = [
            pa.array(batch, pa.large_string()) for batch in batched(cells(), _BATCH, strict=False)
        ]
        return cls(pc.utf8_trim_whitespace(pa.concat_arrays(batches)), np.array(lengths, dtype=int))

    @cached_property
    def starts(self) -> Array:
        """The place in `text` of each row's first cell."""
        return np.cumsum(self.lengths) - self.lengths

    def count(self, pattern: str) -> Array:
        """How many cells of each row match."""
        found = np.flatnonzero(matches(self.text, pattern))
        return np.diff(np.searchsorted(found, [self.starts, self.starts + self.lengths]), axis=0)[0]

    def row(self, row: int) -> list[str]:
        """One row's cells."""
        return self.text.slice(self.starts[row], self.lengths[row]).to_pylist()

    def block(self, rows: Array, columns: Sequence[int]) -> pa.Array:
        """The cells where `rows` and `columns` cross, one column after another."""
        offsets = np.array(columns, dtype=int)[:, None]
        places = np.where(
            offsets < self.lengths[rows], self.starts[rows] + offsets, len(self.text) - 1
        )
        return self.text.take(places.ravel())

    def transposed(self, names: Sequence[str], rows: Array) -> Self:
        """The table of these `names` and `rows`, with a row for each of its columns."""
        width, height = len(names), len(rows)
        body = self.block(rows, range(width))
        text = pa.concat_arrays([body, pa.array([*names, ""], body.type)])
        by_column = np.arange(len(body)).reshape(width, height)
        places = np.column_stack([len(body) + np.arange(width), by_column])
        text = text.take(np.append(places, len(text) - 1))
        return replace(self, text=text, lengths=np.full(width, height + 1), quoted=False)


def _bytes(path: Path) -> bytes:
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    try:
        return gzip.decompress(path.read_bytes())
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}.") from error


def _decoded(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """The file's text, and a note if its encoding was assumed."""
    from bs4.dammit import UnicodeDammit

    if encoding:
        try:
            return _bytes(path).decode(encoding).removeprefix("\ufeff"), []
        except UnicodeError as error:
            raise ValueError(f"{path} is not in the --encoding {encoding}: {error}.") from error
    # Statistical detectors take a few accents among many digits for Chinese, so name the choices.
    decoded = UnicodeDammit(_bytes(path), user_encodings=["utf-8", "windows-1252"])
    text, found = decoded.unicode_markup or "", str(decoded.original_encoding)
    note = f"The file is not UTF-8, and was read as {found}. If names look wrong, pass --encoding."
    return text, [note] if text and not found.startswith("utf") else []


def _between_marks(starts: Sequence[str]) -> range:
    """The rows between lines that start with "!", as expression archives write them; else all."""
    filled = [k for k, start in enumerate(starts) if start.strip()]
    marked = [k for k in filled if starts[k].startswith(("!", '"!'))]
    if marked and marked[-1] == filled[-1]:
        for above, below in reversed(list(pairwise(marked))):
            if any(start.strip() for start in starts[above + 1 : below]):
                is_preamble = all(starts[k].lstrip('"')[0] in "!^#" for k in filled if k < above)
                return range(above + 1, below) if is_preamble else range(len(starts))
    return range(len(starts))


def _separator(path: Path, lines: Sequence[str], expected: Sequence[str]) -> str:
    from clevercsv import Detector

    dialect = Detector().detect("".join(lines)[:_SAMPLE], delimiters=_SEPARATORS)
    found = dialect.delimiter if dialect else None
    # Spaces also occur inside cells, so they count only if nothing else divides the last row.
    filled = [line.strip() for line in lines if line.strip()]
    is_divided = found and found in re.sub('"[^"]*"', "", filled[-1])
    one_column = len(expected) == 1 and expected[0].casefold() in map(str.casefold, filled)
    if not (is_divided or one_column) and 2 * sum(" " in line for line in filled) > len(filled):
        return " "
    if dialect is None:
        raise ValueError(f"The separator in {path} is unclear. Name it with --separator.")
    return found or ","


def read_text(
    path: Path, separator: str | None, encoding: str | None, expected: Sequence[str]
) -> tuple[Cells, list[str]]:
    """The cells of a delimited file that should hold the `expected` names, and notes."""
    text, notes = _decoded(path, encoding)
    if "\0" in text:
        raise ValueError(
            f"{path} is not text, or needs --encoding. CSV, TSV, .gz, .parquet and .xlsx files "
            "are read."
        )
    lines = io.StringIO(text, newline="").readlines()
    if len(inside := _between_marks(lines)) < len(lines):
        notes.append("The lines around the table, which start with '!', were skipped.")
        lines = ["\n"] * inside.start + lines[inside.start : inside.stop]
    separator = separator or _separator(path, lines, expected)
    if separator == " ":  # aligned columns may be padded at either end
        lines = [line.strip() + "\n" for line in lines]
    quoted = next((line for line in reversed(lines) if line.strip()), "").startswith('"')
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return replace(Cells.of(reader), separator=separator, quoted=quoted), notes
    except csv.Error as error:
        raise ValueError(
            f"{path} has a misplaced or unclosed quote, at or before line {reader.line_num}: "
            f"{error}. If {separator!r} is not the separator, pass --separator."
        ) from error


def _as_text(value: Any) -> str:
    # A worksheet stores the name 900 as 900.0.
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def typed_cells(rows: Sequence[Sequence[Any]]) -> Cells:
    """Rows of numbers, dates and text as the cells that a text file would have."""
    inside = _between_marks([_as_text(row[0]) or " ".join(map(_as_text, row)) for row in rows])
    return Cells.of(
        [_as_text(value) for value in row] if k in inside else [] for k, row in enumerate(rows)
    )


def read_sheet(path: Path, sheet: str | None, expected: Sequence[str]) -> tuple[Cells, list[str]]:
    """The cells of the named worksheet, or of the only one with an `expected` name, and notes."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            names, sheets = book.sheet_names, {}
            if sheet is not None and sheet not in names:
                raise ValueError(f"{path} has no sheet {sheet!r}. It has {listed(names)}.")
            for name in [sheet] if sheet else names:
                worksheet = book.get_sheet_by_name(name, load_merged_cells=False)
                sheets[name] = typed_cells(worksheet.to_python(skip_empty_area=False))
    except CalamineError as error:
        raise ValueError(f"{path} cannot be read as a workbook: {error}.") from error
    sought = pc.utf8_lower(pa.array(expected, pa.large_string()))
    likely = [
        name
        for name, cells in sheets.items()
        if pc.is_in(pc.utf8_lower(cells.text), sought).true_count
    ] or list(sheets)
    if len(likely) > 1:
        raise ValueError(f"{path} has the sheets {listed(likely)}. Choose one with --sheet.")
    return sheets[likely[0]], [f"The sheet {likely[0]!r} was read."] if len(names) > 1 else []
