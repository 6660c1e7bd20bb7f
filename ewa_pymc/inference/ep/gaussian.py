"""The Gaussian exp(−‖y − Xθ‖²/2 − Σ (π_j θ_j²/2 − ν_j θ_j)), solved with no p × p matrix.

Active coordinates have π_j → 0 and inactive ones π_j ≫ ‖x_j‖², so one Woodbury identity would
cancel badly. The *loose* coordinates, whose sites are weak, form a dense block; the rest enter
through K = I + X diag(1/π) Xᵀ = LLᵀ.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ewa_pymc.inference.ep.whitening import quadratic_forms, whiten, whitener_of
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
    whitener: Array  # L⁻¹
    block: Array  # the loose columns, whitened
    loose_basis: Array  # their share of the whitened space
    inverse: Array  # a square root of their covariance


class Gaussian(NamedTuple):
    """The Gaussian's mean, and each coordinate's precision with its own site removed."""

    mean: Array
    scores: Array  # Xᵀ(y − X·mean)
    cavity_precision: Array
    factors: Factors

    def residual_maker(self) -> Array:
        """(I + X diag(1/π) Xᵀ)⁻¹, which is I minus the hat matrix."""
        whitener = self.factors.whitener
        removed = self.factors.loose_basis.T @ whitener
        return whitener.T @ whitener - removed.T @ removed

    def leverages(self) -> Array:
        """The hat matrix's diagonal."""
        whitener = self.factors.whitener
        removed = whitener.T @ self.factors.loose_basis
        return 1 - np.vecdot(whitener.T, whitener.T) + np.vecdot(removed, removed)


def _loose(precision: Array, norms: Array, rows: int) -> Array:
    """The dense block's coordinates, loosest first."""
    firmness = precision / norms
    loose = np.nonzero(firmness < _LOOSE)[0]
    loose = loose[firmness[loose].argsort()]
    if loose.size <= rows:
        return loose
    # Copies can leave more than `rows` coordinates almost free, and K would lose its I to them.
    return loose[: max(rows, min(np.count_nonzero(firmness < _FREE), _MOST_FREE))]


def _factor_block(block: Array, precision: Array) -> tuple[Array, Array]:
    """For the QR factors of [blockᵀ; diag √π]: Q's rows beside the block, and R⁻¹.

    Not Cholesky: copies make the block's condition number as large as ‖x‖²/π.
    """
    count, rows = block.shape
    if not count:
        return np.empty((rows, 0)), np.empty((0, 0))
    stacked, work = np.hstack([block, np.diag(np.sqrt(precision))]).T, _QR_BLOCK * count
    reflectors, tau = lapack.dgeqrf(stacked, work, overwrite_a=True)[:2]
    inverse = lapack.dtrtri(np.triu(reflectors[:count]))[0]
    basis = lapack.dorgqr(reflectors, tau, work, overwrite_a=True)[0]
    return np.ascontiguousarray(basis[:rows]), inverse


def solve_mean(columns: Array, factors: Factors, y: Array, shift: Array) -> tuple[Array, Array]:
    """The mean and the scores for sites ν = `shift`. It costs only O(np)."""
    loose, variances, whitener, block, basis, inverse = factors
    whitened = whitener @ (y - (shift * variances) @ columns)
    loose_mean = inverse @ (shift[loose] @ inverse + whitened @ basis)
    scores = columns @ ((whitened - loose_mean @ block) @ whitener)
    mean = (shift + scores) * variances
    mean[loose] = loose_mean
    return mean, scores


def _cavities(forms: Array, factors: Factors, precision: Array, norms: Array) -> Array:
    """From each xᵀRx, with R the residual maker."""
    cavity = forms / np.maximum(1 - forms * factors.variances, LEAST_CAVITY)
    cavity[factors.loose] = (
        1 / np.vecdot(factors.inverse, factors.inverse) - precision[factors.loose]
    )
    return np.maximum(cavity, LEAST_CAVITY * norms)


def solve_gaussian(
    columns: Array, norms: Array, y: Array, precision: Array, shift: Array
) -> Gaussian:
    """Solve for sites (π, ν) = (`precision`, `shift`). `norms` are the ‖x_j‖²."""
    loose, variances = _loose(precision, norms, columns.shape[1]), 1 / precision
    variances[loose] = 0
    whitener = whitener_of(columns, variances)
    block = whiten(whitener, columns[loose])
    factors = Factors(loose, variances, whitener, block, *_factor_block(block, precision[loose]))
    forms = quadratic_forms(columns, whitener, factors.loose_basis)
    cavity = _cavities(forms, factors, precision, norms)
    mean, scores = solve_mean(columns, factors, y, shift)
    return Gaussian(mean, scores, cavity, factors)
