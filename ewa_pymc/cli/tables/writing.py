"""Write the command's tables as CSV that a spreadsheet opens safely."""

import re
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from ewa_pymc.data.spelling import ANY_NUMBER

_FORMULA = re.compile(rf"(?!{ANY_NUMBER}\Z)(\s*[-+=@]|[\t\r])")


def _inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def as_csv(table: pd.DataFrame) -> str:
    """The table without its index, with every digit, and with text that stays text."""
    table = table.rename(columns=_inert)
    for j, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(j, table.iloc[:, j].map(_inert))
    return table.to_csv(index=False, lineterminator="\n")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write the table to a file, in UTF-8."""
    text = as_csv(table)
    # Without a byte-order mark, Excel garbles any name that is not ASCII.
    path.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig", newline="")


def print_csv(table: pd.DataFrame) -> None:
    """Write the table to standard output: in UTF-8, unless that is a terminal."""
    if hasattr(sys.stdout, "reconfigure") and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")
    sys.stdout.write(as_csv(table))


def beside_input(predictions: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Each row's number, the input's `others` that identify it, and its predictions."""
    ours = {"row", *predictions}
    others = others.rename(columns=lambda name: f"input_{name}" if name in ours else name)
    others = others.rename(columns={"": "input_index"})
    return pd.concat([predictions.index.to_series(name="row"), others, predictions], axis=1)
