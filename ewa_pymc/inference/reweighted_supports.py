"""The mean of the aggregate over supports, for any loss, as precisely as prediction needs it.

A loss that is not quadratic is replaced by one Gaussian site a row, with the loss's slope at the
present mean, as in penalised quasi-likelihood (Breslow and Clayton 1993). Short runs of the chains
alternate with new sites.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.data.design import Coefficients
from ewa_pymc.inference.supports.aggregate import Aggregate
from ewa_pymc.inference.supports.columns import NothingToExplain
from ewa_pymc.inference.supports.regression import supports_of
from ewa_pymc.losses.binomial import Binomial
from ewa_pymc.losses.huber import Huber
from ewa_pymc.losses.least_squares import RowSites
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array

_REWEIGHTINGS = 3
_SHORT = 20  # sweeps
# The least and the most sweeps of each run. The next run starts only if this one is too rough.
_RUNS = ((60, 60), (100, 200), (400, 800), (1600, 3200))
_PRECISE = 0.1  # Monte Carlo error of the fitted values, in the noise's sds


class SupportsMean(NamedTuple):
    """E[β + u] on the standardised columns, and the chains that gave it."""

    rule: Coefficients
    found: Aggregate

    @property
    def error(self) -> float:
        """The Monte Carlo error of the fitted values, in the noise's sds."""
        return self.found.diagnostics.statistics["fitted_error"]


def damped_sites(regression: Regression, eta: Array) -> RowSites:
    """Sites whose centres stay near η even for a badly fitted row, where Newton's step diverges."""
    loss, weights = regression.loss, regression.weights
    _, slope, curvature = loss.expansion(eta, weights)
    if isinstance(loss, Huber):
        curvature = weights / np.maximum(abs(loss.y - eta) / loss.knot, 1)
    elif isinstance(loss, Binomial):  # the mean of the expected and the observed squared score
        curvature = (curvature + slope**2 / weights) / 2
    elif not loss.is_quadratic:  # the mean of the expected and the observed events
        curvature = curvature - slope / 2
    return RowSites.through(eta - regression.offset, slope, curvature, weights)


def _null(regression: Regression) -> Coefficients:
    return Coefficients(regression.first_intercept, np.zeros(regression.p))


def _run(
    regression: Regression,
    at: Coefficients,
    sigma: float | None,
    start: Aggregate | None,
    sweeps: tuple[int, int],
) -> SupportsMean:
    loss, free = regression.loss, regression.design.factors == 0
    scales = None
    if not loss.is_quadratic:  # those of the null model, so that the prior ignores the sites
        precision = damped_sites(regression, regression.eta(_null(regression))).precision
        scales = np.full(np.count_nonzero(~free), np.sqrt(precision.mean()))
    found = supports_of(
        regression,
        damped_sites(regression, regression.eta(at)),
        sigma=sigma if loss.has_sigma else 1.0,
        scales=scales,
        seed=sweeps[0],
        sweeps=sweeps[0],
        most_sweeps=sweeps[1],
        start=start,
    )
    coef = np.empty(regression.p)
    coef[~free], coef[free] = found.coef, found.fixed_coef[: free.sum()]
    intercept = float(found.fixed_coef[-1]) if regression.has_intercept else 0.0
    return SupportsMean(Coefficients(intercept, coef), found)


def _reweighted(
    regression: Regression, at: Coefficients, sigma: float | None, start: Aggregate | None
) -> tuple[Coefficients, Aggregate | None]:
    if isinstance(regression.loss, Binomial):  # a fit that separates the classes has empty sites
        at = _null(regression)
    for _ in range(0 if regression.loss.is_quadratic else _REWEIGHTINGS):
        at, start = _run(regression, at, sigma, start, (_SHORT, _SHORT))
    return at, start


def supports_mean(regression: Regression, near: Coefficients, sigma: float | None) -> SupportsMean:
    """`near` is another good fit. With no `sigma`, the chains draw it. It is repeatable."""
    at, start = _reweighted(regression, near, sigma, None)
    for sweeps in _RUNS:
        mean = _run(regression, at, sigma, start, sweeps)
        if mean.error <= _PRECISE:
            break
        start = mean.found
    return mean


def refit_supports(
    regression: Regression, fold: Array, near: Coefficients, sigma: float | None, whole: Aggregate
) -> Coefficients:
    """The mean without the rows of `fold`, on the whole design, by short runs from `whole`."""
    part = regression.on(~fold)
    kept = part.design.informative[regression.design.factors > 0]
    position = np.cumsum(kept) - 1
    states = tuple(s._replace(support=position[s.support[kept[s.support]]]) for s in whole.states)
    if not kept.any():
        return near
    try:
        at, start = _reweighted(
            part, part.design.from_original(near), sigma, whole._replace(states=states)
        )
        return part.design.to_original(_run(part, at, sigma, start, (_SHORT, _SHORT)).rule)
    except NothingToExplain:  # the fold held the only rows in which y varies, or left too few
        return near
