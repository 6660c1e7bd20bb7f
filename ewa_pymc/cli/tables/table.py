"""Open a data file as a table: columns are found by name, and rows keep their numbers."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from ewa_pymc.cli.tables.cells import Cells, matches, read_sheet, read_text, typed_cells
from ewa_pymc.cli.tables.layout import find_layout
from ewa_pymc.cli.tables.numbers import typed_frame
from ewa_pymc.data.checks import listed

_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class Reading:
    """What the user said about a file. Whatever is left open is found from the file itself."""

    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()
    encoding: str | None = None
    transpose: bool = False

    def refuse(self, kind: str, *options: str) -> None:
        """Refuse `options`, which mean nothing for this kind of file."""
        if given := [option for option in options if getattr(self, option)]:
            raise ValueError(f"--{given[0]} has no effect on {kind}.")


@dataclass(frozen=True)
class Table:
    """A file's columns. `rows` numbers its rows as a spreadsheet would; `notes` is for the user."""

    path: Path
    names: list[str]
    rows: pd.Index
    notes: list[str]
    source: Cells | pd.DataFrame
    reading: Reading
    index_names: Sequence[str] = ()  # columns that the file itself declares to be row labels

    def find(self, wanted: Sequence[str]) -> list[int]:
        """The place of each name. Letter case counts only where it tells two columns apart."""
        alike = defaultdict(list)
        for place, name in enumerate(self.names):
            alike[name.casefold()].append(place)
        found, absent = [], []
        for name in map(str.strip, wanted):
            places = alike.get(name.casefold(), [])
            places = [place for place in places if self.names[place] == name] or places
            if len(places) > 1:
                which = [f"{self.names[place]!r} (column {place + 1})" for place in places]
                raise ValueError(
                    f"{self.path} has more than one column named {name!r}: {listed(which, str)}. "
                    "Rename them."
                )
            found += places
            absent += [] if places else [name]
        if absent:
            raise ValueError(f"{self.path} has no column {listed(absent)}. {self._hint(absent[0])}")
        return found

    def _hint(self, absent: str) -> str:
        if len(self.names) == 1 and absent.casefold() in self.names[0].casefold():
            return "It was read as one column. If it has more, pass --separator."
        if isinstance(self.source, pd.DataFrame):
            labels = self.text(self.find(self.index_names) or [0]).iloc[:, 0]
            if labels.astype("str").eq(absent).any():
                return "It has a row of that name. If each row is a variable, pass --transpose."
        close = get_close_matches(absent, self.names, n=1, cutoff=0.75)
        return f"It has {listed(self.names)}." + (f" Did you mean {close[0]!r}?" if close else "")

    def text(self, places: Sequence[int]) -> pd.DataFrame:
        """These columns as the file has them."""
        if isinstance(self.source, pd.DataFrame):
            return self.source.iloc[:, list(places)]
        cells = self.source.block(self.rows.to_numpy() - 1, places).to_numpy(zero_copy_only=False)
        names = [self.names[place] for place in places]
        return pd.DataFrame(cells.reshape(-1, len(self.rows)).T, self.rows, names, dtype=object)

    def values(self, places: Sequence[int], as_text: Collection[int] = ()) -> pd.DataFrame:
        """These columns with their numbers read, except in those to keep `as_text`."""
        if isinstance(self.source, pd.DataFrame):
            return self.text(places)
        frame, notes = typed_frame(
            self.source.block(self.rows.to_numpy() - 1, places),
            [self.names[place] for place in places],
            self.rows,
            as_text={self.names[place] for place in as_text},
            missing=self.reading.missing,
            decimal=self.reading.decimal,
            commas_separate=self.source.separator in (",", None),
        )
        self.notes.extend(notes)
        return frame

    def is_blank(self, place: int) -> bool:
        """Whether a column has neither name nor values, as after a separator at each line's end."""
        if self.names[place] or isinstance(self.source, pd.DataFrame):
            return False
        return bool(matches(self.source.block(self.rows.to_numpy() - 1, [place]), "").all())


def _read_parquet(path: Path, reading: Reading) -> Table:
    import pyarrow as pa
    from pyarrow.parquet import read_schema

    try:
        metadata = read_schema(path).pandas_metadata or {}
        frame = pd.read_parquet(path, to_pandas_kwargs={"ignore_metadata": True})
    except pa.ArrowInvalid as error:
        raise ValueError(f"{path} cannot be read as Parquet: {error}") from error
    # Parquet keeps categories of text. Those of numbers or dates are only declared in the metadata.
    for column in metadata.get("columns", []):
        name = column.get("field_name")
        if column["pandas_type"] == "categorical" and name in frame:
            frame[name] = frame[name].convert_dtypes().astype("category")
    names, rows = [name.strip() for name in frame.columns], pd.RangeIndex(1, len(frame) + 1)
    index = [name for name in metadata.get("index_columns", []) if name in names]
    frame = frame.set_axis(names, axis=1).set_axis(rows)
    return Table(path, names, rows, [], frame, reading, index)


def _parquet_cells(table: Table) -> Cells:
    """The table as a worksheet would show it, with its index first."""
    places = sorted(range(len(table.names)), key=lambda j: table.names[j] not in table.index_names)
    frame = table.text(places).astype(object)
    return typed_cells([list(frame.columns), *frame.where(frame.notna(), "").to_numpy().tolist()])


def read_table(path: Path, expected: Sequence[str], reading: Reading) -> Table:
    """Read a file by its suffix. The `expected` names tell the header from a title above it."""
    if not path.exists() or path.is_dir():
        raise FileNotFoundError(f"There is no file {path}.")
    expected = [name.strip() for name in expected]
    if path.suffix.lower() in _PARQUET:
        reading.refuse("a Parquet file", "separator", "decimal", "sheet", "missing", "encoding")
        table = _read_parquet(path, reading)
        if not reading.transpose:
            return table
        cells, notes = _parquet_cells(table), table.notes
    elif path.suffix.lower() in _WORKBOOKS:
        reading.refuse("a workbook", "separator", "decimal", "encoding")
        cells, notes = read_sheet(path, reading.sheet, expected)
    else:
        reading.refuse("a text file", "sheet")
        cells, notes = read_text(path, reading.separator, reading.encoding, expected)
    cells, (names, _, rows), more = find_layout(cells, expected, reading.transpose)
    return Table(path, names, pd.Index(rows + 1), notes + more, cells, reading)
