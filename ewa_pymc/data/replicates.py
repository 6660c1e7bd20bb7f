"""Find replicates: rows with identical X, which would give each other away if held out apart."""

import numpy as np

from ewa_pymc.runtime.types import Array

# A fit that spends a smaller share of the distinct rows flatters their copies by little.
_LEARNABLE_SHARE = 0.2
# Fewer distinct rows than this, with even fewer columns, are the cells of a designed experiment.
_FEW_CELLS = 20
_CHUNK = 2**20  # numbers


def distinct_rows(columns: Array) -> Array:
    """A number for each row of (columns, rows) that only its exact copies share."""
    seen: dict[bytes, int] = {}
    # Most rows differ in their first few columns already.
    for part in (columns[:16], columns):
        seen.clear()
        labels = np.array([seen.setdefault((row + 0.0).tobytes(), len(seen)) for row in part.T])
        if len(seen) == len(labels):
            break
    return labels


def _transferable(columns: Array, rows: Array) -> int:
    """How many columns still vary once any one of `rows` is left out.

    The others mark one row, as the levels of a factor do, and say nothing about another.
    """
    count = 0
    for chunk in np.array_split(columns, 1 + len(columns) * len(rows) // _CHUNK):
        ordered = np.sort(chunk[:, rows])
        varies = (ordered[:, 1] != ordered[:, -1]) & (ordered[:, 0] != ordered[:, -2])
        count += int(varies.sum())
    return count


def find_replicates(columns: Array) -> Array | None:
    """`distinct_rows`, if some have copies and the columns could learn them by heart."""
    labels = distinct_rows(columns)
    first = np.unique(labels, return_index=True)[1]
    if not 2 < len(first) < len(labels):
        return None
    needed = len(first) * (_LEARNABLE_SHARE if len(first) >= _FEW_CELLS else 1)
    return labels if len(columns) >= needed and _transferable(columns, first) >= needed else None
