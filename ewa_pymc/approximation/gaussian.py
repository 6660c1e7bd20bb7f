"""The Gaussian exp(−‖y − Xθ‖²/2 − Σ (π_j θ_j²/2 − ν_j θ_j)), solved with no p × p matrix.

Active coordinates have π_j → 0 and inactive ones π_j ≫ ‖x_j‖², so one Woodbury identity would
cancel badly. The loosely held coordinates form a dense block; the rest enter through
K = I + X diag(1/π) Xᵀ = LLᵀ.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, blas, lapack, qr

from ewa_pymc.runtime.jit import Array
from ewa_pymc.runtime.threads import blas_threads_for

_LOOSE = 1e-3  # π_j/‖x_j‖² below which a coordinate joins the dense block
_FREE = 1e-8
_MOST_FREE = 1000
_CHUNK = 2**16  # numbers: a work array of this size stays in cache
LEAST_CAVITY = 1e-14  # of ‖x_j‖²: below this a cavity precision is rounding


class Gaussian(NamedTuple):
    """The Gaussian's mean, and each coordinate's law with its own site removed."""

    mean: Array
    scores: Array  # Xᵀ(y − X·mean)
    cavity_precision: Array
    whitener: Array  # L⁻¹
    loose_basis: Array  # the dense block's share of the whitened space

    def residual_maker(self) -> Array:
        """(I + X diag(1/π) Xᵀ)⁻¹, which is I minus the hat matrix."""
        removed = self.loose_basis.T @ self.whitener
        return self.whitener.T @ self.whitener - removed.T @ removed


def _row_squares(matrix: Array) -> Array:
    return np.einsum("ij,ij->i", matrix, matrix)


def _chunks(columns: Array) -> Iterator[tuple[slice, Array]]:
    """Stretches of the columns, each with a work array. It is the same memory every time."""
    size = max(_CHUNK // columns.shape[1], 4 * columns.shape[1])
    work = np.empty_like(columns[:size])
    for low in range(0, len(columns), size):
        yield slice(low, low + size), work[: len(columns) - low]


def whitener_of(columns: Array, variances: Array) -> Array:
    """L⁻¹, where LLᵀ = I + X diag(`variances`) Xᵀ."""
    kernel, sds = np.eye(columns.shape[1], order="F"), np.sqrt(variances)[:, None]
    with blas_threads_for(columns.size * columns.shape[1]):
        for chunk, work in _chunks(columns):
            np.multiply(columns[chunk], sds[chunk], work)
            kernel = blas.dsyrk(1.0, work.T, 1.0, kernel, lower=True, overwrite_c=True)
        factor, failed = lapack.dpotrf(kernel, lower=True, overwrite_a=True)
        if failed:
            raise LinAlgError("EP's sites give a covariance that is not positive definite.")
        return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


def _whitened(whitener: Array, columns: Array) -> Array:
    """In place."""
    return blas.dtrmm(1.0, whitener, columns.T, lower=True, overwrite_b=True).T


def _spanned(columns: Array, whitener: Array, basis: Array) -> Array:
    """Each xᵀRx, with R the residual maker, by SciPy's BLAS alone: two thread pools would fight."""
    spanned = np.empty(len(columns))
    with blas_threads_for(columns.size * columns.shape[1]):
        for chunk, work in _chunks(columns):
            work[:] = columns[chunk]
            whitened = _whitened(whitener, work)
            loose = blas.dgemm(1.0, basis.T, whitened.T).T
            spanned[chunk] = _row_squares(whitened) - _row_squares(loose)
    return spanned


def solve_gaussian(
    columns: Array, norms: Array, y: Array, precision: Array, shift: Array
) -> Gaussian:
    """Solve for sites (π, ν) = (`precision`, `shift`). `norms` are the ‖x_j‖²."""
    rows = columns.shape[1]
    loose = np.flatnonzero(precision < _LOOSE * norms)
    loose = loose[np.argsort(precision[loose] / norms[loose])]
    # Copies can leave more than `rows` coordinates almost free, and K would lose its I to them.
    free = np.count_nonzero(precision < _FREE * norms)
    loose = loose[: max(rows, min(free, _MOST_FREE))]
    variances = 1 / precision
    variances[loose] = 0

    whitener = whitener_of(columns, variances)
    residual = whitener @ (y - (shift * variances) @ columns)
    basis, loose_mean, loose_variance = np.empty((rows, 0)), np.empty(0), np.empty(0)
    if loose.size:
        # QR, not Cholesky: copies make the block's condition number as large as ‖x‖²/π.
        block = _whitened(whitener, columns[loose])
        stacked = np.hstack([block, np.diag(np.sqrt(precision[loose]))]).T
        basis, triangle = qr(stacked, mode="economic", overwrite_a=True, check_finite=False)
        basis, inverse = basis[:rows].copy(), lapack.dtrtri(triangle)[0]
        loose_mean = inverse @ (residual @ basis + shift[loose] @ inverse)
        loose_variance = _row_squares(inverse)
        residual -= loose_mean @ block

    scores, spanned = columns @ (residual @ whitener), _spanned(columns, whitener, basis)
    mean = (shift + scores) * variances
    mean[loose] = loose_mean
    cavity = spanned / np.maximum(1 - spanned * variances, LEAST_CAVITY)
    cavity[loose] = 1 / loose_variance - precision[loose]
    return Gaussian(mean, scores, np.maximum(cavity, LEAST_CAVITY * norms), whitener, basis)
