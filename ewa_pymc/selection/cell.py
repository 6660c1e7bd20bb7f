"""The deterministic answer at one λ and T: the Lasso, EP, and the risk that they imply."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import blas

from ewa_pymc.inference.ep.propagation import TOLERANCE, Approximation
from ewa_pymc.inference.lasso import lasso, lasso_residual_maker
from ewa_pymc.problem.standardized import Problem
from ewa_pymc.problem.target import Target
from ewa_pymc.runtime.threads import blas_threads_for
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.holdout import (
    MOST_FOLDS,
    Fold,
    approximate,
    group_folds,
    held_out_residuals,
    without,
)
from ewa_pymc.selection.observations import mean_square, observations
from ewa_pymc.selection.sensitivity import ep_sensitivity, lasso_sensitivity

HIGH_LEVERAGE = 0.8  # above this, dividing by 1 − h magnifies the approximation's error
_TELLING = 0.03  # of the whole error: a row whose own leverage adds more is checked by a refit
LEAST_SIGMA = 1e-6  # of y's root mean square: keeps a posterior when y has no noise
_MOST_SIGMA_STEPS = 30
_CHUNK = 2048  # rows


def _quadratic_forms(rows: Array, symmetric: Array) -> Array:
    """qᵀ·symmetric·q for each row q, from one triangle: half the work, and no copy of `rows`."""
    triangle = np.asfortranarray(np.tril(symmetric) + np.tril(symmetric, -1))
    with blas_threads_for(rows.size * len(symmetric)):
        return np.concatenate(
            [
                np.einsum("ij,ij->i", blas.dtrmm(1.0, triangle, chunk, side=1, lower=True), chunk)
                for chunk in np.split(rows, range(_CHUNK, len(rows), _CHUNK))
            ]
        )


@dataclass(frozen=True)
class Cell:
    """`approximation` is None at T = 0. Coefficients are standardised.

    `settle` fills in the last three fields, which the cells of a grid do without.
    """

    target: Target
    lasso: Array
    approximation: Approximation | None
    folds: tuple[Fold, ...] = ()  # given groups
    chosen: Mapping[str, str] = field(
        default_factory=lambda: dict.fromkeys(("lam", "temperature", "sigma"), "Given.")
    )
    risk_curve: Array = field(default_factory=lambda: np.empty((0, 3)))
    debiased: Array | None = None

    def annotated(self, **records: Any) -> "Cell":
        """A copy with some of the last three fields set, which keeps what has been computed."""
        cell = copy.copy(self)
        vars(cell).update(records)
        return cell

    @property
    def coef(self) -> Array:
        if self.approximation is None:
            return self.lasso
        return self.approximation.gaussian.mean * self.target.unit

    @cached_property
    def sensitivity(self) -> Array:
        """d coef/d log λ."""
        if self.approximation is None:
            return lasso_sensitivity(self.target.problem, self.target.lam, self.lasso)
        return ep_sensitivity(self.approximation) * self.target.unit

    @property
    def H(self) -> float:
        """λ Σ f_j(|m_j| − m_j·E[sign β_j]). Only rounding can take a term outside [0, τ]."""
        if (ep := self.approximation) is None:
            return 0.0
        wrong_side = np.minimum(ep.prob_positive, 1 - ep.prob_positive)
        terms = np.clip(2 * self.target.b * abs(ep.mean) * wrong_side, 0, 1)
        return self.target.tau * float(terms.sum())

    @cached_property
    def residual_maker(self) -> Array:
        """I minus the hat matrix, on the problem's (perhaps compressed) rows."""
        problem = self.target.problem
        with blas_threads_for(len(problem.response) ** 3):
            if self.approximation is None:
                return problem.on_plain_rows(lasso_residual_maker(problem, self.lasso))
            return problem.on_plain_rows(self.approximation.gaussian.residual_maker())

    @property
    def df(self) -> float:
        maker = self.residual_maker
        return float(len(maker) - np.trace(maker)) + self.target.problem.fit_intercept

    @cached_property
    def training_mse(self) -> float:
        return self.target.problem.rss(self.coef) / self.target.problem.n

    @property
    def residual_share(self) -> float:
        """1 − df/n."""
        return max(1 - self.df / observations(self.target.problem).number, 1e-9)

    @property
    def even_risk(self) -> float:
        """Generalised cross-validation: the leave-one-out error if all leverages were equal."""
        return self.training_mse / self.residual_share**2

    @property
    def residual_sigma(self) -> float:
        """√(RSS/(n − df))."""
        sigma = math.sqrt(self.training_mse / self.residual_share)
        return max(sigma, LEAST_SIGMA * response_scale(self.target.problem))

    @property
    def sure(self) -> float:
        """Stein's unbiased estimate of ‖X(β* − coef)‖²/n."""
        spent = 2 * self.df / self.target.problem.n
        return self.training_mse + self.target.sigma**2 * (spent - 1)

    @cached_property
    def residuals(self) -> Array:
        problem, coef = self.target.problem, self.target.problem.to_user(self.coef)
        return problem.data.y - problem.y_mean - (problem.data.X @ coef - problem.x_mean @ coef)

    @cached_property
    def leverage(self) -> Array:
        """The h of each row's observation."""
        problem, maker = self.target.problem, self.residual_maker
        if (rotation := problem.rotation) is None:
            leverage = 1 - np.diag(maker)
        else:
            leverage = _quadratic_forms(rotation, np.eye(len(maker)) - maker)
        weights = problem.data.row_weights
        per_weight = leverage / np.where(weights > 0, weights, 1)
        return (per_weight + problem.fit_intercept / problem.n) * observations(problem).weight

    @cached_property
    def quick_residuals(self) -> Array:
        """`loo_residuals` without the refits of single rows."""
        if not self.folds:
            return self.residuals / np.maximum(1 - self.leverage, 1e-9)
        residuals = np.zeros(len(self.target.problem.data.y))
        for fold in self.folds:
            residuals[fold.rows] = held_out_residuals(fold, self.target, self.lasso)
        return residuals

    @cached_property
    def loo_residuals(self) -> Array:
        """Each row's residual from a fit without it or, given groups, without its group."""
        problem, residuals = self.target.problem, self.quick_residuals.copy()
        count, weight, label = observations(problem)
        if not self.folds and count > 1:
            # Leaving out a row that moves the mean by under a posterior sd is a linear change.
            move = abs(residuals) * np.sqrt(weight * abs(self.leverage * (1 - self.leverage)))
            added = weight * (residuals**2 - (self.residuals / self.residual_share) ** 2)
            telling = added > _TELLING * problem.n * self.even_risk
            doubtful = telling | (self.leverage > HIGH_LEVERAGE)
            high = np.flatnonzero(doubtful & (move >= self.target.unit))
            turn = np.unique(label[high], return_inverse=True)[1] % MOST_FOLDS  # all may be high
            for rows in (high[turn == k] for k in np.unique(turn)):
                fold = without(problem, rows, weight[rows])
                residuals[rows] = held_out_residuals(fold, self.target, self.lasso)
        return residuals

    @property
    def loo_mse(self) -> float:
        return mean_square(self.target.problem, self.loo_residuals)[0]

    @property
    def loo_se(self) -> float:
        return mean_square(self.target.problem, self.loo_residuals)[1]


def response_scale(problem: Problem) -> float:
    """The root mean square of y, after any centring."""
    return math.sqrt(problem.total_ss / problem.n)


def _first_sigma(near: Cell, mode: Array) -> float:
    """`near`'s σ, moved as the Lasso's residuals have moved on the way to `mode`."""
    problem, sigma = near.target.problem, near.residual_sigma
    change = (problem.rss(mode) - problem.rss(near.lasso)) / (problem.n * near.residual_share)
    return min(math.sqrt(max(sigma**2 + change, sigma**2 / 4)), 2 * response_scale(problem))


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
    folds = group_folds(problem) if near is None else near.folds

    def at(value: float) -> Cell:
        target = Target(problem, lam, temperature, value)
        ep = approximate(target, mode, tolerance) if temperature > 0 else None
        return Cell(target, mode, ep, folds)

    if sigma is not None:
        return at(sigma)
    if not problem.total_ss:
        raise ValueError("y is constant, so there is no noise to estimate. Pass sigma.")
    if near is None or temperature == 0:
        near = Cell(Target(problem, lam, 0, 1), mode, None)
    cell, previous = at(_first_sigma(near, mode)), None
    for _ in range(_MOST_SIGMA_STEPS):
        point = math.log(cell.target.sigma)
        gap = math.log(cell.residual_sigma) - point
        if abs(gap) < 10 * tolerance:
            break
        slope = -1.0 if previous is None else (gap - previous[1]) / (point - previous[0])
        previous = point, gap
        step = np.clip(-gap / np.clip(slope, -4, -0.25), -2, 2)  # secant, kept downhill
        cell = at(math.exp(point + step))
    return cell
