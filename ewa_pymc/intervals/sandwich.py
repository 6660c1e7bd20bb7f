"""The variance of a linear estimate cᵀy under unequal noise, and noise that a unit's rows share.

It is Σ over units of (Σ c_i e_i)², where e holds the residuals that a fit without the unit would
leave: HC3 for single rows (MacKinnon and White 1985), and its cluster form (Bell and McCaffrey
2002). An estimate that rests on few units gets Student's t with few degrees of freedom.
"""

import numpy as np
from scipy.sparse import coo_array

from ewa_pymc.runtime.types import Array

_FITTED_EXACTLY = 1e-9  # 1 − h, below which a residual is rounding
# Of the variance under equal noise. A few small residuals may be luck, and none are left of a row
# that alone holds a coefficient.
_LEAST_SHARE = 0.5


def left_out_residuals(residuals: Array, basis: Array, units: Array) -> Array:
    """(I − H)⁻¹·residuals within each unit, where the hat matrix is H = basisᵀ·basis."""

    def inflation(leverage: Array) -> Array:
        return 1 / np.where(1 - leverage > _FITTED_EXACTLY, 1 - leverage, 1)

    left_out, sizes = residuals * inflation(np.vecdot(basis.T, basis.T)), np.bincount(units)
    for rows in np.split(np.argsort(units), np.cumsum(sizes)[:-1]) if sizes.max() > 1 else ():
        _, roots, directions = np.linalg.svd(basis[:, rows], full_matrices=False)
        extra = (inflation(roots**2) - 1) * (directions @ residuals[rows])
        left_out[rows] = residuals[rows] + extra @ directions
    return left_out


def sandwich(contrasts: Array, left_out: Array, units: Array) -> tuple[Array, Array]:
    """The variance for each row c of `contrasts`, and Satterthwaite's degrees of freedom."""
    summing = coo_array((np.ones(len(units)), (np.arange(len(units)), units)))
    terms, shares = (contrasts * left_out) @ summing, contrasts**2 @ summing
    lengths = shares.sum(axis=1)
    variance = np.maximum(np.vecdot(terms, terms), _LEAST_SHARE * lengths * np.mean(left_out**2))
    effective = lengths**2 / np.maximum(np.vecdot(shares, shares), 1e-300)
    return variance, np.clip(effective, 1, max(summing.shape[1] - 1, 1))
