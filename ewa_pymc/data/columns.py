"""One data frame column that is not stored as numbers: what it holds, and its values."""

from typing import Any

import numpy as np
import pandas as pd

from ewa_pymc.data.checks import listed
from ewa_pymc.runtime.types import Array

_TRUTH_VALUES = {"true": "1", "false": "0"}
_DRESSED_NUMBER = r"[-+$€£]*\s*[.,]?\d[\d.,\s]*[%€]?"  # such as 1,5 or $1,200 or 12%
_PADDED_CODE = r"0\d+"
_TIMES = ("date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period")


def _parse(labels: pd.Index) -> Array:
    """Each label's number; NaN for a word."""
    text = [_TRUTH_VALUES.get(label.lower(), label) for label in labels]
    is_number = np.isfinite(pd.to_numeric(np.array(text, dtype=object), errors="coerce"))
    # to_numeric can be off in the last digits, so it only says which labels are numbers.
    return np.array([float(t) if ok else np.nan for t, ok in zip(text, is_number, strict=True)])


class Column:
    """A column as its distinct `labels` and each row's place among them, -1 where missing."""

    def __init__(self, name: str, values: pd.Series) -> None:
        self.name, self.values = name, values
        self.declared = isinstance(values.dtype, pd.CategoricalDtype)
        text = values.astype("str").str.strip()
        self.codes, self.labels = pd.factorize(text.mask(text == ""), sort=True)
        self.parsed = _parse(self.labels)

    def _holds(self, faulty: Array) -> str:
        """The start of a message on the first row whose label is `faulty`."""
        rows = np.flatnonzero(self._by_row(faulty, False))
        label, others = self.labels[self.codes[rows[0]]], len(rows) - 1
        more = f" (and {others} more such)" if others else ""
        return f"Column {self.name!r} holds {label!r} in row {self.values.index[rows[0]]}{more}"

    def _by_row(self, by_label: Array, missing: Any) -> Array:
        return np.append(by_label, missing)[self.codes]

    def is_numeric(self) -> bool:
        """Whether the column is meant as numbers, even if some of its cells are not."""
        if self.declared:
            return False
        is_number = ~np.isnan(self.parsed)
        if is_number.all() and self.labels.str.fullmatch(_PADDED_CODE).any():
            return False
        numeric = is_number | self.labels.str.fullmatch(_DRESSED_NUMBER)
        by_row = numeric[self.codes[self.codes >= 0]]
        return bool(2 * numeric.sum() >= len(numeric) or 2 * by_row.sum() >= len(by_row))

    def is_identifier(self) -> bool:
        """Whether no two rows share a value."""
        return 1 < len(self.labels) == np.count_nonzero(self.codes >= 0)

    def levels(self) -> tuple[str, ...]:
        """The labels that occur: in their declared order if they have one, else sorted."""
        if pd.api.types.infer_dtype(self.values) in _TIMES:
            raise ValueError(
                f"Column {self.name!r} holds dates or times. Turn it into numbers or categories, "
                "or drop it."
            )
        if not self.declared:
            return tuple(self.labels)
        in_order = self.codes[np.argsort(self.values.cat.codes.to_numpy())]
        return tuple(self.labels[pd.unique(in_order[in_order >= 0])])

    def numbers(self, advice: str = "") -> Array:
        """The column as floats, NaN where missing."""
        if (words := np.isnan(self.parsed)).any():
            raise ValueError(
                f"{self._holds(words)}, where a number is expected. "
                f"Correct it, or leave the cell empty if the value is missing.{advice}"
            )
        return self._by_row(self.parsed, np.nan)

    def indicators(self, levels: tuple[str, ...]) -> Array:
        """A 0/1 column for each level but the first, NaN where missing."""
        known = pd.Index(levels)
        places = known.get_indexer(self.labels)
        # A file may hand the level "01" back as 1 or 1.0, and "True" as "true".
        numbers = _parse(known)
        for k in np.flatnonzero(places < 0):
            if len(same := np.flatnonzero(numbers == self.parsed[k])) == 1:
                places[k] = same[0]
        if (unseen := places < 0).any():
            raise ValueError(
                f"{self._holds(unseen)}, a category that the fit has not seen. "
                f"It knows {listed(levels)}."
            )
        matrix = (self._by_row(places, 0)[:, None] == np.arange(1, len(levels))).astype(float)
        matrix[self.codes < 0] = np.nan
        return matrix
