"""One point of a path's grid, cut down to what a study keeps: no draws."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ewa_pymc.api.fitting.assemble import Answer
from ewa_pymc.api.fitting.methods import Task, answer, by_ep, by_importance
from ewa_pymc.data.dataset import Data
from ewa_pymc.inference.lasso.newton import Fits, lasso
from ewa_pymc.inference.posterior import Posterior
from ewa_pymc.inference.samplers.draws import CHAINS, Run
from ewa_pymc.inference.solution import sensitivity, solve
from ewa_pymc.intervals import credible
from ewa_pymc.intervals.validation import mean_squared_error
from ewa_pymc.losses.regression import Regression
from ewa_pymc.results.moments import marginals, theory
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.cross_validation import HeldOut, held_out

BY_FEATURE = ("coef", "sd", "mcse", "prob_positive", "sensitivity", "lower", "upper")
BY_CELL = ("intercept", "df", "loo_loss", "loo_se", "loo_mse", "sure", "H", "movement")
_USELESS_ESS = 100  # a Monte Carlo error of 0.1 sd, which is about EP's own worst error


class Plan(NamedTuple):
    """What all the points of a path share."""

    data: Data
    regression: Regression
    folds: Array
    sigma: float
    method: str
    draws: int
    prob: float
    entropy: int


def _answer(task: Task, method: str) -> Answer:
    """A path has too many points for NUTS to take over from failed weights, so EP does."""
    if method != "importance" or task.solution.ep is None:
        return answer(task, method)
    found = by_importance(replace(task, run=task.run._replace(chains=1)), patient=False)
    if found.diagnostics.statistics["ess"] >= min(_USELESS_ESS, task.run.draws):
        return found
    reasons = (*found.diagnostics.reasons, "EP's values stand in.")
    return by_ep(task)._replace(diagnostics=replace(found.diagnostics, reasons=reasons))


def _record(
    plan: Plan, lam: float, temperature: float, modes: Fits, known: HeldOut | None
) -> dict[str, Any]:
    regression = plan.regression
    posterior = Posterior(regression, lam, temperature, plan.sigma)
    solution = solve(posterior, lasso(regression, lam, modes.rule(-1)))
    # Seeded by its own settings, so that neither the rest of the grid nor the workers matter.
    key = np.array([lam, temperature]).view(np.uint64).tolist()
    run = Run(plan.draws, CHAINS, np.random.default_rng([plan.entropy, *key]), False)
    task = Task(plan.data, solution, run)
    method, moments, diagnostics, idata = _answer(task, plan.method)
    # The degrees of freedom and the slope rest on EP regardless.
    reasons = dict.fromkeys(diagnostics.reasons + by_ep(task).diagnostics.reasons)

    p = len(moments.coef)
    if idata is not None:
        draws = idata["posterior"]["beta"].to_numpy().reshape(-1, p)
        lower, upper = credible.from_draws(draws, plan.prob, np.arange(p)).T
    elif temperature:
        lower, upper = credible.from_marginals(marginals(plan.data, solution), plan.prob).T
    else:
        lower = upper = moments.coef
    slope, tested = sensitivity(solution), known or held_out(solution, plan.folds, modes)
    movement = np.average((slope @ regression.design.columns) ** 2, weights=regression.weights)
    return {
        **moments._asdict(),
        **theory(solution),
        "lower": lower,
        "upper": upper,
        "sensitivity": regression.design.unscaled(slope),
        "movement": math.sqrt(movement),
        "df": solution.df,
        "loo_loss": tested.risk,
        "loo_se": tested.error,
        "loo_mse": mean_squared_error(regression, tested),
        "method": method,
        "ok": not reasons,
        "reason": " ".join(reasons),
    }


def cell_record(plan: Plan, *point: Any) -> dict[str, Any]:
    """A point's values by name, given its λ, T, folds' Lassos and any known held-out predictions.

    A value is NaN if the family has none, or if the numerics break down.
    """
    blank = np.full(len(plan.data.penalty_factors), np.nan)
    record = dict.fromkeys(BY_FEATURE, blank) | dict.fromkeys(BY_CELL, np.nan)
    try:
        return record | _record(plan, *point)
    except (ArithmeticError, RuntimeError, ValueError) as error:
        reason = f"The computation failed: {type(error).__name__}: {error}"
        return record | {"method": plan.method, "ok": False, "reason": reason}
