"""Debiased estimates and their errors, with the aggregate over supports as the pilot.

As in the debiased Lasso (Zhang and Zhang 2014), coefficient j is estimated with no penalty on β_j,
while the others are held by a prior. Here that prior is Gaussian, and each column's variance comes
from its mean square under the aggregate: likely signals are all but free, and the rest all but
absent. With H the loss's Hessian in η at that ridge fit, g its slope, and x̃_j what the ridge
leaves of column j,

    estimate_j = x̃_jᵀ(Hη − g)/x̃_jᵀHx_j

The squared error is a sandwich variance, plus the mean square of the bias that the other columns
would leave if the aggregate's draws were the truth.

Log odds and log hazards shrink towards zero when a signal is missed (Gail, Wieand and Piantadosi
1984), and wide data cannot rule that out. So for those losses the estimate is made with a large
background, and its distance from the one made without counts as error.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from ewa_pymc.inference.ridge import ridge_eta
from ewa_pymc.inference.supports.evidence import Evidence
from ewa_pymc.intervals.sandwich import left_out_residuals, sandwich
from ewa_pymc.losses.loss import RowLoss
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array

_LEAN = 0.1  # the least background of a loss without σ, in units of its noise
_MOST_HIDDEN = 16  # a variance of η
_FREE = 1e7  # a prior variance, in squared standard errors, beyond which rounding would show
_BIAS_DRAWS = 50
_UNDETERMINED = 1e-13  # of a column's information, left to it by the others


class Caution(NamedTuple):
    """How much lighter than the aggregate the prior is."""

    own: float  # times a column's mean square
    shared: float  # times the sum of the mean squares, shared among all the columns
    hidden: float  # the large background, in units of the noise


# With less caution, a signal that the aggregate misses or misplaces is covered too seldom.
ANY_COLUMN = Caution(own=16, shared=1.5, hidden=4)
DISCOVERED = Caution(own=4, shared=0, hidden=0)


class Estimates(NamedTuple):
    """(centre − truth)/error is about Student's t with `dof` degrees of freedom."""

    centre: Array
    error: Array
    dof: Array


def _root(columns: Array) -> Array:
    """At most n rows with the same columnsᵀ·columns."""
    if len(columns) <= columns.shape[1]:
        return columns
    values, vectors = np.linalg.eigh(columns.T @ columns)
    return (vectors * np.sqrt(values.clip(0))).T


class _Ridge:
    """The fit under prior variances, which are in units of σ². Unpenalised columns have none."""

    def __init__(self, regression: Regression, variances: Array) -> None:
        design, loss, weights = regression.design, regression.loss, regression.weights
        fixed = regression.fixed_columns(regression.has_intercept)
        basis, self._triangle = np.linalg.qr(fixed.T)
        held = variances > 0
        self._columns = np.vstack(
            [basis.T, _root(design.columns[held] * np.sqrt(variances[held, None]))]
        )
        penalties = 1.0 * (np.arange(len(self._columns)) >= len(fixed))
        self.regression, self.eta = regression, ridge_eta(regression, self._columns, penalties)
        self.slope = loss.expansion(self.eta, weights).slope
        self.information = np.maximum(loss.information(self.eta, weights), 1e-100)
        self._curved = self.times_hessian(self._columns)
        self._penalty = np.diag(penalties)
        self._inverse = scipy.linalg.cho_solve(
            scipy.linalg.cho_factor(self._curved @ self._columns.T + self._penalty), self._columns
        )

    def hat_basis(self) -> Array:
        """B, where the hat matrix of the rows' own information is BᵀB."""
        weighted = self._columns * np.sqrt(self.information)
        lower = np.linalg.cholesky(weighted @ weighted.T + self._penalty)
        return scipy.linalg.solve_triangular(lower, weighted, lower=True)

    def times_hessian(self, columns: Array) -> Array:
        loss, weights = self.regression.loss, self.regression.weights
        if isinstance(loss, RowLoss):
            return columns * self.information
        return loss.times_hessian(columns, self.eta, weights)

    def contrasts(self, chosen: Array) -> tuple[Array, Array]:
        """Each x̃_j/x̃_jᵀHx_j, and whether the unpenalised columns leave nothing of x_j."""
        design = self.regression.design
        columns, free = design.columns[chosen], design.factors == 0
        left = columns - (columns @ self._curved.T) @ self._inverse
        own = np.linalg.solve(self._triangle, self._inverse[: len(self._triangle)])
        left[free[chosen]] = own[(np.cumsum(free) - 1)[chosen[free[chosen]]]]
        curved = self.times_hessian(columns)
        kept = np.vecdot(left, curved)
        lost = ~free[chosen] & (kept <= _UNDETERMINED * np.vecdot(columns, curved))
        return left / np.where(lost, 1, kept)[:, None], lost

    def estimates(self, contrasts: Array) -> Array:
        fitted = self.eta - self.regression.offset
        return contrasts @ (self.times_hessian(fitted) - self.slope)


def _sandwich(ridge: _Ridge, contrasts: Array, curved: Array) -> tuple[Array, Array]:
    """The variance, which for a loss without σ is at least the model's own."""
    regression, roots = ridge.regression, np.sqrt(ridge.information)
    left_out = left_out_residuals(-ridge.slope / roots, ridge.hat_basis(), regression.units)
    if regression.loss.has_sigma:
        return sandwich(contrasts * roots, left_out, regression.units)
    variance, dof = sandwich(contrasts, left_out * roots, regression.units)
    return np.maximum(variance, (contrasts * curved) @ regression.weights), dof


def debiased(
    evidence: Evidence, chosen: Array, caution: Caution, stand_ins: Array | None = None
) -> Estimates:
    """For the `chosen` columns of the design.

    `stand_ins` gives each column itself, or else the one that takes its place in the model.
    """
    found, regression, sites = evidence
    design, has_sigma = regression.design, regression.loss.has_sigma
    penalised, precision = np.flatnonzero(design.factors), np.mean(sites.precision)
    noise = found.sigma**2 * (1 + np.nan_to_num(found.group_ratio, posinf=0))
    squares, shares = np.zeros((2, regression.p))
    squares[penalised], shares[penalised] = found.draws.power(2).mean(0), 1 / len(penalised)
    truths = np.zeros((_BIAS_DRAWS, regression.p))
    thinned = np.linspace(0, found.draws.shape[0] - 1, _BIAS_DRAWS).astype(int)
    truths[:, penalised] = found.draws[thinned].toarray()
    if stand_ins is not None:
        kept = stand_ins == np.arange(regression.p)
        squares = np.bincount(stand_ins, squares, regression.p)
        truths, shares = truths * kept, shares * kept

    background = np.median(found.backgrounds) * found.sigma**2 / precision
    background += (
        (noise / precision + caution.shared * squares.sum()) if has_sigma else _LEAN / precision
    )
    variances = (caution.own * squares + background * shares) / (noise if has_sigma else 1)
    variances /= max(variances.max() * sites.precision.sum() / _FREE, 1)
    ridge = _Ridge(regression, variances)
    contrasts, lost = ridge.contrasts(chosen)
    centre, curved = ridge.estimates(contrasts), ridge.times_hessian(contrasts)
    variance, dof = _sandwich(ridge, contrasts, curved)
    variance += np.mean((truths @ design.columns @ curved.T - truths[:, chosen]) ** 2, axis=0)
    if caution.hidden and not has_sigma:
        hidden = min(caution.hidden / precision, _MOST_HIDDEN)
        hidden *= min(regression.p / regression.n, 1) ** 2  # more rows leave less room to hide
        ridge, lean = _Ridge(regression, variances + hidden * shares), centre
        centre = ridge.estimates(ridge.contrasts(chosen)[0])
        variance += (centre - lean) ** 2
    return Estimates(centre, np.where(lost, np.inf, np.sqrt(variance)), dof)
