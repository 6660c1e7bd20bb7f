"""The aggregate over supports for any loss, through one weighted least-squares problem."""

from typing import Any

import numpy as np

from ewa_pymc.inference.supports.aggregate import Aggregate, aggregate_supports
from ewa_pymc.losses.huber import Huber
from ewa_pymc.losses.least_squares import RowSites
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array


def damped_sites(regression: Regression, eta: Array) -> RowSites:
    """Sites whose centres stay near η even for a badly fitted row, where Newton's step diverges.

    Huber's loss gets the weights ℓ′/r. Counts and events get the mean of the observed and the
    expected number.
    """
    loss, weights = regression.loss, regression.weights
    _, slope, curvature = loss.expansion(eta, weights)
    if isinstance(loss, Huber):
        curvature = weights / np.maximum(abs(loss.y - eta) / loss.knot, 1)
    elif not loss.is_quadratic:
        curvature = curvature - slope / 2
    return RowSites.through(eta - regression.offset, slope, curvature, weights)


def supports_of(regression: Regression, sites: RowSites, **options: Any) -> Aggregate:
    """Over the penalised columns, on these sites. The options are those of `aggregate_supports`.

    Its `fixed_coef` are those of the unpenalised columns and, if the design is centred, last the
    intercept. A penalty factor of f divides a column's prior odds by f, but no column's odds
    exceed p times the median, or it would leave none to the others.
    """
    design, roots = regression.design, np.sqrt(sites.precision)
    free = design.factors == 0
    odds = 1 / design.factors[~free]
    return aggregate_supports(
        design.columns[~free] * roots,
        sites.centre * roots,
        regression.fixed_columns(design.centred) * roots,
        prior_odds=np.minimum(odds, len(odds) * np.median(odds)),
        groups=regression.units if regression.unit_count < regression.n else None,
        root_weights=roots,
        **options,
    )
