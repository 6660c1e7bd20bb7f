"""A text file or a worksheet as rows of text, before anything is made of them."""

import csv
import gzip
import io
import logging
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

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


class Cells:
    """Rows of any length, end to end in one array, so that wide costs no more than tall."""

    def __init__(self, rows: Iterable[Sequence[str]], separator: str | None = None) -> None:
        lengths: list[int] = []

        def cells() -> Iterator[str]:
            for row in rows:
                lengths.append(len(row))
                yield from row
            yield ""  # stands for every cell beyond the end of a row

        batches = [pa.array(batch, pa.large_string()) for batch in batched(cells(), _BATCH)]
        self.text = pc.utf8_trim_whitespace(pa.concat_arrays(batches))
        self.lengths = np.array(lengths, dtype=int)
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.separator = separator  # None for a worksheet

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


def _bytes(path: Path) -> bytes:
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    try:
        return gzip.decompress(path.read_bytes())
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}.") from error


def read_text(path: Path, separator: str | None) -> tuple[Cells, list[str]]:
    """The cells of a delimited file, and notes for the user."""
    from bs4.dammit import UnicodeDammit
    from clevercsv import Detector

    # Statistical detectors take a few accents among many digits for Chinese, so name the choices.
    decoded = UnicodeDammit(_bytes(path), user_encodings=["utf-8", "windows-1252"])
    text, notes = decoded.unicode_markup or "", []
    if "\0" in text:
        raise ValueError(f"{path} is not text. CSV, TSV, .gz, .parquet and .xlsx files are read.")
    if text and not str(decoded.original_encoding).startswith("utf"):
        notes.append(
            f"The file is not UTF-8, and was read as {decoded.original_encoding}. If names look "
            "wrong, save it as UTF-8."
        )
    if separator is None:
        dialect = Detector().detect(text[:_SAMPLE], delimiters=_SEPARATORS)
        if dialect is None:
            raise ValueError(f"The separator in {path} is unclear. Name it with --separator.")
        separator = dialect.delimiter or ","  # there is none in a file of one column
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return Cells(reader, separator), notes
    except csv.Error as error:
        raise ValueError(
            f"{path} has a misplaced or unclosed quote, at or before line {reader.line_num}: "
            f"{error}."
        ) from error


def _as_text(value: Any) -> str:
    # A worksheet stores the name 900 as 900.0.
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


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
                rows = worksheet.to_python(skip_empty_area=False)
                sheets[name] = Cells([_as_text(value) for value in row] for row in rows)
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
