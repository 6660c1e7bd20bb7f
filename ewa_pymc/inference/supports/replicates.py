"""Rows in groups that share noise: a random intercept a group, removed by whitening.

The noise of a group has covariance σ²(I + τ·llᵀ), where l holds the roots of its rows' weights.
With s = lᵀl, multiplying by I − (1 − (1 + τs)^−½)·llᵀ/s makes it σ²I. τ maximises the marginal
likelihood, averaged over draws of the support: Monte Carlo EM (Wei and Tanner 1990).
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from ewa_pymc.inference.supports.model import Model
from ewa_pymc.inference.supports.variances import log_likelihood, support_gram
from ewa_pymc.runtime.types import Array

_LARGEST_RATIO = 1e8
_CONSTANT = 1e-6  # a share of y's sum of squares, within groups, that counts as none


class Groups:
    """Operations on arrays with one entry a row along their last axis."""

    def __init__(self, labels: Array, loadings: Array) -> None:
        _, index, self._counts = np.unique(labels, return_inverse=True, return_counts=True)
        self._sizes = np.bincount(index, loadings**2)
        units = loadings / np.sqrt(self._sizes[index])
        self._basis = sparse.csr_array((units, (np.arange(len(index)), index)))

    def whiten(self, vectors: Array, ratio: float) -> Array:
        removed = 1 - 1 / np.sqrt(1 + ratio * self._sizes)
        return vectors - ((vectors @ self._basis) * removed) @ self._basis.T

    def log_determinant(self, ratio: float) -> float:
        return float(np.log1p(ratio * self._sizes).sum())

    def collapse(self, vectors: Array) -> Array:
        """One row a group: its mean, with its mean weight."""
        return (vectors @ self._basis) / np.sqrt(self._counts)

    def constant_within(self, y: Array, residual: Array) -> bool:
        """Whether y repeats in each group, so that a group is one observation and τ is infinite."""
        within = self.whiten(y, np.inf)
        return bool(within @ within <= _CONSTANT * (residual @ residual))


def _log_evidence(model: Model, support: Array) -> float:
    """log p(y | S), summed over g and γ."""
    terms = []
    for weights, total, log_prior in zip(
        model.shrinkage, model.squares[:, -1], model.log_prior, strict=True
    ):
        gram = support_gram(model.rotated, weights, total, support)
        terms += [log_prior + log_likelihood(gram, g, model.dof) for g in model.slabs]
    return float(logsumexp(terms))


def likeliest_ratio(
    groups: Groups, fixed: Array, model_at: Callable[[float], Model], supports: Sequence[Array]
) -> float:
    """τ, by the restricted likelihood. The rows of `fixed` are linearly independent."""

    def loss(log_inflation: float) -> float:
        ratio = np.expm1(log_inflation)
        model, whitened = model_at(ratio), groups.whiten(fixed, ratio)
        volume = groups.log_determinant(ratio) + np.linalg.slogdet(whitened @ whitened.T)[1]
        return volume / 2 - np.mean([_log_evidence(model, support) for support in supports])

    bounds = 0, np.log1p(_LARGEST_RATIO)
    return float(np.expm1(minimize_scalar(loss, bounds=bounds, options={"xatol": 0.05}).x))
