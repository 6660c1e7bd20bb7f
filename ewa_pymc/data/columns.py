"""Read one frame column that is not stored as numbers: find what it holds, and give its values."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from ewa_pymc.data import spelling
from ewa_pymc.data.checks import listed
from ewa_pymc.runtime.types import Array

_TRUTH_VALUES = {"true": "1", "false": "0"}
_NUMBER = re.compile(spelling.plain_number("."))
_DATE_TYPES = ("date", "datetime", "datetime64", "time", "period")  # as pandas infers them
_DURATION_TYPES = ("timedelta", "timedelta64")
_LONGEST_QUANTITY = 60  # characters; longer labels are not searched


def _parse(labels: pd.Index) -> Array:
    """Each label's number; NaN for a word."""
    text = (_TRUTH_VALUES.get(label.lower(), label) for label in labels.tolist())
    return np.array([float(t.replace("−", "-")) if _NUMBER.fullmatch(t) else np.nan for t in text])


class Column:
    """A column as its distinct `labels` and each row's place among them, -1 where missing."""

    def __init__(self, name: str, values: pd.Series) -> None:
        self.name, self.values = name, values
        self.declared = isinstance(values.dtype, pd.CategoricalDtype)
        text = values.astype("str").str.strip()
        self.codes, self.labels = pd.factorize(text.mask(text == ""), sort=True)
        self.parsed = _parse(self.labels)

    def _first(self, faulty: Array) -> str:
        """The first label that is `faulty`, and its row."""
        rows = np.flatnonzero(self._by_row(faulty, False))
        label, others = self.labels[self.codes[rows[0]]], len(rows) - 1
        more = f" (and {others} more such)" if others else ""
        return f"{label!r} in row {self.values.index[rows[0]]}{more}"

    def _holds(self, faulty: Array) -> str:
        return f"Column {self.name!r} holds {self._first(faulty)}"

    def _by_row(self, by_label: Array, missing: Any) -> Array:
        return np.append(by_label, missing)[self.codes]

    def _match(self, pattern: str) -> list[re.Match[str] | None]:
        match = re.compile(pattern).fullmatch
        return [match(t) if len(t) <= _LONGEST_QUANTITY else None for t in self.labels.tolist()]

    def _spelt(self, pattern: str) -> Array:
        return np.array(self._match(pattern), dtype=bool)

    def _share(self, by_label: Array) -> float:
        """The share of labels, or of filled rows if that is larger, for which `by_label` holds."""
        return max(by_label.mean(), by_label[self.codes[self.codes >= 0]].mean())

    def _with_unit(self) -> Array:
        words = [found and found["word"] for found in self._match(spelling.WITH_WORD)]
        uses = Counter(words)
        shared = np.array([word is not None and uses[word] > 1 for word in words])
        shared &= ~self._spelt(spelling.ANY_NUMBER)  # the e3 of 1.5e3 is no unit
        return shared | self._spelt(spelling.WITH_UNIT)

    def refuse_quantities(self) -> None:
        """Refuse dates, durations and numbers with a unit, whose order categories would lose."""
        if self.declared or len(self.labels) < 2 or not np.isnan(self.parsed).any():
            return
        stored = pd.api.types.infer_dtype(self.values)
        dates = self._spelt(spelling.DATE_OR_TIME) | (stored in _DATE_TYPES)
        durations = self._spelt(spelling.DURATION) | (stored in _DURATION_TYPES)
        for found, kind, numbers in (
            (durations, "durations", "numbers in one unit, such as days"),
            (dates, "dates or times", "numbers, such as days since a start"),
            (self._with_unit(), "numbers with a unit", "plain numbers in one unit"),
        ):
            if self._share(found) > 0.5:
                raise ValueError(
                    f"Column {self.name!r} holds {kind}, such as {self._first(found)}. Turn it "
                    f"into {numbers}; or leave it out (--drop); or, if its values repeat, make it "
                    "categories (a categorical type, or --categorical)."
                )

    def is_numeric(self) -> bool:
        """Whether the column is meant as numbers, even if some of its cells are not."""
        if self.declared:
            return False
        is_number = ~np.isnan(self.parsed)
        if is_number.all():
            return not self._spelt(spelling.PADDED_CODE).any()
        return self._share(is_number | self._spelt(spelling.NUMBER_LIKE)) >= 0.5

    def is_identifier(self) -> bool:
        """Whether no two rows share a value."""
        return 1 < len(self.labels) == np.count_nonzero(self.codes >= 0)

    def levels(self) -> tuple[str, ...]:
        """The labels that occur: in their declared order if they have one, else sorted."""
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
