"""The Gaussian exp(−‖y − Xθ‖²/2 − Σ (π_j θ_j²/2 − ν_j θ_j)), solved with no p × p matrix.

Active coordinates have π_j → 0 and inactive ones π_j ≫ ‖x_j‖², so one Woodbury identity would
cancel badly. The loosely held coordinates form a dense block; the rest enter through
K = I + X diag(1/π) Xᵀ = LLᵀ.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.inference.ep.whitening import spanned, whiten, whitener_of
from ewa_pymc.runtime.blas import AS_IS, LOWER, call_blas
from ewa_pymc.runtime.jit import kernel
from ewa_pymc.runtime.product import product
from ewa_pymc.runtime.types import Array

_LOOSE = 1e-3  # π_j/‖x_j‖² below which a coordinate joins the dense block
_FREE = 1e-8
_MOST_FREE = 1000
_QR_BLOCK = 32  # LAPACK's, which sets the size of its work space
LEAST_CAVITY = 1e-14  # of ‖x_j‖²: below this a cavity precision is rounding


class Factors(NamedTuple):
    """All that depends on the site precisions alone."""

    loose: Array
    variances: Array  # 1/π, but 0 for the loose
    upper: Array  # L⁻ᵀ
    block: Array  # the loose columns, whitened
    loose_basis: Array  # their share of the whitened space
    inverse: Array  # a square root of their covariance


class Gaussian(NamedTuple):
    """The Gaussian's mean, and each coordinate's law with its own site removed."""

    mean: Array
    scores: Array  # Xᵀ(y − X·mean)
    cavity_precision: Array
    factors: Factors

    def residual_maker(self) -> Array:
        """(I + X diag(1/π) Xᵀ)⁻¹, which is I minus the hat matrix."""
        whitener = self.factors.upper.T
        removed = self.factors.loose_basis.T @ whitener
        return whitener.T @ whitener - removed.T @ removed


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
    if not count:
        return basis, inverse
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
def solve_mean(columns: Array, factors: Factors, y: Array, shift: Array) -> tuple[Array, Array]:
    """The mean and the scores for sites ν = `shift`. It costs only O(np)."""
    loose, variances, upper, block, basis, inverse = factors
    mean, scores, pushed = np.empty(shift.size), np.empty(shift.size), np.empty(loose.size)
    loose_mean, residual, whitened = np.empty(loose.size), y.copy(), np.empty(y.size)
    for j in range(shift.size):
        mean[j] = shift[j] * variances[j]
    product(residual, 1.0, -1.0, columns, True, mean)
    product(whitened, 0.0, 1.0, upper, True, residual)
    if loose.size:
        for k in range(loose.size):
            loose_mean[k] = shift[loose[k]]
        product(pushed, 0.0, 1.0, inverse, True, loose_mean)
        product(pushed, 1.0, 1.0, basis, True, whitened)
        product(loose_mean, 0.0, 1.0, inverse, False, pushed)
        product(whitened, 1.0, -1.0, block, True, loose_mean)
    product(residual, 0.0, 1.0, upper, False, whitened)
    product(scores, 0.0, 1.0, columns, False, residual)
    for j in range(shift.size):
        mean[j] = (shift[j] + scores[j]) * variances[j]
    for k in range(loose.size):
        mean[loose[k]] = loose_mean[k]
    return mean, scores


@kernel
def _cavities(forms: Array, factors: Factors, precision: Array, norms: Array) -> Array:
    """From each xᵀRx, with R the residual maker."""
    cavity = np.empty(forms.size)
    for j in range(cavity.size):
        cavity[j] = forms[j] / max(1 - forms[j] * factors.variances[j], LEAST_CAVITY)
    for k, j in enumerate(factors.loose):
        variance = 0.0
        for value in factors.inverse[k, k:]:
            variance += value * value
        cavity[j] = 1 / variance - precision[j]
    for j in range(cavity.size):
        cavity[j] = np.maximum(cavity[j], LEAST_CAVITY * norms[j])
    return cavity


def solve_gaussian(
    columns: Array, norms: Array, y: Array, precision: Array, shift: Array
) -> Gaussian:
    """Solve for sites (π, ν) = (`precision`, `shift`). `norms` are the ‖x_j‖²."""
    loose, variances = _loose(precision, norms, columns.shape[1]), 1 / precision
    variances[loose] = 0
    upper, block = whitener_of(columns, variances).T, columns[loose]
    whiten(upper, block)
    factors = Factors(loose, variances, upper, block, *_factor_block(block, precision[loose]))
    cavity = _cavities(spanned(columns, upper, factors.loose_basis), factors, precision, norms)
    mean, scores = solve_mean(columns, factors, y, shift)
    return Gaussian(mean, scores, cavity, factors)
