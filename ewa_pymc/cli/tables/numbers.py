"""Turn a file's cells into numbers, given its decimal mark and its words for a missing value."""

from collections.abc import Callable, Collection, Sequence
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ewa_pymc.cli.tables.cells import matches
from ewa_pymc.data.checks import listed
from ewa_pymc.data.spelling import (
    ANY_NUMBER,
    EXPONENT,
    PADDED_CODE,
    SIGN,
    THOUSANDS_SPACES,
    grouped_number,
    plain_number,
)
from ewa_pymc.runtime.types import Array

_OTHER = {".": ",", ",": "."}
_EITHER_WAY = SIGN + "[1-9][0-9]{0,2}[.,][0-9]{3}"  # 1.234 is a thousand times more in Germany
_NOT_A_NUMBER = ["NA", "NaN", "nan"]  # as R, MATLAB and NumPy write a missing number


def _decimal_mark(
    text: pa.Array, numbers: Array, commas_separate: bool, holds: Callable[[Array], str]
) -> str:
    """The mark that the file's own numbers prove."""
    doubtful = numbers & matches(text, _EITHER_WAY)
    clear, whole = numbers & ~doubtful, matches(text, SIGN + "[0-9]+" + EXPONENT)
    votes = {
        mark: int(np.sum(clear & ~whole & matches(text, plain_number(mark)))) for mark in _OTHER
    }
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if commas_separate:  # then a point is a decimal mark, in whatever country
        doubtful &= matches(text, ".*,.*")
    if doubtful.any():
        raise ValueError(
            f"{holds(doubtful)}, where the mark may set off decimals or thousands. "
            "Name the decimal mark: --decimal . or --decimal ,"
        )
    return "."


def _with_points(text: pa.Array, mark: str, grouped: Array) -> pa.Array:
    """Numbers as Python writes them."""
    if grouped.any():
        text = pc.replace_substring_regex(text, f"[{_OTHER[mark]}{THOUSANDS_SPACES}]", "")
    return pc.replace_substring(pc.replace_substring(text, mark, "."), "−", "-")


def typed_frame(
    text: pa.Array,
    names: Sequence[str],
    index: pd.Index,
    *,
    as_text: Collection[str],
    missing: Sequence[str],
    decimal: str | None,
    commas_separate: bool,
) -> tuple[pd.DataFrame, list[str]]:
    """Cells, column after column, as a frame, with notes for the user.

    Columns of nothing but numbers become floats. The rest stay text, for `read_data` to judge.
    """
    shape = len(names), len(index)

    def among(words: Sequence[str]) -> Array:
        found = pc.is_in(text, pa.array(words, text.type))
        return found.to_numpy(zero_copy_only=False).reshape(shape)

    def holds(faulty: Array) -> str:
        first = int(np.argmax(faulty))
        column, row = divmod(first, len(index))
        return f"Column {names[column]!r} holds {text[first].as_py()!r} in row {index[row]}"

    empty, not_a_number = among(["", *missing]), among(_NOT_A_NUMBER)
    numbers = matches(text, ANY_NUMBER).reshape(shape) & ~empty
    numeric = 2 * numbers.sum(axis=1) >= (~empty & ~not_a_number).sum(axis=1)
    numeric &= [name not in as_text for name in names]
    empty |= not_a_number & numeric[:, None]
    numbers = (numbers & numeric[:, None]).ravel()

    mark = decimal or _decimal_mark(text, numbers, commas_separate, holds)
    unusual = numbers & ~matches(text, plain_number(mark))
    # 1,234 among decimal points may as well be a slip, so it takes the user's word.
    grouped = matches(
        text, grouped_number(mark, THOUSANDS_SPACES + (_OTHER[mark] if decimal else ""))
    )
    if (wrong := unusual & ~grouped).any():
        advice = (
            "" if decimal else " If thousands are set off, name the decimal mark with --decimal."
        )
        raise ValueError(
            f"{holds(wrong)}, but the decimal mark is {mark!r}. Correct the cell.{advice}"
        )
    written = _with_points(pc.if_else(numbers, text, None), mark, unusual)

    is_float = numeric & (numbers.reshape(shape) | empty).all(axis=1)
    is_float &= ~matches(text, PADDED_CODE).reshape(shape).any(axis=1)
    values = written.cast(pa.float64()).to_numpy(zero_copy_only=False).reshape(shape)
    coded = np.isin(values, pd.to_numeric(list(missing), errors="coerce"))  # -999 as -999.0
    empty, values = empty | coded, np.where(coded, np.nan, values)
    floats = pd.DataFrame(values[is_float].T, index, np.flatnonzero(is_float))
    others = {}
    for j in np.flatnonzero(~is_float):
        part = slice(j * len(index), (j + 1) * len(index))
        cells = pc.if_else(empty[j], None, pc.coalesce(written[part], text[part]))
        others[j] = pd.array(cells, dtype="str")
    frame = pd.concat([floats, pd.DataFrame(others, index)], axis=1).sort_index(axis=1)

    notes = ["Numbers were read with a decimal comma."] if mark == "," else []
    if kept := list(compress(names, (not_a_number & ~empty).any(axis=1))):
        notes.append(
            f"NA or NaN was read as a label in {listed(kept)}. If it means a missing value, "
            "name it with --missing."
        )
    return frame.set_axis(list(names), axis=1), notes
