"""The aggregate over supports as evidence: a least-squares problem whose t-statistics are honest.

A loss that is not quadratic is expanded around the null model and then, a few times, around the
sparse part of a short run. A binomial loss stays at the null model, since near separation its
curvature vanishes and its expansion loses power.

Where the rows' precisions ω differ, they need not be inverse variances: think of survey weights or
overdispersed counts. A score Σ ω·x·e then has φ = Σ ω²e²/Σ ω times the variance that ω implies,
and σ² is held at φ (Rao and Scott 1981), with e the residuals of the sparse part.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ewa_pymc.inference.ridge import ridge_eta
from ewa_pymc.inference.supports.aggregate import Aggregate
from ewa_pymc.inference.supports.model import orthonormal
from ewa_pymc.inference.supports.regression import damped_sites, supports_of
from ewa_pymc.losses.binomial import Binomial
from ewa_pymc.losses.cox import Cox
from ewa_pymc.losses.least_squares import LEAST_CURVATURE, RowSites
from ewa_pymc.losses.poisson import Poisson
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array

_EXPANSIONS, _SHORT_RUN = 4, 20
# With so few columns and two rows for each, every column can be judged on its own.
_FEW_COLUMNS = 50
_OVERDISPERSIONS = np.append(0, np.logspace(-6, 1, 57))  # α
_MOST_LEVERAGE = 0.9
_LEAST_SIGMA = 1e-6  # of the null model's, for a response without noise


class Evidence(NamedTuple):
    """The aggregate over the penalised columns, and the problem that it was drawn on."""

    aggregate: Aggregate
    regression: Regression  # with Huber's knot set, and overdispersed counts damped
    sites: RowSites


def _at_own_scale(regression: Regression, eta: Array) -> Regression:
    return regression.at_sigma(math.sqrt(regression.loss.dispersion(eta, regression.weights)) or 1)


def _null_eta(regression: Regression) -> Array:
    """Of the unpenalised columns alone."""
    start = regression.offset + regression.first_intercept
    fixed = orthonormal(regression.fixed_columns(regression.has_intercept))
    return ridge_eta(_at_own_scale(regression, start), fixed, np.zeros(len(fixed)))


def _sites(regression: Regression, eta: Array) -> RowSites:
    """By Fisher scoring, which for counts and events needs damping."""
    loss, weights = regression.loss, regression.weights
    if isinstance(loss, Poisson | Cox):
        return damped_sites(regression, eta)
    slope, precision = loss.expansion(eta, weights).slope, loss.information(eta, weights)
    return RowSites.through(eta - regression.offset, slope, precision, weights)


def _first_sites(regression: Regression, eta: Array) -> RowSites:
    """Counts start on the log scale, since they may lie decades away from the null model."""
    loss = regression.loss
    if not isinstance(loss, Poisson):
        return _sites(regression, eta)
    mean = loss.mean(eta)
    centre = eta - regression.offset + np.log((loss.y + 0.5) / (mean + 0.5))
    return RowSites(regression.weights * np.maximum(mean, LEAST_CURVATURE), centre)


def _damped(regression: Regression, eta: Array) -> Regression:
    """Counts with the weights of the variance μ(1 + αμ), at which Pearson's dispersion is 1.

    Otherwise the few largest of overdispersed counts would decide everything (Breslow 1984).
    """
    loss, weights = regression.loss, regression.weights
    if not isinstance(loss, Poisson):
        return regression
    mean = loss.mean(eta)
    pearson = (loss.y - mean) ** 2 / np.maximum(mean, LEAST_CURVATURE)
    damping = 1 / (1 + _OVERDISPERSIONS[:, None] * mean)
    excess = np.count_nonzero((damping * pearson) @ weights > weights.sum())
    return replace(regression, weights=weights * damping[min(excess, len(damping) - 1)])


def _sparse_fit(regression: Regression, sites: RowSites, found: Aggregate) -> tuple[Array, Array]:
    """The fitted values without the background or the offset, and about the rows' leverages."""
    design, roots = regression.design, np.sqrt(sites.precision)
    penalised, fixed = np.flatnonzero(design.factors), regression.fixed_columns(design.centred)
    held = np.flatnonzero(found.inclusion > 1e-3)
    fitted = found.sparse_coef[held] @ design.columns[penalised[held]]
    fitted += np.linalg.lstsq((fixed * roots).T, (sites.centre - fitted) * roots)[0] @ fixed
    supports = (design.columns[penalised[state.support]] for state in found.states)
    bases = (orthonormal(np.vstack([fixed, support]) * roots) for support in supports)
    return fitted, np.mean([np.sum(basis**2, axis=0) for basis in bases], axis=0)


def _score_sigma(regression: Regression, sites: RowSites, fitted: Array, leverage: Array) -> float:
    """√φ, and at least what the family's own variance implies."""
    (precision, centre), loss = sites, regression.loss
    scores = precision * (centre - fitted) / (1 - np.minimum(leverage, _MOST_LEVERAGE))
    least = _LEAST_SIGMA**2 * np.average(centre**2, weights=precision)
    if isinstance(loss, Poisson | Cox):
        least = np.average(regression.weights, weights=precision)
    return math.sqrt(max(scores @ scores / precision.sum(), least))


def weigh_evidence(given: Regression, rng: np.random.Generator, **options: Any) -> Evidence:
    """The options are those of `aggregate_supports`, for the last run."""
    loss, factors = given.loss, given.design.factors
    eta = given.offset if loss.is_quadratic else _null_eta(given)
    regression = _damped(_at_own_scale(given, eta), eta)
    sites, candidates = _first_sites(regression, eta), np.count_nonzero(factors)
    shared = {
        "seed": rng,
        "background": candidates > _FEW_COLUMNS or regression.unit_count < 2 * regression.p,
    }
    moves = not (loss.is_quadratic or isinstance(loss, Binomial))
    unequal = isinstance(loss, Poisson | Cox) or np.ptp(np.log(sites.precision)) > 1e-6
    found = sigma = None
    for _ in range(_EXPANSIONS if moves else int(unequal)):
        sweeps = _SHORT_RUN if moves else _EXPANSIONS * _SHORT_RUN
        found = supports_of(
            regression, sites, sigma=sigma, start=found, sweeps=sweeps, most_sweeps=0, **shared
        )
        fitted, leverage = _sparse_fit(regression, sites, found)
        if moves:
            eta = given.offset + fitted
            regression = _damped(_at_own_scale(given, eta), eta)
            sites = _sites(regression, eta)
        sigma = _score_sigma(given, sites, fitted, leverage) if unequal else None
    found = supports_of(regression, sites, sigma=sigma, start=found, **shared, **options)
    return Evidence(found, regression, sites)
