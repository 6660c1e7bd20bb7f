"""The mean of the aggregate over supports, for any loss, as precisely as prediction needs it.

A loss that is not quadratic is replaced by one Gaussian site a row. The sites start at the
aggregate at T = 1, and short runs of the chains alternate with new ones. They have the loss's slope
at the present mean, as in penalised quasi-likelihood (Breslow and Clayton 1993). That understates
the effects on a 0/1 response, whose sites come from expectation propagation (`row_sites`).
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.data.design import Coefficients
from ewa_pymc.inference.ep.gaussian import LEAST_CAVITY, solve_gaussian
from ewa_pymc.inference.row_sites import row_leverages, updated_sites
from ewa_pymc.inference.solution import Solution
from ewa_pymc.inference.supports.aggregate import Aggregate
from ewa_pymc.inference.supports.columns import NothingToExplain
from ewa_pymc.inference.supports.regression import damped_sites, supports_of
from ewa_pymc.losses.binomial import Binomial
from ewa_pymc.losses.least_squares import RowSites
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array

_REWEIGHTINGS = 2
_DAMPING = 0.5  # the leverages come from few draws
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


def _first_sites(warm: Solution) -> RowSites:
    regression = warm.posterior.regression
    if isinstance(regression.loss, Binomial):
        assert warm.working is not None
        return warm.working.sites
    return damped_sites(regression, regression.eta(warm.mean))


def _run(
    warm: Solution,
    sites: RowSites,
    sigma: float | None,
    start: Aggregate | None,
    sweeps: tuple[int, int],
) -> SupportsMean:
    regression = warm.posterior.regression
    free, scales = regression.design.factors == 0, None
    if not regression.loss.is_quadratic:  # so that the prior stays as it is while the sites move
        scales = np.full(np.count_nonzero(~free), np.sqrt(_first_sites(warm).precision.mean()))
    found = supports_of(
        regression,
        sites,
        sigma=sigma if regression.loss.has_sigma else 1.0,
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


def _leverages(regression: Regression, sites: RowSites, found: Aggregate) -> Array:
    """The rows' mean leverages in the ridge regressions at which the chains ended."""
    working, penalised = regression.working(sites), np.flatnonzero(regression.design.factors)
    _, columns, response, norms, _ = working
    precision, leverages = LEAST_CAVITY * norms, []  # a flat prior, where there is no penalty
    for variances in found.prior_variances():
        with np.errstate(divide="ignore"):
            precision[penalised] = 1 / variances
        ridge = solve_gaussian(columns, norms, response, precision, np.zeros(len(norms)))
        leverages.append(row_leverages(working, ridge))
    return np.mean(leverages, axis=0)


def _reweighted(
    warm: Solution, sigma: float | None, start: Aggregate | None
) -> tuple[RowSites, Aggregate | None]:
    """The rows' sites, and the last run that led to them."""
    regression, sites = warm.posterior.regression, _first_sites(warm)
    for _ in range(0 if regression.loss.is_quadratic else _REWEIGHTINGS):
        rule, start = _run(warm, sites, sigma, start, (_SHORT, _SHORT))
        eta = regression.eta(rule)
        if isinstance(regression.loss, Binomial):
            matched = updated_sites(
                warm.posterior, sites, eta, _leverages(regression, sites, start)
            )
            sites = sites.towards(matched, _DAMPING)
        else:
            sites = damped_sites(regression, eta)
    return sites, start


def supports_mean(warm: Solution, sigma: float | None) -> SupportsMean:
    """`warm` is the aggregate at T = 1. With no `sigma`, the chains draw it. It is repeatable."""
    sites, start = _reweighted(warm, sigma, None)
    for sweeps in _RUNS:
        mean = _run(warm, sites, sigma, start, sweeps)
        if mean.error <= _PRECISE:
            break
        start = mean.found
    return mean


def refit_supports(
    warm: Solution, sigma: float | None, whole: Aggregate, penalised: Array
) -> Coefficients:
    """The mean on the rows of one fold's `warm` refit, by short runs from the `whole` data's.

    `penalised` masks the whole design's columns that the chains choose from.
    """
    kept = warm.posterior.regression.design.informative[penalised]
    position = np.cumsum(kept) - 1
    states = tuple(s._replace(support=position[s.support[kept[s.support]]]) for s in whole.states)
    if not kept.any():
        return warm.mean
    try:
        sites, start = _reweighted(warm, sigma, whole._replace(states=states))
        return _run(warm, sites, sigma, start, (_SHORT, _SHORT)).rule
    except NothingToExplain:  # the fold held the only rows in which y varies, or left too few
        return warm.mean
