"""One posterior π_T ∝ exp(−V(β)/T): a regression with its λ, T and σ."""

import math
from dataclasses import dataclass

import numpy as np

from ewa_pymc.data.design import Coefficients
from ewa_pymc.losses.least_squares import LeastSquares, WorkingProblem
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array


@dataclass(frozen=True)
class Posterior:
    """EP and the samplers work on θ, the standardised coefficients divided by `unit`.

    θ ends with the intercept, where that is sampled.
    """

    regression: Regression
    lam: float
    temperature: float
    sigma: float

    @property
    def unit(self) -> float:
        return self.sigma * math.sqrt(self.temperature)

    @property
    def tau(self) -> float:
        """σ²T/n. A coefficient's prior is Laplace with the scale τ/(λf)."""
        return self.sigma**2 * self.temperature / self.regression.n

    def least_squares(self, working: WorkingProblem) -> LeastSquares:
        """The density of θ, with the loss replaced by `working`."""
        regression = self.regression
        b = regression.design.factors * (self.lam * regression.n / self.unit)
        b = np.append(b, [0.0] * regression.samples_intercept)
        return LeastSquares(working.columns, working.response / self.unit, b, working.norms)

    def theta_of(self, rule: Coefficients) -> Array:
        return (
            np.append(rule.coef, [rule.intercept] * self.regression.samples_intercept) / self.unit
        )

    def rule_of(self, theta: Array) -> Coefficients:
        """The inverse of `theta_of`. An intercept that was integrated out is at its mean."""
        regression, values = self.regression, theta * self.unit
        if regression.samples_intercept:
            return Coefficients(float(values[-1]), values[:-1])
        return Coefficients(regression.first_intercept, values)
