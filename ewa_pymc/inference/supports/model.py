"""The sparse model with a background, in the basis that makes the background diagonal.

    y = X_S β_S + Xu + ε     β_j ~ N(0, gσ²)     u_j ~ N(0, γσ²·o_j/p)     ε ~ N(0, σ²I)

This is the model of Zhou, Carbonetto and Stephens (2013), with p(σ²) ∝ 1/σ². The background u keeps
directions that many columns share out of S. The prior odds o_j have mean 1, and a support of k
columns has prior mass ∝ B(1 + k, p/4 + p − k)·Π o_j: beta-binomial, if the odds are equal.

With X·diag(o/p)·Xᵀ = UDUᵀ, Z = UᵀX, ỹ = Uᵀy, W = (I + γD)⁻¹ and ν degrees of freedom,

    p(y | S, g, γ) ∝ |W|^½ · |gA|^−½ · Q^(−ν/2)
    A = Z_SᵀWZ_S + I/g      t = Z_SᵀWỹ      Q = ỹᵀWỹ + ‖y‖² − ‖ỹ‖² − tᵀA⁻¹t
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, orth

from ewa_pymc.runtime.threads import blas_threads_for
from ewa_pymc.runtime.types import Array

BACKGROUNDS = np.append(0, 10 ** np.arange(-1.5, 5.1, 0.25))  # γ
_FEW_COLUMNS = 20
_LARGEST_SLAB = 1e5
# A known σ is a prior on σ² that is worth this many rows, so one formula serves both cases.
_KNOWN_DOF = 2**28


class Model(NamedTuple):
    """What the sampler reads. m ≤ min(n, p) is the rank of X."""

    rotated: Array  # (p + 1, m): Zᵀ, and ỹ as the last row
    shrinkage: Array  # (γ, m): W
    squares: Array  # (γ, p + 1): z_jᵀWz_j, and last the Q of the empty support
    products: Array  # (γ, p + 1): z_jᵀWỹ
    log_prior: Array  # (γ,): log of γ's prior mass times |W|^½
    inflation: Array  # (γ,): 1/(mean of W), the variance of a held-out row's residual over σ²
    slabs: Array  # the grid of g, on which its prior is uniform
    odds: Array  # (p,)
    dof: int  # ν


def orthonormal(fixed: Array) -> Array:
    """Orthonormal rows with the span of those of `fixed`, whatever their units."""
    norms = np.linalg.norm(fixed, axis=1)
    return orth(fixed[norms > 0].T / norms[norms > 0]).T


def project_out(basis: Array, vectors: Array) -> Array:
    return vectors - (vectors @ basis.T) @ basis


def _log_background_prior(shrinkage: Array, p: int, background: bool) -> Array:
    """γ = 0 weighs as much as the rest of the grid, from which large γ are cut if p is small.

    A few columns cannot show that large effects are the rule: a free background would absorb three
    clear signals among five columns. So the share of u's prior variance that the data resolve,
    Σ(1 − W)/p, is at most 1 − ½·exp(−p/20). For orthogonal columns, an effect's sd in the
    background is then at most 1.3 standard errors at p = 5, 4.8 at p = 50 and 17 at p = 100.
    """
    allowed = (1 - shrinkage).sum(1) / p <= 1 - np.exp(-p / _FEW_COLUMNS) / 2
    allowed &= background | (BACKGROUNDS == 0)
    mass = np.where(BACKGROUNDS > 0, 1, len(BACKGROUNDS) - 1)
    return np.where(allowed, np.log(mass / mass[allowed].sum()), -np.inf)


def build_model(
    vectors: Array, odds: Array, dof: int, known_sigma: bool, background: bool
) -> Model:
    """The model of standardised columns and, as the last row of `vectors`, y. A known σ is 1."""
    p, n = len(odds), vectors.shape[1]
    root = np.sqrt(odds / p)
    scaled, y = vectors[:-1] * root[:, None], vectors[-1]
    with blas_threads_for(n * p * min(n, p)):
        values, basis = eigh(scaled.T @ scaled if n <= p else scaled @ scaled.T, driver="evd")
        kept = values > values[-1] * len(values) * np.finfo(float).eps
        values, basis = values[kept], basis[:, kept]
        if n <= p:
            rotated = vectors @ basis
        else:  # the scaled X is UD^½Vᵀ, so U is not needed
            lengths = np.sqrt(values)
            rotated = np.vstack([basis * lengths / root[:, None], (scaled @ y) @ basis / lengths])
    shrinkage = 1 / (1 + BACKGROUNDS[:, None] * values)
    squares = shrinkage @ (rotated**2).T
    squares[:, -1] += max(y @ y - rotated[-1] @ rotated[-1], 0) + known_sigma * _KNOWN_DOF
    return Model(
        np.ascontiguousarray(rotated),
        shrinkage,
        squares,
        (shrinkage * rotated[-1]) @ rotated.T,
        _log_background_prior(shrinkage, p, background) + np.log(shrinkage).sum(1) / 2,
        dof / (shrinkage.sum(1) + max(dof - len(values), 0)),
        10 ** np.arange(np.log10(4 / n), np.log10(_LARGEST_SLAB) + 1e-9, 0.25),
        odds,
        _KNOWN_DOF if known_sigma else dof,
    )
