"""Fill in whichever of λ, T and σ the user left open, and say how."""

import math
from typing import Any

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.inference.lasso import largest_useful_lam
from ewa_pymc.problem.standardized import Problem
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.cell import Cell, response_scale, solve_cell
from ewa_pymc.selection.debias import debiased
from ewa_pymc.selection.observations import observations
from ewa_pymc.selection.search import Search, is_saturated, score_at, search_lam, unpenalised
from ewa_pymc.selection.theory import theory_lam

_LAM_RULES = ("loo", "1se", "theory")
_TEMPERATURES = 4
_BORROWED = "That of the default fit, as at this λ the Lasso nearly interpolates y."
_ROUNDING = 1e-13  # of y's root mean square


def _number_or_rule(name: str, value: Any, rules: tuple[str, ...], *, or_zero: bool) -> Any:
    if not isinstance(value, str):
        return None if value is None else checks.positive(name, value, or_zero=or_zero)
    if value not in rules:
        raise ValueError(
            f"{name} must be a number or {' or '.join(map(repr, rules))}, not {value!r}."
        )
    return value


def candidate_temperatures(problem: Problem) -> Array:
    """Even ratios from the theory's 1/p (at most 1/8) to the Bayesian Lasso."""
    return np.geomspace(min(1 / len(problem.columns), 1 / 8), 1, _TEMPERATURES)


def _criterion(problem: Problem) -> str:
    return (
        "the leave-one-out error" if problem.data.groups is None else "the error on held-out groups"
    )


def first_lam(problem: Problem) -> float | None:
    """Where a search starts; None if the penalised columns have nothing to explain."""
    lam = largest_useful_lam(problem)
    return lam if lam * problem.factors.max() > _ROUNDING * response_scale(problem) else None


def default_sigma(problem: Problem) -> float:
    """The σ of the fit that `settle` makes by default."""
    return choose(problem, None, None, None).target.sigma


def _theory_lam(problem: Problem, sigma: float) -> float:
    longest = 1.0 if problem.standardize else float(problem.scales.max())  # the bounds need this
    return theory_lam(sigma, problem.n, len(problem.columns)) * longest


def _one_se_lam(search: Search) -> float:
    lams, risks, errors = search.curve().T
    best = risks.argmin()
    return max(float(lams[risks <= risks[best] + errors[best]].max()), search.lam)


def _search(problem: Problem, start: float, temperatures: Array, sigma: float | None) -> Search:
    """The best temperature's search. Each starts from the answer of the one before."""
    searches = []
    for temperature in temperatures.tolist():
        searches.append(search_lam(problem, start, temperature, sigma))
        start = searches[-1].lam
    return min(searches, key=lambda search: search.score)


def _at_chosen_lam(
    problem: Problem, start: float, rule: str | None, temperatures: Array, sigma: float | None
) -> tuple[Cell, dict[str, str]]:
    search = _search(problem, start, temperatures, sigma)
    lam = search.lam
    how = {"lam": f"Chosen by {_criterion(problem)}, from {len(search.points)} values."}
    if rule == "1se":
        lam = _one_se_lam(search)
        how["lam"] = f"The largest within one standard error of the best, by {_criterion(problem)}."
    point = search.nearest(lam)
    temperature, held = point.cell.target.temperature, sigma
    if sigma is None and point.saturated:
        held = point.cell.target.sigma
        how["sigma"] = "√(RSS/(n − df)) at a larger λ, as this fit nearly interpolates y."
    cell = solve_cell(problem, lam, temperature, held, point.cell)
    # A small λ that wins by luck leaves residuals that are too small. When warm, σ shapes the fit
    # that won, so it must stay.
    if sigma is None and temperature <= 1 / len(problem.columns) and cell.residual_share < 0.5:
        # Refits can fail where the whole data succeed, and so large a σ would spoil the fit.
        least = min(math.sqrt(min(cell.loo_mse / 3, search.risk)), response_scale(problem))
        if cell.target.sigma < least:
            cell = solve_cell(problem, lam, temperature, least, cell)
            how["sigma"] = f"From {_criterion(problem)}, as RSS/(n − df) was far below that."
    return cell.annotated(risk_curve=search.curve()), how


def _at_fixed_lam(
    problem: Problem, lam: float, temperatures: Array, sigma: float | None
) -> tuple[Cell, dict[str, str]]:
    near, how = solve_cell(problem, lam, 0.0, sigma), {}
    if sigma is None and is_saturated(near):
        sigma, how = default_sigma(problem), {"sigma": _BORROWED}
    temperature = float(temperatures[0])
    if len(temperatures) > 1:
        temperature = min(temperatures.tolist(), key=lambda T: score_at(near, T, sigma))
    return solve_cell(problem, lam, temperature, sigma, near), how


def choose(problem: Problem, lam: Any, temperature: Any, sigma: Any) -> Cell:
    """The chosen cell. Defaults: T = 1/p, λ by leave-one-out error, σ² = RSS/(n − df)."""
    lam = _number_or_rule("lam", lam, _LAM_RULES, or_zero=False)
    temperature = _number_or_rule("temperature", temperature, ("loo",), or_zero=True)
    chosen = dict.fromkeys(("lam", "temperature", "sigma"), "Given.")

    if sigma is not None:
        sigma = checks.positive("sigma", sigma)
    elif observations(problem).number <= unpenalised(problem):
        raise ValueError(
            f"The {unpenalised(problem)} unpenalised coefficients fit every row exactly, so there "
            "is no noise to estimate. Pass sigma."
        )
    else:
        chosen["sigma"] = "Estimated from the residuals, as √(RSS/(n − df))."

    if temperature is None:
        temperatures = np.array([1 / len(problem.columns)])
        chosen["temperature"] = "The default, 1/p, at which the oracle bounds hold."
    elif temperature == "loo":
        temperatures = candidate_temperatures(problem)
        chosen["temperature"] = (
            f"Chosen by {_criterion(problem)}, from {len(temperatures)} values between "
            f"{temperatures[0]:.3g} and 1."
        )
    else:
        temperatures = np.array([temperature])

    if lam == "theory":
        if sigma is None:
            sigma = default_sigma(problem)
            chosen["sigma"] = "That of the default fit, as √(RSS/(n − df))."
        cell, how = _at_fixed_lam(problem, _theory_lam(problem, sigma), temperatures, sigma)
        how["lam"] = "The theorem's, 2σ√(2 log(p/δ)/n) with δ = 0.05."
    elif isinstance(lam, float):
        cell, how = _at_fixed_lam(problem, lam, temperatures, sigma)
    elif (start := first_lam(problem)) is not None:
        cell, how = _at_chosen_lam(problem, start, lam, temperatures, sigma)
    else:
        noise = sigma or solve_cell(problem, 1.0, 0.0, None).target.sigma
        cell, how = _at_fixed_lam(problem, _theory_lam(problem, noise), temperatures, sigma)
        how["lam"] = "The theorem's: no penalised column explains any of y, so any would do."
    return cell.annotated(chosen=chosen | how)


def settle(problem: Problem, lam: Any, temperature: Any, sigma: Any) -> Cell:
    """The cell to fit: the chosen one, with what its confidence intervals need."""
    cell = choose(problem, lam, temperature, sigma)
    return cell.annotated(debiased=debiased(cell))
