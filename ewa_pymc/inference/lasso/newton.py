"""The Lasso, argmin Σ w·ℓ(y, η) + nλ Σ f_j|β_j|, by proximal Newton steps on a working set.

Each step minimises the loss's quadratic expansion with the penalty, over the columns that are
nonzero or that breach the optimality conditions (Friedman, Hastie and Tibshirani 2010; Lee, Sun
and Saunders 2014). Fits to several subsets of the rows step together, so that one pass over X
serves them all.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.data.design import Coefficients
from ewa_pymc.inference.lasso.active_set import minimise
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.threads import blas_threads_for, map_on_cores
from ewa_pymc.runtime.types import Array

_SLACK = 1e-10  # of the penalty: a smaller breach of the optimality conditions is rounding
_ROUNDING = 1e-14  # of the largest score that the null model could have
_LEAST_GROWTH = 32  # columns that may join a working set at a time
_NEAR = 0.7  # of the penalty: a column whose score is smaller may leave a working set
_DRIFT = 0.15  # of the curvature. A step with a Hessian this stale leaves as much of the error
_MOST_STEPS = 200
_MOST_HALVINGS = 40
_WORTH_THREADS = 2**15  # numbers in a working set's columns
_CHUNK = 2**18  # numbers


class Fits(NamedTuple):
    """One Lasso for each subset of the rows, on the whole design's columns."""

    intercepts: Array
    coefs: Array
    etas: Array  # of all the rows, in the subset or not

    def rule(self, subset: int) -> Coefficients:
        return Coefficients(float(self.intercepts[subset]), self.coefs[subset])


def _own_factors(regression: Regression, weights: Array) -> Array:
    """Each subset's n·f, as if it had standardised the columns itself. ∞ where one is constant."""
    design, counts = regression.design, weights.sum(axis=1, keepdims=True)
    shares = weights / np.maximum(counts, 1)
    chunks = np.array_split(design.columns, 1 + design.columns.size // _CHUNK)
    squares = np.hstack([shares @ (chunk**2).T for chunk in chunks])
    variances = squares - design.centred * (shares @ design.columns.T) ** 2
    scales = np.sqrt(np.maximum(variances, 0)) if design.standardize else 1
    return np.where(variances > 1e-12 * squares, counts * design.factors * scales, np.inf)


class _WorkingSet:
    """Some columns with their Hessian, from which the intercept is profiled out.

    The Hessian is that at `eta`, and is kept while the rows' curvature stays near `curvature`.
    """

    def __init__(self, regression: Regression, weights: Array) -> None:
        self.regression, self.weights = regression, weights
        self.members, self.means, self.gram = np.empty(0, int), np.empty(0), np.empty((0, 0))
        self.eta = self.curvature = np.zeros(regression.n)

    def is_stale(self, curvature: Array, drift: float) -> bool:
        return bool(abs(curvature - self.curvature).sum() > drift * self.curvature.sum())

    def update(self, stay: Array, new: Array) -> None:
        """Keep the members in the mask `stay`, and add `new`."""
        regression, curvature = self.regression, self.curvature
        self.members, kept = np.concatenate([self.members[stay], new]), np.count_nonzero(stay)
        columns = regression.design.columns[self.members]
        means = columns[kept:] @ curvature * (regression.has_intercept / curvature.sum())
        pulled = regression.loss.times_hessian(
            columns[kept:] - means[:, None], self.eta, self.weights
        )
        gram = np.empty((len(columns), len(columns)))
        gram[:kept, :kept] = self.gram if stay.all() else self.gram[stay][:, stay]
        gram[kept:] = pulled @ columns.T
        gram[:kept, kept:] = gram[kept:, :kept].T
        self.means, self.gram = np.concatenate([self.means[stay], means]), gram


class LassoSolver:
    """Solves for each mask of rows in `subsets`, at one λ after another. Each starts the next."""

    def __init__(self, regression: Regression, subsets: Array) -> None:
        self._regression = regression
        weights = regression.weights * subsets
        weights *= (subsets.sum(axis=1) / weights.sum(axis=1))[:, None]
        self._weights, self._factors = weights, _own_factors(regression, weights)
        self._sets = [_WorkingSet(regression, each) for each in weights]
        self._intercepts = np.full(len(subsets), regression.first_intercept)
        self._coefs = np.zeros((len(subsets), regression.p))
        self._evaluate()
        self._rounding = _ROUNDING * np.sqrt(regression.n) * np.linalg.norm(self._slopes, axis=1)
        self._noise = _ROUNDING * self._values  # of an objective
        self.null = self._solve(np.full(self._coefs.shape, np.inf), _ROUNDING)

    def _evaluate(self) -> None:
        regression, columns = self._regression, self._regression.design.columns
        used = np.flatnonzero(self._coefs.any(axis=0))
        part = used if 2 * len(used) < len(columns) else slice(None)
        with blas_threads_for(columns.size * len(self._coefs)):
            self._etas = self._coefs[:, part] @ columns[part]
            self._etas += regression.offset + self._intercepts[:, None]
            self._values, self._slopes, self._curvatures = regression.loss.expansion(
                self._etas, self._weights
            )
            self._scores = -self._slopes @ columns.T

    def _step(
        self, k: int, penalties: Array, breaching: Array, drift: float
    ) -> tuple[float, Array]:
        """Subset k's Newton step: the intercept's change, and the working set's new values."""
        regression, working, coef = self._regression, self._sets[k], self._coefs[k]
        scores, members = self._scores[k], working.members
        stay = (coef[members] != 0) | (abs(scores[members]) >= _NEAR * penalties[members])
        outside = breaching | (coef != 0)
        stale = working.is_stale(self._curvatures[k], drift)
        if not stale and 2 * len(members) < regression.n:
            stay[:] = True  # their Hessian is dear to compute again, and cheap to keep
        outside[members[stay]] = False
        new, most = np.flatnonzero(outside), max(_LEAST_GROWTH, 2 * int(np.count_nonzero(coef)))
        if len(new) > most:
            excess = np.where(coef[new] != 0, np.inf, abs(scores[new]) - penalties[new])
            new = new[np.argpartition(-excess, most)[:most]]
        if stale:
            working.eta, working.curvature = self._etas[k], self._curvatures[k] + 1e-300
            working.update(np.zeros_like(stay), np.concatenate([members[stay], new]))
        elif new.size:
            working.update(stay, new)

        members, pull = working.members, -self._slopes[k].sum() * regression.has_intercept
        values, penalties = coef[members], penalties[members]
        slack = _SLACK * penalties + self._rounding[k]
        minimise(working.gram, scores[members] - pull * working.means, penalties, slack, values)
        return pull / working.curvature.sum() - working.means @ (values - coef[members]), values

    def _objectives(self, penalties: Array) -> Array:
        subsets, columns = np.nonzero(self._coefs)
        terms = penalties[subsets, columns] * abs(self._coefs[subsets, columns])
        return self._values + np.bincount(subsets, terms, len(penalties))

    def _breaching(self, penalties: Array) -> Array:
        limits = penalties * (1 + _SLACK) + self._rounding[:, None]
        return (abs(self._scores) > limits) & (self._coefs == 0)

    def _solve(self, penalties: Array, tolerance: float) -> Fits:
        regression, objectives = self._regression, self._objectives(penalties)
        pending, breaching = np.ones(len(penalties), bool), self._breaching(penalties)
        drift = _DRIFT if tolerance > 1e-6 else _SLACK
        for _ in range(_MOST_STEPS):
            before = self._intercepts.copy(), self._coefs.copy()

            def step(k: int, breaching: Array = breaching, drift: float = drift) -> None:
                change, values = self._step(k, penalties[k], breaching[k], drift)
                self._intercepts[k] += change
                self._coefs[k, self._sets[k].members] = values

            if len(self._sets[0].members) * regression.n > _WORTH_THREADS:
                map_on_cores(step, np.flatnonzero(pending).tolist())
            else:
                for k in np.flatnonzero(pending).tolist():
                    step(k)
            gains = self._backtrack(before, objectives, penalties)
            objectives, breaching = objectives - gains, self._breaching(penalties)
            # One step solves a quadratic loss on the working set, but for rounding.
            settled = regression.loss.is_quadratic and tolerance > _ROUNDING
            enough = np.where(breaching.any(axis=1), _ROUNDING, np.inf if settled else tolerance)
            pending &= gains > enough * (objectives + 1e-300)
            if not pending.any():
                break
            # Near interpolation one row's stale curvature can stall the steps, so allow ever less.
            drift /= 2
        return Fits(self._intercepts.copy(), self._coefs.copy(), self._etas)

    def _backtrack(self, before: tuple[Array, Array], objectives: Array, penalties: Array) -> Array:
        """Halve the steps that raised their objective, and return by how much each has fallen."""
        moved = (self._intercepts != before[0]) | (self._coefs != before[1]).any(axis=1)
        for _ in range(_MOST_HALVINGS):
            self._evaluate()
            gains = objectives - self._objectives(penalties)
            worse = moved & ~(gains >= -_SLACK * objectives - self._noise)
            if self._regression.loss.is_quadratic or not worse.any():
                break
            for now, then in zip((self._intercepts, self._coefs), before, strict=True):
                now[worse] = (now[worse] + then[worse]) / 2
        else:
            self._evaluate()
        return gains

    def solve(self, lam: float, tolerance: float, start: Fits | None = None) -> Fits:
        """The fits at λ, once a step gains less than the share `tolerance` of the objective.

        At λ = ∞ only the unpenalised columns are in.
        """
        if start is not None and start.etas is not self._etas:
            self._intercepts, self._coefs = start.intercepts.copy(), start.coefs.copy()
            self._evaluate()
        return self._solve(np.where(self._factors > 0, lam, 0) * self._factors, tolerance)

    def entering_lam(self) -> float:
        """The λ below which some subset's present fit would take in another column."""
        with np.errstate(divide="ignore", invalid="ignore"):
            lams = abs(self._scores) / self._factors
        real = (self._factors > 0) & (abs(self._scores) > 10 * self._rounding[:, None])
        return float(lams.max(where=real & (self._coefs == 0), initial=0))


def _share_between_copies(regression: Regression, rule: Coefficients, lam: float) -> None:
    """Spread each coefficient evenly over its column's copies, as the limit T → 0 does."""
    columns, factors, coef = regression.design.columns, regression.design.factors, rule.coef
    scores = columns @ regression.loss.expansion(regression.eta(rule), regression.weights).slope
    tied = (factors > 0) & (abs(scores) > regression.n * lam * factors * (1 - 1e-6))
    idle = np.flatnonzero(tied & (coef == 0))
    for j in np.flatnonzero(tied & (coef != 0)) if idle.size else ():
        signs = np.sign(columns[idle] @ columns[j])
        same = abs(signs[:, None] * columns[idle] - columns[j]).max(axis=1) < 1e-11
        coef[j] /= 1 + same.sum()
        coef[idle[same]] += signs[same] * coef[j]


def lasso(regression: Regression, lam: float, start: Coefficients | None = None) -> Coefficients:
    """The Lasso of all the rows, to rounding. `start`, from a nearby λ, only saves time."""
    solver = LassoSolver(regression, np.ones((1, regression.n), bool))
    fits = (
        None if start is None else Fits(np.array([start.intercept]), start.coef[None], np.empty(0))
    )
    rule = solver.solve(lam, _ROUNDING, fits).rule(0)
    _share_between_copies(regression, rule, lam)
    return rule
