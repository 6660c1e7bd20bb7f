"""A yes-or-no response, by logistic regression: ℓ = log(1 + e^η) − yη, and σ = 1."""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from scipy.special import expit, logit

from ewa_pymc.losses.loss import RowLoss
from ewa_pymc.losses.separation import is_separable
from ewa_pymc.runtime.types import Array


@register_jitable
def value(y: Array, eta: Array) -> Array:
    return np.maximum((1 - 2 * y) * eta, 0) + np.log1p(np.exp(-np.abs(eta)))


@register_jitable
def slope(y: Array, eta: Array) -> Array:
    """The probability less y, in a form that keeps the digits of a small difference."""
    return (1 - 2 * y) / (1 + np.exp(np.minimum((2 * y - 1) * eta, 700)))


class Binomial(RowLoss):
    name = "binomial"
    risk_name = "log loss"
    ratio_name = "odds ratio"
    risk_factor = 1.0
    has_sigma = False

    def check(self) -> None:
        if (rarer := min(self.y.sum(), (1 - self.y).sum())) == 0:
            raise ValueError("y has only one class. A binomial response needs two.")
        if rarer == 1:
            raise ValueError(
                "One of y's classes has only one row, so it cannot be both learnt and tested."
            )

    def values(self, eta: Array) -> Array:
        return value(self.y, eta)

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        slopes = slope(self.y, eta)
        return slopes, abs(slopes) * (1 - abs(slopes))

    def symbolic(self, eta: Any, weights: Array) -> Any:
        import pytensor.tensor as pt

        return (weights * pt.softplus((1 - 2 * self.y) * eta)).sum()

    @staticmethod
    def mean(eta: Array) -> Array:
        return expit(eta)

    def first_intercept(self, offset: Array, weights: Array) -> float:
        return float(logit(np.average(self.y, weights=weights)) - offset.mean())

    def scores(self, eta: Array, weights: Array) -> dict[str, float]:
        # The AUC is the chance that a case outranks a control, with a tie counting half.
        rank = np.unique(eta, return_inverse=True)[1]
        cases, controls = (np.bincount(rank, weights * each) for each in (self.y, 1 - self.y))
        auc = cases @ (np.cumsum(controls) - controls / 2) / (cases.sum() * controls.sum())
        brier = np.average((self.y - expit(eta)) ** 2, weights=weights)
        return {"auc": float(auc), "brier": float(brier)}

    def has_finite_fit(self, columns: Array) -> bool:
        return not is_separable((columns * (2 * self.y - 1)).T)

    def is_likelihood(self, sigma: float, weights: Array) -> bool:
        return np.allclose(weights, 1)

    def log_likelihood(self, eta: Array, sigma: float, weights: Array) -> Array:
        return -self.values(eta)

    def replicate(
        self, eta: Array, sigma: float, weights: Array, rng: np.random.Generator
    ) -> Array:
        return rng.binomial(1, expit(eta))
