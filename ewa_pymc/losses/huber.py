"""A numeric response with outliers (Huber 1964).

With r = y − η, ℓ = r²/2 up to the knot |r| = 1.345σ, and rises in a straight line beyond it. σ is
the median absolute residual, scaled to be the standard deviation of Gaussian noise.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numba.extending import register_jitable

from ewa_pymc.losses.loss import RowLoss
from ewa_pymc.runtime.types import Array

_KNOT = 1.345  # 95% efficiency under Gaussian noise
_MEDIAN_SIZE = 0.6744897501960817  # of a standard normal
# Beyond the knot ℓ″ is 0. This share of ℓ′/r stands in, so that Newton's steps stay finite.
_OUTER_CURVATURE = 0.01


def _median(values: Array, weights: Array) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


@register_jitable
def slope(y: Array, knot: float, eta: Array) -> Array:
    return np.minimum(np.maximum(eta - y, -knot), knot)


@register_jitable
def value(y: Array, knot: float, eta: Array) -> Array:
    pull = slope(y, knot, eta)
    return pull * (eta - y - pull / 2)


@dataclass(frozen=True)
class Huber(RowLoss):
    knot: float = np.inf  # until σ is known

    name = "huber"
    risk_name = "Huber loss"
    negligible_risk = 1e-12

    def at_sigma(self, sigma: float) -> Self:
        return replace(self, knot=_KNOT * sigma)

    def check(self) -> None:
        """Any finite y will do."""

    def values(self, eta: Array) -> Array:
        return value(self.y, self.knot, eta)

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        outside = np.maximum(abs(eta - self.y) / self.knot, 1)
        return slope(self.y, self.knot, eta), np.where(outside > 1, _OUTER_CURVATURE / outside, 1)

    @property
    def table(self) -> Array:
        return np.array([self.y, np.full(len(self.y), self.knot)])

    def symbolic(self, eta: Any, weights: Array) -> Any:
        pull = (eta - self.y).clip(-self.knot, self.knot)
        return (weights * pull * (eta - self.y - pull / 2)).sum()

    @staticmethod
    def mean(eta: Array) -> Array:
        return eta

    def first_intercept(self, offset: Array, weights: Array) -> float:
        return _median(self.y - offset, weights)

    def information(self, eta: Array, weights: Array) -> Array:
        return weights * np.average(self.derivatives(eta)[1], weights=weights)

    def dispersion(self, eta: Array, weights: Array) -> float:
        sizes = abs(self.y - eta)
        # Where over half of the rows are fitted exactly, the median says nothing.
        return ((_median(sizes, weights) or np.average(sizes, weights=weights)) / _MEDIAN_SIZE) ** 2

    def scores(self, eta: Array, weights: Array) -> dict[str, float]:
        return {"median_error": _median(abs(self.y - eta), weights)}
