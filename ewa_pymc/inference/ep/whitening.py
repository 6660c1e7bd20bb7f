"""EP's two passes over all the columns, each O(n²p).

The first forms K = I + X diag(v) Xᵀ = LLᵀ. The second whitens each column x to L⁻¹x, for xᵀK⁻¹x.
The products are NumPy's, since SciPy's BLAS holds the GIL and threads would take turns.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import LinAlgError, lapack

from ewa_pymc.runtime.threads import blas_threads_for, map_on_cores, worth_blas_threads
from ewa_pymc.runtime.types import Array

_CHUNK = 2**16  # numbers: a work array of this size stays in cache
_WORTH_SHARING = 8e6  # multiplications
_LEAST_BAND = 64  # rows
_PARTS = 2  # fixed, so that the rounding does not depend on the cores


def _in_parts[T](function: Callable[[list[slice]], T], columns: Array) -> list[T]:
    """`function` of each part's chunks of the columns.

    A pass too small for BLAS's threads, which spin afterwards, may still gain from ours.
    """
    (count, rows), multiplications = columns.shape, columns.size * columns.shape[1]
    shared = multiplications >= _WORTH_SHARING and not worth_blas_threads(multiplications)
    parts = _PARTS if shared else 1
    size = -(-count // (parts * -(-count // (parts * max(_CHUNK // rows, 2 * rows)))))
    chunks = [slice(low, low + size) for low in range(0, count, size)]
    if shared:
        return map_on_cores(function, [chunks[k::parts] for k in range(parts)])
    with blas_threads_for(multiplications):
        return [function(chunks)]


def whitener_of(columns: Array, variances: Array) -> Array:
    """L⁻¹, where LLᵀ = I + X diag(`variances`) Xᵀ."""
    rows, sd = columns.shape[1], np.sqrt(variances)[:, None]

    def gram_of(chunks: list[slice]) -> Array:
        gram = np.zeros((rows, rows))
        for chunk in chunks:
            scaled = columns[chunk] * sd[chunk]
            gram += scaled.T @ scaled
        return gram

    gram, *others = _in_parts(gram_of, columns) if len(columns) else [gram_of([])]
    for other in others:
        gram += other
    gram.flat[:: rows + 1] += 1
    with blas_threads_for(columns.size * rows):
        factor, failed = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)
        if failed:
            raise LinAlgError("EP's sites give a covariance that is not positive definite.")
        return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


def whiten(whitener: Array, columns: Array) -> Array:
    """L⁻¹x for each x, one in each row. By bands of L⁻¹, so as to skip most of its zeros."""
    whitened, band = np.empty_like(columns), max(len(whitener) // 8, _LEAST_BAND)
    for low in range(0, len(whitener), band):
        high = low + band
        np.matmul(columns[:, :high], whitener[low:high, :high].T, out=whitened[:, low:high])
    return whitened


def quadratic_forms(columns: Array, whitener: Array, basis: Array) -> Array:
    """‖L⁻¹x‖² − ‖basisᵀL⁻¹x‖² for each column x."""
    forms = np.empty(len(columns))

    def fill(chunks: list[slice]) -> None:
        for chunk in chunks:
            whitened = whiten(whitener, columns[chunk])
            forms[chunk] = np.vecdot(whitened, whitened)
            if basis.size:
                projected = whitened @ basis
                forms[chunk] -= np.vecdot(projected, projected)

    _in_parts(fill, columns)
    return forms
