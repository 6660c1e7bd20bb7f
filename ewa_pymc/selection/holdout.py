"""Refits without some rows. Centring and scaling are learnt from the rows that remain."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ewa_pymc.inference.ep.propagation import Approximation, cavities_at, expectation_propagation
from ewa_pymc.inference.lasso import lasso
from ewa_pymc.problem.standardized import Problem, standardized
from ewa_pymc.problem.target import Target
from ewa_pymc.runtime.types import Array

MOST_FOLDS = 10
_TOLERANCE = 1e-2  # posterior sds: far below a prediction's error


def approximate(target: Target, mode: Array, tolerance: float) -> Approximation:
    """EP, started at the Lasso."""
    problem = target.least_squares
    return expectation_propagation(problem, cavities_at(problem, mode / target.unit), tolerance)


class Fold(NamedTuple):
    """Held-out rows, and the problem that the others pose: None if no column varies in them."""

    rows: Array
    problem: Problem | None


def without(problem: Problem, rows: Array, most: Array | float = np.inf) -> Fold:
    """The fold that holds out the rows with these numbers, up to a weight of `most` each."""
    weights, factors = problem.data.row_weights.copy(), problem.data.penalty_factors
    weights[rows] = np.maximum(weights[rows] - most, 0)
    # Unpenalised columns may rest on the held-out rows alone; the prior then has to decide them.
    for tried in (factors, np.where(factors > 0, factors, factors.max() or 1)):
        data = replace(problem.data, row_weights=weights, penalty_factors=tried, groups=None)
        try:
            rest = standardized(
                data, standardize=problem.standardize, fit_intercept=problem.fit_intercept
            )
        except ValueError:
            continue
        rest = replace(rest, rotation=None)  # as large as X, and of no use to a refit
        return Fold(rows, problem.posed_alike(rest))
    return Fold(rows, None)


def group_folds(problem: Problem) -> tuple[Fold, ...]:
    """One fold for each group; more than `MOST_FOLDS` groups are dealt out in turn."""
    data = problem.data
    if data.groups is None:
        return ()
    counted = np.flatnonzero(data.row_weights)
    names, groups = np.unique(data.groups[counted], return_inverse=True)
    if len(names) < 2:
        raise ValueError("groups must hold at least two groups, so that one can be held out.")
    return tuple(
        without(problem, counted[groups % MOST_FOLDS == k])
        for k in range(min(len(names), MOST_FOLDS))
    )


def held_out_residuals(fold: Fold, target: Target, mode: Array) -> Array:
    """The fold's residuals from a refit at `target`'s settings, whose own Lasso is `mode`."""
    data, rest = target.problem.data, fold.problem
    if rest is None:
        mean = np.average(
            np.delete(data.y, fold.rows), weights=np.delete(data.row_weights, fold.rows)
        )
        return data.y[fold.rows] - mean * target.problem.fit_intercept
    coef = lasso(rest, target.lam, target.problem.expand(mode)[rest.informative])
    if target.temperature > 0:
        ep = approximate(replace(target, problem=rest), coef, _TOLERANCE)
        coef = ep.gaussian.mean * target.unit
    return data.y[fold.rows] - rest.y_mean - (data.X[fold.rows] - rest.x_mean) @ rest.to_user(coef)
