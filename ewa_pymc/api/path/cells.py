"""One cell of a path, cut down to what a study keeps: no draws."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ewa_pymc.api.assemble import assemble, in_user_units
from ewa_pymc.api.draws import beta_draws
from ewa_pymc.api.methods import fit_cell
from ewa_pymc.inference.diagnostics.judge import judge_approximation, judge_weights
from ewa_pymc.inference.samplers.draws import CHAINS, Run
from ewa_pymc.inference.samplers.importance import importance_sample
from ewa_pymc.problem.target import Target
from ewa_pymc.results.fit import Fit
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.cell import Cell, solve_cell

BY_FEATURE = ("coef", "sd", "mcse", "prob_positive", "sensitivity", "lower", "upper")
BY_CELL = ("intercept", "df", "loo_mse", "loo_se", "sure", "H", "movement")
_PATIENCE = 12  # give up on a cell after this many draws for each effective one asked for
_USELESS_ESS = 100  # a Monte Carlo error of 0.1 sd, which is about EP's own worst error


class Plan(NamedTuple):
    """What all the cells of a path share. `origin` is any cell: it holds the problem and folds."""

    origin: Cell
    sigma: float
    method: str
    draws: int
    prob: float
    entropy: int


def _by_importance(cell: Cell, run: Run) -> Fit:
    assert cell.approximation is not None
    sample = importance_sample(
        cell.approximation, run.draws, run.draws, run.rng, most_draws=_PATIENCE * run.draws
    )
    verdict = judge_weights(sample.log_weights)
    if verdict.statistics["ess"] < min(_USELESS_ESS, run.draws):
        verdict = replace(verdict, reasons=(*verdict.reasons, "EP's values stand in."))
        return replace(fit_cell(cell, "ep", run, None, {}), diagnostics=verdict)
    draws = beta_draws(cell.target, sample.draws, run._replace(chains=1))
    idata = xr.DataTree.from_dict({"posterior": draws.to_dataset()})
    return assemble(cell, "importance", in_user_units(cell.target, sample.estimate), verdict, idata)


def _record(plan: Plan, lam: float, temperature: float, lasso: Array) -> dict[str, Any]:
    problem = plan.origin.target.problem
    near = replace(plan.origin, target=Target(problem, lam, 0, plan.sigma), lasso=lasso)
    cell = solve_cell(problem, lam, temperature, plan.sigma, near)
    # Seeded by its own settings, so that neither the rest of the grid nor the workers matter.
    key = np.array([lam, temperature]).view(np.uint64).tolist()
    run = Run(plan.draws, CHAINS, np.random.default_rng([plan.entropy, *key]), False)
    if plan.method == "importance" and temperature > 0:
        fit = _by_importance(cell, run)
    else:
        fit = fit_cell(cell, plan.method, run, None, {})

    reasons = fit.diagnostics.reasons
    if plan.method != "ep" and cell.approximation is not None:  # the risks rest on EP regardless
        reasons += judge_approximation(
            cell.approximation, cell.target.problem.informative_features
        ).reasons
    lower, upper = fit.credible_interval(plan.prob).T
    movement = np.linalg.norm(cell.sensitivity @ problem.columns) / math.sqrt(problem.n)
    record = {"lower": lower, "upper": upper, "movement": movement}
    record |= {name: getattr(fit, name) for name in BY_FEATURE + BY_CELL if name not in record}
    return record | {"method": fit.method, "ok": not reasons, "reason": " ".join(reasons)}


def cell_record(plan: Plan, lam: float, temperature: float, lasso: Array) -> dict[str, Any]:
    """A cell's values by name, starting from the Lasso at `lam`. NaN if the numerics break down."""
    try:
        return _record(plan, lam, temperature, lasso)
    except (ArithmeticError, RuntimeError, ValueError) as error:
        blank = np.full(len(plan.origin.target.problem.informative), np.nan)
        reason = f"The computation failed: {type(error).__name__}: {error}"
        verdict = {"method": plan.method, "ok": False, "reason": reason}
        return dict.fromkeys(BY_FEATURE, blank) | dict.fromkeys(BY_CELL, np.nan) | verdict
