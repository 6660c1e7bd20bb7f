"""The deterministic answer at one λ and T: the Lasso, EP, and the risk that they imply."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ewa_pymc.approximation.ep import TOLERANCE, Approximation, expectation_propagation
from ewa_pymc.approximation.lasso import lasso, lasso_residual_maker
from ewa_pymc.problem.standardized import Problem
from ewa_pymc.problem.target import Target
from ewa_pymc.runtime.jit import Array
from ewa_pymc.runtime.threads import blas_threads_for

_LEAST_SIGMA = 1e-6  # of y's root mean square: keeps a posterior when y has no noise
_MOST_SIGMA_STEPS = 30


@dataclass(frozen=True)
class Cell:
    """`approximation` is None at T = 0. Coefficients are standardised."""

    target: Target
    lasso: Array
    approximation: Approximation | None

    @property
    def coef(self) -> Array:
        if self.approximation is None:
            return self.lasso
        return self.approximation.gaussian.mean * self.target.unit

    @cached_property
    def residual_maker(self) -> Array:
        """I minus the hat matrix, on the problem's (perhaps compressed) rows."""
        problem = self.target.problem
        with blas_threads_for(len(problem.response) ** 3):
            if self.approximation is None:
                return lasso_residual_maker(problem, self.lasso)
            return self.approximation.gaussian.residual_maker()

    @property
    def df(self) -> float:
        maker = self.residual_maker
        return float(len(maker) - np.trace(maker)) + self.target.problem.fit_intercept

    @property
    def residual_sigma(self) -> float:
        """√(RSS/(n − df))."""
        problem = self.target.problem
        variance = problem.rss(self.coef) / max(problem.n - self.df, 1e-6)
        return max(math.sqrt(variance), _LEAST_SIGMA * _response_scale(problem))

    @cached_property
    def loo_residuals(self) -> Array:
        """Approximate leave-one-out residuals. A row of weight w counts as w rows."""
        problem, data = self.target.problem, self.target.problem.data
        coef, maker, rotation = problem.to_user(self.coef), self.residual_maker, problem.rotation
        if rotation is None:
            leverage = 1 - np.diag(maker)
        else:
            leverage = np.einsum("ij,ij->i", rotation - rotation @ maker, rotation)
        weights = np.where(data.row_weights > 0, data.row_weights, 1)
        leverage = (leverage / weights + problem.fit_intercept / problem.n) * np.minimum(weights, 1)
        residuals = data.y - problem.y_mean - (data.X @ coef - problem.x_mean @ coef)
        return residuals / np.maximum(1 - leverage, 1e-6)

    @property
    def loo_mse(self) -> float:
        weights = self.target.problem.data.row_weights
        return float(np.average(self.loo_residuals**2, weights=weights))


def _response_scale(problem: Problem) -> float:
    return math.sqrt(problem.rss(np.zeros(len(problem.columns))) / problem.n)


def solve_cell(
    problem: Problem,
    lam: float,
    temperature: float,
    sigma: float | None,
    near: Cell | None = None,
    tolerance: float = TOLERANCE,
) -> Cell:
    """Solve one cell. With no `sigma`, find the σ that equals its own fit's `residual_sigma`.

    `near`, a cell at neighbouring settings, only saves time.
    """
    mode = lasso(problem, lam, None if near is None else near.lasso)

    def at(value: float, start: Array | Approximation) -> Cell:
        target = Target(problem, lam, temperature, value)
        ep = expectation_propagation(target, start, tolerance) if temperature > 0 else None
        return Cell(target, mode, ep)

    if sigma is not None:
        return at(sigma, mode)
    if not problem.rss(np.zeros(len(mode))):
        raise ValueError("y is constant, so there is no noise to estimate. Pass sigma.")
    if near is None or temperature == 0:
        near = Cell(Target(problem, lam, 0, 1), mode, None)
    cell, previous = at(min(near.residual_sigma, _response_scale(problem) * 2), mode), None
    for _ in range(_MOST_SIGMA_STEPS):
        point = math.log(cell.target.sigma)
        gap = math.log(cell.residual_sigma) - point
        if abs(gap) < 10 * tolerance:
            break
        slope = -1.0 if previous is None else (gap - previous[1]) / (point - previous[0])
        previous = point, gap
        step = np.clip(-gap / np.clip(slope, -4, -0.25), -2, 2)  # secant, kept downhill
        cell = at(math.exp(point + step), cell.approximation or mode)
    return cell
