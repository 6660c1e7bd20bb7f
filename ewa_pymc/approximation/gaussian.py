"""The Gaussian exp(−‖y − Xθ‖²/2 − Σ (π_j θ_j²/2 − ν_j θ_j)), solved with no p × p matrix.

Active coordinates have π_j → 0 and inactive ones π_j ≫ ‖x_j‖², so one Woodbury identity would
cancel badly. The loosely held coordinates form a dense block; the rest enter through
K = I + X diag(1/π) Xᵀ = LLᵀ.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.approximation.whitening import project, whiten, whitener_of
from ewa_pymc.runtime.blas import AS_IS, LOWER, call_blas
from ewa_pymc.runtime.jit import Array, kernel
from ewa_pymc.runtime.product import product

_LOOSE = 1e-3  # π_j/‖x_j‖² below which a coordinate joins the dense block
_FREE = 1e-8
_MOST_FREE = 1000
_QR_BLOCK = 32  # LAPACK's, which sets the size of its work space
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


def _loose(precision: Array, norms: Array, rows: int) -> Array:
    """The dense block's coordinates, loosest first."""
    firmness = precision / norms
    loose = np.nonzero(firmness < _LOOSE)[0]
    loose = loose[firmness[loose].argsort()]
    if loose.size <= rows:
        return loose
    # Copies can leave more than `rows` coordinates almost free, and K would lose its I to them.
    return loose[: max(rows, min(np.count_nonzero(firmness < _FREE), _MOST_FREE))]


@kernel
def _factor_block(block: Array, precision: Array) -> tuple[Array, Array]:
    """For the QR factors of [blockᵀ; diag √π]: Q's rows beside the block, and R⁻¹.

    Not Cholesky: copies make the block's condition number as large as ‖x‖²/π.
    """
    count, rows = block.shape
    stacked, inverse = np.zeros((count, rows + count)), np.zeros((count, count))
    basis, tau, work = np.empty((rows, count)), np.empty(count), np.empty(_QR_BLOCK * count)
    for k in range(count):
        for i in range(rows):
            stacked[k, i] = block[k, i]
        stacked[k, rows + k] = np.sqrt(precision[k])
    height = rows + count
    call_blas("geqrf", (height, count, stacked, height, tau, work, work.size, 0))
    for k in range(count):
        for i in range(k + 1):
            inverse[i, k] = stacked[k, i]
    call_blas("trtri", (LOWER, AS_IS, count, inverse, count, 0))
    call_blas("orgqr", (height, count, count, stacked, height, tau, work, work.size, 0))
    for i in range(rows):
        for k in range(count):
            basis[i, k] = stacked[k, i]
    return basis, inverse


@kernel
def _solve_block(
    block: Array, precision: Array, shift: Array, residual: Array
) -> tuple[Array, Array, Array]:
    """The whitened block's basis, means and cavities. Its fit is taken off `residual`."""
    count = len(block)
    mean, cavity, pushed = np.empty(count), np.empty(count), np.empty(count)
    if not count:
        return np.empty((residual.size, 0)), mean, cavity
    basis, inverse = _factor_block(block, precision)
    product(pushed, 0.0, 1.0, basis, True, residual)
    product(pushed, 1.0, 1.0, inverse, True, shift)
    product(mean, 0.0, 1.0, inverse, False, pushed)
    product(residual, 1.0, -1.0, block, True, mean)
    for k in range(count):
        variance = 0.0
        for i in range(k, count):
            variance += inverse[k, i] * inverse[k, i]
        cavity[k] = 1 / variance - precision[k]
    return basis, mean, cavity


@kernel
def _without_own_site(spanned: Array, variances: Array) -> None:
    for j in range(spanned.size):
        spanned[j] /= max(1 - spanned[j] * variances[j], LEAST_CAVITY)


def solve_gaussian(
    columns: Array, norms: Array, y: Array, precision: Array, shift: Array
) -> Gaussian:
    """Solve for sites (π, ν) = (`precision`, `shift`). `norms` are the ‖x_j‖²."""
    loose, variances = _loose(precision, norms, columns.shape[1]), 1 / precision
    variances[loose] = 0
    whitener, block = whitener_of(columns, variances), columns[loose]
    whiten(whitener, block)
    residual = whitener @ (y - (shift * variances) @ columns)
    basis, loose_mean, loose_cavity = _solve_block(block, precision[loose], shift[loose], residual)
    scores, cavity = project(columns, whitener, basis, residual @ whitener)
    mean = (shift + scores) * variances
    _without_own_site(cavity, variances)
    mean[loose], cavity[loose] = loose_mean, loose_cavity
    return Gaussian(mean, scores, np.maximum(cavity, LEAST_CAVITY * norms), whitener, basis)
