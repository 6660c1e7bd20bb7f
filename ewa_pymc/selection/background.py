"""A Gaussian background beside the Laplace coefficients, as in a linear mixed model.

A penalty on |β| can follow a direction that many columns share only through a few noisy stand-ins.
Adding u ~ N(0, σ²V) to β lets a ridge fit take the strongest such directions. Integrated out, u
leaves noise of covariance σ²(I + XVXᵀ), so β has the usual posterior on whitened rows.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq

from ewa_pymc.inference.ep.whitening import whitener_of
from ewa_pymc.inference.lasso import lasso_residual_maker
from ewa_pymc.problem.standardized import Problem
from ewa_pymc.runtime.threads import blas_threads_for
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.observations import observations

_RANK = 1e-10  # of the largest eigenvalue


def _prior_shape(problem: Problem) -> Array:
    """Variances in proportion to the Laplace prior's. A flat prior needs no background."""
    rates = np.where(problem.factors > 0, problem.factors, np.inf)
    return (rates.min() / rates) ** 2


@dataclass(frozen=True)
class Mixed(Problem):
    """The problem for β on whitened rows. Its residuals and `to_user` are those of β + u."""

    plain: Problem
    variance: float  # V's largest entry
    whitener: Array

    @classmethod
    def of(cls, plain: Problem, variance: float) -> "Mixed":
        whitener = whitener_of(plain.columns, variance * _prior_shape(plain))
        with blas_threads_for(plain.columns.size * len(whitener)):
            columns = plain.columns @ whitener.T
        sizes = np.sqrt(np.einsum("ij,ij->i", columns, columns) / plain.n)
        columns /= sizes[:, None]
        parts = plain.parts(
            columns=columns,
            response=whitener @ plain.response,
            factors=plain.factors / sizes,
            scales=plain.scales * sizes,
        )
        return cls(**parts, plain=plain, variance=variance, whitener=whitener)

    def _residual(self, coef: Array) -> Array:
        return (self.response - coef @ self.columns) @ self.whitener

    def to_user(self, values: Array, elsewhere: Array | float = 0.0) -> Array:
        plain = self.plain
        background = self.variance * _prior_shape(plain) * (plain.columns @ self._residual(values))
        return plain.to_user(values * (plain.scales / self.scales) + background, elsewhere)

    def rss(self, coef: Array) -> float:
        return float(np.sum(self._residual(coef) ** 2)) + self.outside_rss

    def on_plain_rows(self, residual_maker: Array) -> Array:
        return self.whitener.T @ residual_maker @ self.whitener

    def posed_alike(self, other: Problem) -> Problem:
        other = self.plain.posed_alike(other)
        return Mixed.of(other, self.variance) if other.factors.any() else other

    @cached_property
    def background_df(self) -> float:
        maker = self.on_plain_rows(lasso_residual_maker(self, np.zeros(len(self.columns))))
        return float(len(maker) - np.trace(maker) - np.count_nonzero(self.factors == 0))


def with_background(problem: Problem, share: float) -> Problem:
    """Add a background that alone would spend this share of the degrees of freedom."""
    if not share or not problem.factors.any():
        return problem
    spread = problem.columns * np.sqrt(_prior_shape(problem))[:, None]
    with blas_threads_for(spread.size * spread.shape[1]):
        strengths = np.linalg.eigvalsh(spread.T @ spread)
    strengths = strengths[strengths > _RANK * strengths[-1]]
    df = share * min(len(strengths), observations(problem).number)

    def excess(log_variance: float) -> float:
        return float(np.sum(1 / (1 + math.exp(-log_variance) / strengths))) - df

    odds = df / (len(strengths) - df)  # variance × strength, were all the strengths equal
    low, high = np.log(odds / strengths[[-1, 0]])
    return Mixed.of(problem, math.exp(brentq(excess, low - 1, high + 1)))
