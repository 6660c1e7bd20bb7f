"""Counts, by log-linear regression: ℓ = e^η − yη.

σ² is Pearson's dispersion, at least 1, as in a quasi-Poisson model (Wedderburn 1974).
"""

from functools import cached_property
from typing import Any

import numpy as np
from numba.extending import register_jitable
from scipy.special import gammaln, logsumexp, xlogy

from ewa_pymc.losses.loss import RowLoss
from ewa_pymc.losses.separation import is_separable
from ewa_pymc.runtime.types import Array

_LARGEST_ETA = 300.0  # a wild row's rate, and its square, stay finite
_ANSCOMBE = 3 / 8  # √(y + 3/8) has nearly the same variance at any mean (Anscombe 1948)


@register_jitable
def rate(eta: Array) -> Array:
    return np.exp(np.minimum(eta, _LARGEST_ETA))


@register_jitable
def value(y: Array, least: Array, eta: Array) -> Array:
    return rate(eta) - y * np.minimum(eta, _LARGEST_ETA) - least


class Poisson(RowLoss):
    name = "poisson"
    risk_name = "mean deviance"
    ratio_name = "rate ratio"
    least_sigma = 1.0
    negligible_risk = 1e-12  # large counts can be predicted very well

    def check(self) -> None:
        for bad, kind in ((self.y < 0, "negative"), (self.y % 1 != 0, "fractional")):
            if bad.any():
                raise ValueError(
                    f"y must hold counts, but {bad.sum()} of its values are {kind}, such as "
                    f"{self.y[bad][0]:g}. For a rate, pass the counts with offset=log(exposure)."
                )
        if np.count_nonzero(self.y) < 2:
            raise ValueError("y needs at least two counts above zero, for a rate to be tested.")

    @property
    def table(self) -> Array:
        return np.array([self.y, self.least])

    @cached_property
    def least(self) -> Array:
        """Each row's least ℓ."""
        return self.y - xlogy(self.y, self.y)

    def values(self, eta: Array) -> Array:
        return value(self.y, self.least, eta)

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        mean = rate(eta)
        return mean - self.y, mean

    def symbolic(self, eta: Any, weights: Array) -> Any:
        return (weights * (eta.exp() - self.y * eta - self.least)).sum()

    @staticmethod
    def mean(eta: Array) -> Array:
        return rate(eta)

    def first_intercept(self, offset: Array, weights: Array) -> float:
        return float(np.log(weights @ self.y) - logsumexp(offset, b=weights))

    def dispersion(self, eta: Array, weights: Array) -> float:
        mean = rate(np.maximum(eta, -_LARGEST_ETA / 3))
        return float(np.average((self.y - mean) ** 2 / mean, weights=weights))

    def scores(self, eta: Array, weights: Array) -> dict[str, float]:
        return {"dispersion": self.dispersion(eta, weights)}

    def has_finite_fit(self, columns: Array) -> bool:
        zero = self.y == 0
        return not (zero.any() and is_separable(-columns.T[zero], fixed=columns.T[~zero]))

    def is_likelihood(self, sigma: float, weights: Array) -> bool:
        return sigma == 1 and np.allclose(weights, 1)

    def log_likelihood(self, eta: Array, sigma: float, weights: Array) -> Array:
        return -self.values(eta) - self.least - gammaln(self.y + 1)

    def replicate(
        self, eta: Array, sigma: float, weights: Array, rng: np.random.Generator
    ) -> Array:
        return rng.poisson(self.mean(eta))

    @staticmethod
    def misses(y: Array, predicted: Array) -> Array:
        return np.sqrt(y + _ANSCOMBE) - np.sqrt(predicted + _ANSCOMBE)

    @staticmethod
    def within(predicted: Array, reach: Array) -> Array:
        root = np.sqrt(predicted + _ANSCOMBE)
        lower = np.ceil(np.maximum(root - reach, 0) ** 2 - _ANSCOMBE) + 0.0
        upper = np.floor((root + reach) ** 2 - _ANSCOMBE)
        nearest = np.round(predicted)  # so that no interval is empty
        return np.column_stack([np.minimum(lower, nearest), np.maximum(upper, nearest)])
