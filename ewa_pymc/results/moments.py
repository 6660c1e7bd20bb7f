"""A posterior's summaries in the user's units and columns."""

import math
from typing import NamedTuple

import numpy as np

from ewa_pymc.data.dataset import Data
from ewa_pymc.data.design import Coefficients
from ewa_pymc.inference.posterior import Posterior
from ewa_pymc.inference.samplers.estimate import Estimate
from ewa_pymc.inference.solution import Solution
from ewa_pymc.runtime.types import Array


class Moments(NamedTuple):
    """The mean as a rule, and each coefficient's spread."""

    intercept: float
    coef: Array
    sd: Array
    mcse: Array
    prob_positive: Array


def user_units(posterior: Posterior) -> Array:
    """What multiplies each informative coefficient of θ to give the user's."""
    return posterior.unit / posterior.regression.design.scales


def prior_scales(data: Data, posterior: Posterior) -> Array:
    """The Laplace scale of each constant column, whose posterior is its prior; 0 if left out."""
    factors = data.penalty_factors[~posterior.regression.design.informative]
    return posterior.tau / (posterior.lam * factors)


def user_rule(posterior: Posterior, rule: Coefficients) -> Coefficients:
    """A standardised rule in the user's units. A loss that ignores the intercept gets none."""
    regression = posterior.regression
    intercept, coef = regression.design.to_original(rule)
    return Coefficients(intercept if regression.has_intercept else 0.0, coef)


def from_estimate(data: Data, posterior: Posterior, estimate: Estimate) -> Moments:
    """From the moments of θ."""
    units, design = user_units(posterior), posterior.regression.design
    _, sd, mcse, positive = (values[: len(units)] for values in estimate)
    return Moments(
        *user_rule(posterior, posterior.rule_of(estimate.mean)),
        sd=design.expand(sd * units, math.sqrt(2) * prior_scales(data, posterior)),
        mcse=design.expand(mcse * units),
        prob_positive=design.expand(positive, 0.5),
    )


def _limit_of_prob_positive(solution: Solution) -> Array:
    """As T → 0. A zero coefficient with the score s tends to a Laplace law with rates λf ∓ s."""
    regression, mode = solution.posterior.regression, solution.mode
    slope = regression.loss.expansion(regression.eta(mode), regression.weights).slope
    penalties = regression.n * solution.posterior.lam * regression.design.factors
    leaning = -(regression.design.columns @ slope) / np.where(penalties > 0, penalties, np.inf)
    return (1 + np.where(mode.coef != 0, np.sign(mode.coef), leaning.clip(-1, 1))) / 2


def without_draws(data: Data, solution: Solution) -> Moments:
    """EP's moments or, at T = 0, the Lasso's."""
    posterior, ep = solution.posterior, solution.ep
    if ep is not None:
        moments = ep.gaussian.mean, np.sqrt(ep.variance), np.zeros_like(ep.mean), ep.prob_positive
        return from_estimate(data, posterior, Estimate(*moments))
    intercept, coef = user_rule(posterior, solution.mode)
    positive = posterior.regression.design.expand(_limit_of_prob_positive(solution), 0.5)
    return Moments(intercept, coef, np.zeros_like(coef), np.zeros_like(coef), positive)


def marginals(data: Data, solution: Solution) -> Array:
    """EP's distribution (a, m, b) of each coefficient; zeros for one that is fixed."""
    posterior, ep = solution.posterior, solution.ep
    if ep is None:
        return np.zeros((3, len(data.penalty_factors)))
    units, scales = user_units(posterior), prior_scales(data, posterior)
    rates = 1 / np.where(scales > 0, scales, np.inf)
    prior = np.array([(1e-8 * rates) ** 2, 0 * rates, rates])  # a quantile needs a > 0
    found = np.array([ep.a, ep.m, ep.problem.b])[:, : len(units)] / [units**2, units, units]
    return posterior.regression.design.expand(found, prior)


def theory(solution: Solution) -> dict[str, float]:
    """SURE and H, which are defined for the Gaussian loss alone.

    H = λ Σ f_j(|m_j| − m_j·E[sign β_j]), and only rounding can take a term outside [0, τ].
    """
    posterior, regression, ep = solution.posterior, solution.posterior.regression, solution.ep
    if not regression.loss.is_quadratic:
        return {}
    mse = regression.loss.dispersion(regression.eta(solution.mean), regression.weights)
    sure = mse + posterior.sigma**2 * (2 * solution.df / regression.n - 1)
    if ep is None:
        return {"sure": sure, "H": 0.0}
    wrong_side = np.minimum(ep.prob_positive, 1 - ep.prob_positive)
    terms = np.clip(2 * ep.problem.b * abs(ep.mean) * wrong_side, 0, 1)
    return {"sure": sure, "H": posterior.tau * float(terms.sum())}
