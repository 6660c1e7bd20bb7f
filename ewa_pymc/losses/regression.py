"""A loss on a standardised design: what every estimator here is fitted to."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.data.dataset import Data
from ewa_pymc.data.design import Coefficients, Design, standardized
from ewa_pymc.data.replicates import find_replicates
from ewa_pymc.losses.families import FAMILIES
from ewa_pymc.losses.least_squares import RowSites, WorkingProblem, working_problem
from ewa_pymc.losses.loss import Loss
from ewa_pymc.runtime.types import Array


@dataclass(frozen=True)
class Regression:
    """Σ w·ℓ(y, offset + intercept + columnsᵀβ) + nλ Σ factors·|β|, for any λ."""

    design: Design
    loss: Loss
    weights: Array  # with mean 1
    offset: Array
    units: Array  # for each row, numbered from 0: rows of one unit are held out together

    @property
    def n(self) -> int:
        return len(self.weights)

    @property
    def p(self) -> int:
        return len(self.design.columns)

    @property
    def unit_count(self) -> int:
        return int(self.units.max()) + 1

    @property
    def has_intercept(self) -> bool:
        return self.design.centred and not self.loss.is_shift_invariant

    @property
    def samples_intercept(self) -> bool:
        """Whether the intercept is a coordinate of the posterior, or else integrated out."""
        return self.has_intercept and not self.loss.is_quadratic

    @property
    def unpenalised(self) -> int:
        """How many coefficients have a flat prior, the intercept included."""
        return self.has_intercept + int(np.count_nonzero(self.design.factors == 0))

    @property
    def first_intercept(self) -> float:
        """A start for the null model; 0 if there is no intercept."""
        return self.loss.first_intercept(self.offset, self.weights) * self.has_intercept

    def fixed_columns(self, constant: bool) -> Array:
        """The unpenalised columns and last, if asked for, one of ones."""
        free = self.design.columns[self.design.factors == 0]
        return np.vstack([free, np.ones((int(constant), self.n))])

    def eta(self, rule: Coefficients) -> Array:
        """The linear predictor of each row."""
        return self.offset + rule.intercept + rule.coef @ self.design.columns

    def taylor_sites(self, eta: Array) -> RowSites:
        """The loss's second-order expansion at η."""
        _, slope, curvature = self.loss.expansion(eta, self.weights)
        return RowSites.through(eta - self.offset, slope, curvature, self.weights)

    def working(self, sites: RowSites) -> WorkingProblem:
        """The least-squares problem of these sites."""
        intercept = self.samples_intercept
        centred = self.design.centred and not intercept
        return working_problem(self.design.columns, sites, centred=centred, intercept=intercept)

    @cached_property
    def exact_working(self) -> WorkingProblem:
        """That of a quadratic loss, which needs no expansion point."""
        sites = self.taylor_sites(self.offset)
        if self.p >= self.n and (self.weights == 1).all():  # the design itself, with no copy
            response = sites.centre - self.design.centred * sites.centre.mean()
            return WorkingProblem(
                sites, self.design.columns, response, np.full(self.p, float(self.n)), None
            )
        return self.working(sites)

    def working_at(self, eta: Array) -> WorkingProblem:
        """That of the loss's second-order expansion at η."""
        return (
            self.exact_working if self.loss.is_quadratic else self.working(self.taylor_sites(eta))
        )

    def on(self, rows: Array) -> Regression:
        """The regression of a mask of rows, with their own centring and scaling.

        Its design's original columns are this one's standardised columns.
        """
        design, weights = self.design, self.weights[rows]
        part = standardized(
            design.columns.compress(rows, axis=1),
            weights,
            design.factors,
            centred=design.centred,
            standardize=design.standardize,
        )
        units = np.unique(self.units[rows], return_inverse=True)[1]
        return Regression(
            part, self.loss.on(rows), weights / weights.mean(), self.offset[rows], units
        )

    def at_sigma(self, sigma: float) -> Regression:
        """The regression at this noise scale: itself, unless its loss depends on σ."""
        loss = self.loss.at_sigma(sigma)
        return self if loss is self.loss else replace(self, loss=loss)


def _require_proper(regression: Regression, data: Data) -> None:
    """A flat prior needs the data to determine its coefficient."""
    design, features = regression.design, np.array(data.schema.features)
    if not design.informative.any():
        if np.isinf(data.penalty_factors).any():
            raise ValueError("penalty_factor is infinite for every column that varies.")
        raise ValueError(
            "X has no column that varies"
            + (": it has only one sample." if len(data.X) == 1 else ".")
        )
    if blank := features[~design.informative & (data.penalty_factors == 0)].tolist():
        raise ValueError(
            f"penalty_factor is 0 for the constant column {checks.listed(blank, str)}, so nothing "
            "determines its coefficient. Drop the column or penalise it."
        )
    if not len(free := design.columns[design.factors == 0]):
        return
    if (rank := np.linalg.matrix_rank(free)) < len(free):
        raise ValueError(
            f"penalty_factor is 0 for {len(free)} columns of rank {rank}, so the posterior does "
            "not exist. Unpenalised columns must be linearly independent."
        )
    if not regression.loss.has_finite_fit(regression.fixed_columns(regression.has_intercept)):
        names = checks.listed(features[data.penalty_factors == 0].tolist())
        raise ValueError(
            f"The unpenalised columns ({names}) separate the outcomes perfectly for some rows, so "
            "their coefficients are infinite and the posterior does not exist. Give them a "
            "penalty_factor above 0, or drop them."
        )


def regression_of(
    data: Data, *, standardize: bool = True, fit_intercept: bool = True
) -> Regression:
    """The regression that this data poses. It shares no array with the user's."""
    loss = FAMILIES[data.response.family](data.response.values)
    loss.check()
    columns = np.array(data.X.T, order="C")
    units = find_replicates(columns) if data.groups is None else data.groups
    design = standardized(
        columns,
        data.weights,
        data.penalty_factors,
        centred=fit_intercept or loss.is_shift_invariant,
        standardize=standardize,
    )
    rows = len(data.weights)
    offset = np.zeros(rows) if data.offset is None else data.offset
    regression = Regression(
        design, loss, data.weights, offset, np.arange(rows) if units is None else units
    )
    _require_proper(regression, data)
    return regression
