"""One posterior π_T: a problem with its λ, T and σ."""

import math
from dataclasses import dataclass

import numpy as np

from ewa_pymc.losses.least_squares import LeastSquares
from ewa_pymc.problem.standardized import Problem
from ewa_pymc.runtime.types import Array


@dataclass(frozen=True)
class Target:
    """log π_T = −‖y − columnsᵀθ‖²/2 − Σ b|θ|, where the standardised coefficients are `unit`·θ."""

    problem: Problem
    lam: float
    temperature: float
    sigma: float

    @property
    def tau(self) -> float:
        """σ²T/n: π_T depends on σ and T through this alone."""
        return self.sigma**2 * self.temperature / self.problem.n

    @property
    def unit(self) -> float:
        return self.sigma * math.sqrt(self.temperature)

    @property
    def y(self) -> Array:
        return self.problem.response / self.unit

    @property
    def b(self) -> Array:
        return self.problem.factors * (self.lam * self.problem.n / self.unit)

    @property
    def least_squares(self) -> LeastSquares:
        columns = self.problem.columns
        return LeastSquares(columns, self.y, self.b, np.full(len(columns), self.problem.n))

    @property
    def prior_scales(self) -> Array:
        """The Laplace scale of each constant column, whose posterior is its prior."""
        problem = self.problem
        return self.tau / (self.lam * problem.data.penalty_factors[~problem.informative])
