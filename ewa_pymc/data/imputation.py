"""Fill in X's missing values with each column's training mean or commonest category."""

from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import scipy.sparse

from ewa_pymc.data.checks import listed
from ewa_pymc.runtime.types import Array


def learn_fills(matrix: Array, sources: Sequence[str], categorical: Collection[str]) -> Array:
    """The value that stands in for each feature. `sources` names each feature's column."""
    known = np.isfinite(matrix)
    counts = known.sum(axis=0)
    if empty := [sources[j] for j in np.flatnonzero(counts == 0).tolist()]:
        raise ValueError(
            f"X has no value at all in {listed(empty)}, so there is nothing to impute from. "
            "Leave such columns out (--drop)."
        )
    totals = matrix.sum(axis=0, where=known)
    # Rounding in the mean of a constant column would make it vary.
    least = matrix.min(axis=0, where=known, initial=np.inf)
    fills = np.clip(totals / counts, least, matrix.max(axis=0, where=known, initial=-np.inf))
    for name, group in groupby(range(len(sources)), sources.__getitem__):
        if name in categorical:
            places = list(group)
            in_reference = counts[places[0]] - totals[places].sum()
            commonest = np.argmax([in_reference, *totals[places]])
            fills[places] = np.arange(1, len(places) + 1) == commonest
    return fills


def filled(matrix: Any, fills: Sequence[float]) -> Any:
    """A dense or CSR matrix with `fills` in place of NaN. The given one is not changed."""
    values = np.asarray(fills)
    if scipy.sparse.issparse(matrix):
        data = np.where(np.isnan(matrix.data), values[matrix.indices], matrix.data)
        return scipy.sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
    missing = np.isnan(matrix)
    return np.where(missing, values, matrix) if missing.any() else matrix


def imputation_notes(matrix: Array, sources: Sequence[str]) -> list[str]:
    """A sentence that counts the missing values by column, if there are any."""
    by_column = dict(zip(sources, np.isnan(matrix).sum(axis=0).tolist(), strict=True))
    if not (total := sum(by_column.values())):
        return []
    places = [f"{name!r} ({count})" for name, count in by_column.items() if count]
    return [
        f"{total} of {len(matrix) * len(by_column)} values were missing, and were imputed by the "
        f"training mean or commonest category: {listed(places, str)}."
    ]
