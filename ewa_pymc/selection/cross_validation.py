"""The one definition of risk: the mean loss of held-out rows, under refits to the other folds."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ewa_pymc.data.design import Coefficients
from ewa_pymc.inference.lasso.newton import Fits, LassoSolver, lasso
from ewa_pymc.inference.posterior import Posterior
from ewa_pymc.inference.solution import Solution, Start, solve
from ewa_pymc.losses.least_squares import RowSites
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.threads import map_on_cores
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.folds import deal_folds, mean_and_error, require_learnable

_LASSO_TOLERANCE = 1e-3  # of the objective, gained by the last Newton step
_EP_TOLERANCE = 0.03  # posterior sds, on the worst coefficient: far below a prediction's error
_COLD = 0.05  # of σ²: the most posterior variance of a new row's η at which the mode stands in
_WARM = 0.2  # a T from which all the rows' answer is a better start for a fold than its own mode
_LONGEST_JUMP = 4.0  # in λ, over which one Lasso is a good start for the next
_WORTH_THREADS = 2**21  # multiplications in one of EP's passes


class HeldOut(NamedTuple):
    """What the refits predict for the rows that they did not see."""

    eta: Array
    risk: float
    error: float  # the risk's standard error
    training: float  # the same loss on the rows that they did see


def score(regression: Regression, folds: Array, etas: Array) -> HeldOut:
    """From each fold's η on all the rows."""
    loss, weights = regression.loss, regression.weights
    eta, losses = np.empty((2, regression.n))
    for fold, fitted in zip(folds, etas, strict=True):
        eta[fold], losses[fold] = fitted[fold], loss.held_out_losses(fitted, weights, fold)
    seen = loss.held_out_losses(etas[0], weights, ~folds[0])
    return HeldOut(eta, *mean_and_error(regression, losses), float(seen.mean()))


def mode_stands_in(solution: Solution) -> bool:
    """Whether the aggregate is so cold that the Lasso's held-out predictions are its own.

    At T ≤ 1/p the two differ by about σ²/n in mean square on the training rows. On new rows the
    posterior's variance is about σ²T·df/(n − df), which grows without bound near interpolation.
    """
    temperature, regression = solution.posterior.temperature, solution.posterior.regression
    if temperature == 0 or temperature * regression.p > 1 + 1e-9:
        return temperature == 0
    return temperature * solution.df <= _COLD * (regression.n - solution.df)


def refit(solution: Solution, fold: Array, mode: Coefficients) -> Solution:
    """The aggregate without the rows of `fold`, whose Lasso on the whole design is `mode`."""
    posterior, part = solution.posterior, solution.posterior.regression.on(~fold)
    mode, start = part.design.from_original(mode), None
    if not part.p:
        return Solution(replace(posterior, regression=part), mode, mode)
    if posterior.temperature > _WARM:
        assert solution.ep is not None
        assert solution.working is not None
        kept = np.append(part.design.informative, [True] * part.samples_intercept).astype(bool)
        sites = RowSites(*(values[~fold] for values in solution.working.sites))
        working = part.exact_working if part.loss.is_quadratic else part.working(sites)
        share = part.n / len(fold)  # of the data, and so of each cavity and each penalty
        start = Start(working, (solution.ep.a[kept] * share, solution.ep.m[kept] * share))
    else:  # EP is slow from a mode that gives one of several copies everything
        mode = lasso(part, posterior.lam, mode)
    return solve(replace(posterior, regression=part), mode, _EP_TOLERANCE, start)


def _refitted(solution: Solution, folds: Array, modes: Fits) -> HeldOut:
    """The aggregate's held-out predictions, by EP on each fold."""
    regression = solution.posterior.regression

    def eta(k: int) -> Array:
        part = refit(solution, folds[k], modes.rule(k))
        return regression.eta(part.posterior.regression.design.to_original(part.mean))

    large = regression.design.columns.size * min(regression.n, regression.p) > _WORTH_THREADS
    etas = map_on_cores(eta, range(len(folds))) if large else list(map(eta, range(len(folds))))
    return score(regression, folds, np.array(etas))


def held_out(solution: Solution, folds: Array, modes: Fits) -> HeldOut:
    """The held-out predictions at a solution's settings, given the folds' Lassos at its λ."""
    if mode_stands_in(solution):
        return score(solution.posterior.regression, folds, modes.etas[: len(folds)])
    return _refitted(solution, folds, modes)


class CrossValidation:
    """A regression's folds, with their Lassos at each λ that has been asked for."""

    def __init__(self, regression: Regression) -> None:
        self.regression, self.folds = regression, deal_folds(regression)
        require_learnable(regression, self.folds)
        self._found: dict[float, Fits] = {}

    @cached_property
    def _solver(self) -> LassoSolver:
        return LassoSolver(self.regression, np.vstack([~self.folds, np.ones_like(self.folds[0])]))

    @cached_property
    def top(self) -> float:
        """The λ above which every fold's Lasso has its unpenalised columns alone; 0 if always."""
        fits = self._solver.solve(np.inf, 1e-12, self._solver.null)
        top = self._solver.entering_lam()
        self._found[top or 1.0] = fits
        return top

    @cached_property
    def null(self) -> HeldOut:
        """Of the model with no column."""
        return score(self.regression, self.folds, self._solver.null.etas[:-1])

    @property
    def null_eta(self) -> Array:
        """Of that model, fitted to all the rows."""
        return self._solver.null.etas[-1]

    def modes(self, lam: float) -> Fits:
        """Each fold's Lasso at λ, and last that of all the rows."""
        if lam >= self.top or not self.top:
            return self._found[self.top or 1.0]
        while lam not in self._found:
            nearest = min(self._found, key=lambda found: abs(math.log(found / lam)))
            step = max(lam, nearest / _LONGEST_JUMP)
            self._found[step] = self._solver.solve(step, _LASSO_TOLERANCE, self._found[nearest])
        return self._found[lam]

    def lasso(self, lam: float) -> HeldOut:
        """The Lasso's held-out predictions."""
        return score(self.regression, self.folds, self.modes(lam).etas[:-1])

    def aggregate(self, posterior: Posterior) -> HeldOut:
        """The aggregate's held-out predictions."""
        modes = self.modes(posterior.lam)
        mode = lasso(self.regression, posterior.lam, modes.rule(-1))
        return held_out(solve(posterior, mode, _EP_TOLERANCE), self.folds, modes)
