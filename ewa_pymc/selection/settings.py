"""Fill in whichever of λ, T and σ the user left open, and say how."""

from typing import Any, NamedTuple

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.inference.lasso.newton import lasso
from ewa_pymc.inference.posterior import Posterior
from ewa_pymc.inference.solution import Solution, solve
from ewa_pymc.losses.families import FamilyError
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.cross_validation import HeldOut, held_out, mode_stands_in
from ewa_pymc.selection.noise import Pilot, estimate_sigma
from ewa_pymc.selection.search import RiskCurve, aggregate_curve
from ewa_pymc.selection.theory import theory_lam

_LAM_RULES = ("loo", "1se", "theory")
_TEMPERATURES = 4


class Choice(NamedTuple):
    """The posterior to fit, solved, and how it came to be chosen."""

    solution: Solution
    pilot: Pilot
    curve: RiskCurve | None  # if λ was searched for
    reasons: dict[str, str]

    def held_out(self) -> HeldOut:
        """The held-out predictions at these settings."""
        lam, cv = self.solution.posterior.lam, self.pilot.cv
        if self.curve is not None:
            return self.curve.points[lam]
        return held_out(self.solution, cv.folds, cv.modes(lam))


def _number_or_rule(name: str, value: Any, rules: tuple[str, ...], *, or_zero: bool) -> Any:
    if not isinstance(value, str):
        return None if value is None else checks.positive(name, value, or_zero=or_zero)
    if value not in rules:
        raise ValueError(
            f"{name} must be a number or {' or '.join(map(repr, rules))}, not {value!r}."
        )
    return value


def candidate_temperatures(regression: Regression) -> Array:
    """Even ratios from the theory's 1/p (at most 1/8) to the Bayesian Lasso."""
    return np.geomspace(min(1 / regression.p, 1 / 8), 1, _TEMPERATURES)


def noise_scale(regression: Regression, sigma: Any) -> tuple[float, Pilot, str]:
    """σ as given or as estimated, the pilot at that σ, and how σ was set."""
    loss = regression.loss
    if sigma is None:
        how = "From the residuals of the cross-validated Lasso."
        return *estimate_sigma(regression), how if loss.has_sigma else "This family has σ = 1."
    if (sigma := checks.positive("sigma", sigma)) != 1 and not loss.has_sigma:
        raise FamilyError(
            f"sigma has no meaning for family={loss.name!r}, whose noise the mean determines. "
            "To spread the posterior, raise the temperature."
        )
    return sigma, Pilot(regression.at_sigma(sigma)), "Given."


def _theory_lam(regression: Regression, sigma: float) -> float:
    design = regression.design
    longest = 1.0 if design.standardize else float(design.scales.max())  # the bounds need this
    return theory_lam(sigma, regression.n, regression.p) * longest


def _solved(pilot: Pilot, lam: float, temperature: float, sigma: float) -> Solution:
    """At a λ for which the folds' Lassos are at hand."""
    mode = lasso(pilot.regression, lam, pilot.cv.modes(lam).rule(-1))
    return solve(Posterior(pilot.regression, lam, temperature, sigma), mode)


def search(
    pilot: Pilot, temperature: float, sigma: float, *, to_one_se: bool = False
) -> tuple[RiskCurve, Solution | None]:
    """The risk along λ, and the solution at its best if that was needed to find it.

    When cold, the risk is the Lasso's.
    """
    lam = pilot.curve.best_lam
    if temperature <= 1 / pilot.regression.p:
        solution = _solved(pilot, lam, temperature, sigma)
        if mode_stands_in(solution):
            return RiskCurve(temperature, pilot.curve.points), solution
    return aggregate_curve(pilot.cv, temperature, sigma, lam, to_one_se=to_one_se), None


def choose(regression: Regression, lam: Any, temperature: Any, sigma: Any) -> Choice:
    """By default T = 1/p, λ has the least held-out risk, and σ is the pilot's."""
    lam = _number_or_rule("lam", lam, _LAM_RULES, or_zero=False)
    temperature = _number_or_rule("temperature", temperature, ("loo",), or_zero=True)
    if lam == "theory" and not regression.loss.is_quadratic:
        raise FamilyError(
            f"lam='theory' has no meaning for family={regression.loss.name!r}: the oracle bounds "
            "are for the Gaussian loss alone."
        )
    reasons = dict.fromkeys(("lam", "temperature"), "Given.")
    sigma, pilot, reasons["sigma"] = noise_scale(regression, sigma)
    regression = pilot.regression
    by = f"the cross-validated {regression.loss.risk_name}"
    by += " on held-out groups" * (regression.unit_count < regression.n)

    temperatures = [temperature]
    if temperature is None:
        temperatures = [1 / regression.p]
        reasons["temperature"] = "The default, 1/p, at which the aggregate is near the Lasso."
    elif temperature == "loo":
        temperatures = candidate_temperatures(regression).tolist()
        reasons["temperature"] = (
            f"Chosen by {by}, from {len(temperatures)} values between {temperatures[0]:.3g} and 1."
        )

    if lam == "theory":
        lam = _theory_lam(regression, sigma)
        reasons["lam"] = "The theorem's, 2σ√(2 log(p/δ)/n) with δ = 0.05."
    elif not isinstance(lam, float) and not pilot.cv.top:
        lam = _theory_lam(regression, sigma)
        reasons["lam"] = "No penalised column explains any of y, so any would do."
    if isinstance(lam, float):
        posteriors = [Posterior(regression, lam, each, sigma) for each in temperatures]
        if len(posteriors) > 1:
            posteriors.sort(key=lambda posterior: pilot.cv.aggregate(posterior).risk)
        return Choice(solve(posteriors[0]), pilot, None, reasons)

    searches = (search(pilot, each, sigma, to_one_se=lam == "1se") for each in temperatures)
    curve, solution = min(searches, key=lambda found: found[0].best.risk)
    if lam == "1se":
        solution = _solved(pilot, curve.one_se_lam, curve.temperature, sigma)
        reasons["lam"] = f"The largest within one standard error of the best, by {by}."
    else:
        solution = solution or _solved(pilot, curve.best_lam, curve.temperature, sigma)
        reasons["lam"] = f"Chosen by {by}, from {len(curve.points)} values."
    return Choice(solution, pilot, curve, reasons)
