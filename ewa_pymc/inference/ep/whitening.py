"""EP's two passes over all the columns: to form K = I + X diag(v) Xᵀ, and to whiten by it."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import LinAlgError

from ewa_pymc.runtime.blas import AS_IS, LEFT, LOWER, call_blas
from ewa_pymc.runtime.jit import kernel, summing_kernel
from ewa_pymc.runtime.product import product
from ewa_pymc.runtime.threads import blas_threads_for, map_on_cores, worth_blas_threads
from ewa_pymc.runtime.types import Array

_CHUNK = 2**14  # numbers: a work array of this size stays in cache
_WORTH_SHARING = 8e6  # multiplications
_PARTS = 2  # fixed, so that the rounding does not depend on the cores


def _in_parts[T](function: Callable[[slice], T], columns: Array) -> list[T]:
    """A pass too small for BLAS's threads, which spin afterwards, may still gain from ours."""
    multiplications = columns.size * columns.shape[1]
    if multiplications < _WORTH_SHARING or worth_blas_threads(multiplications):
        with blas_threads_for(multiplications):
            return [function(slice(None))]
    size = -(-len(columns) // _PARTS)
    return map_on_cores(function, [slice(k * size, (k + 1) * size) for k in range(_PARTS)])


@kernel
def _work_array(columns: Array) -> Array:
    count, rows = columns.shape
    return np.empty((max(min(max(_CHUNK // rows, rows), count), 1), rows))


@kernel
def _gram(columns: Array, variances: Array) -> Array:
    """The upper triangle of X diag(`variances`) Xᵀ."""
    rows, work = columns.shape[1], _work_array(columns)
    gram = np.zeros((rows, rows))
    for low in range(0, len(columns), len(work)):
        chunk = columns[low : low + len(work)]
        for j in range(len(chunk)):
            sd = np.sqrt(variances[low + j])
            for i in range(rows):
                work[j, i] = sd * chunk[j, i]
        call_blas("syrk", (LOWER, AS_IS, rows, len(chunk), 1.0, work, rows, 1.0, gram, rows))
    return gram


@kernel
def _invert_factor(gram: Array) -> bool:
    """Overwrite `gram` with L⁻ᵀ, and say whether that worked."""
    rows, failed = len(gram), np.zeros(1, np.intc)
    for i in range(rows):
        gram[i, i] += 1
    call_blas("potrf", (LOWER, rows, gram, rows, failed))
    if not failed[0]:
        call_blas("trtri", (LOWER, AS_IS, rows, gram, rows, 0))
    return not failed[0]


def whitener_of(columns: Array, variances: Array) -> Array:
    """L⁻¹, where LLᵀ = I + X diag(`variances`) Xᵀ."""
    gram, *others = _in_parts(lambda part: _gram(columns[part], variances[part]), columns)
    for other in others:
        gram += other
    with blas_threads_for(columns.size * columns.shape[1]):
        if not _invert_factor(gram):
            raise LinAlgError("EP's sites give a covariance that is not positive definite.")
    return gram.T


@kernel
def whiten(upper: Array, columns: Array) -> None:
    """In place, given L⁻ᵀ."""
    count, rows = columns.shape
    call_blas("trmm", (LEFT, LOWER, AS_IS, AS_IS, rows, count, 1.0, upper, rows, columns, rows))


@summing_kernel
def _spanned(columns: Array, upper: Array, basis: Array, out: Array) -> None:
    work = _work_array(columns)
    loose = np.empty((len(work), basis.shape[1]))
    for low in range(0, len(columns), len(work)):
        chunk = columns[low : low + len(work)]
        whitened = work[: len(chunk)]
        for j in range(len(chunk)):
            for i in range(chunk.shape[1]):
                whitened[j, i] = chunk[j, i]
        whiten(upper, whitened)
        if basis.size:
            product(loose[: len(chunk)], 0.0, 1.0, whitened, False, basis)
        for j in range(len(chunk)):
            whole = removed = 0.0
            for i in range(whitened.shape[1]):
                whole += whitened[j, i] * whitened[j, i]
            for i in range(loose.shape[1]):
                removed += loose[j, i] * loose[j, i]
            out[low + j] = whole - removed


def spanned(columns: Array, upper: Array, basis: Array) -> Array:
    """Each whitened column's squared length, less that of its product with `basis`."""
    out = np.empty(len(columns))
    _in_parts(lambda part: _spanned(columns[part], upper, basis, out[part]), columns)
    return out
