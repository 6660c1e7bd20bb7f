"""A numeric response: ℓ = (y − η)²/2, and σ is the noise's standard deviation."""

from typing import Any

import numpy as np

from ewa_pymc.losses.loss import RowLoss
from ewa_pymc.runtime.types import Array


class Gaussian(RowLoss):
    name = "gaussian"
    risk_name = "mean squared error"
    is_quadratic = True
    negligible_risk = 1e-12  # a response without noise is fitted to six digits

    def check(self) -> None:
        with np.errstate(over="ignore"):
            if not np.isfinite(self.y @ self.y):
                raise ValueError("y holds values whose squares overflow. Rescale them.")

    def values(self, eta: Array) -> Array:
        return (self.y - eta) ** 2 / 2

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        return eta - self.y, np.ones_like(eta)

    def symbolic(self, eta: Any, weights: Array) -> Any:
        return (weights * (self.y - eta) ** 2).sum() / 2

    @staticmethod
    def mean(eta: Array) -> Array:
        return eta

    def first_intercept(self, offset: Array, weights: Array) -> float:
        return float(np.average(self.y - offset, weights=weights))

    def dispersion(self, eta: Array, weights: Array) -> float:
        return float(np.average((self.y - eta) ** 2, weights=weights))

    def scores(self, eta: Array, weights: Array) -> dict[str, float]:
        spread = np.average((self.y - np.average(self.y, weights=weights)) ** 2, weights=weights)
        return {"r2": float(1 - self.dispersion(eta, weights) / spread) if spread else np.nan}

    def is_likelihood(self, sigma: float, weights: Array) -> bool:
        return True  # a row's variance is σ²/w

    def log_likelihood(self, eta: Array, sigma: float, weights: Array) -> Array:
        precision = weights / sigma**2
        return np.log(precision / (2 * np.pi)) / 2 - precision * self.values(eta)

    def replicate(
        self, eta: Array, sigma: float, weights: Array, rng: np.random.Generator
    ) -> Array:
        return rng.normal(eta, sigma / np.sqrt(weights))
