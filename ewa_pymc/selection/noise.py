"""The noise scale σ, from the cross-validated Lasso (Reid, Tibshirani and Friedman 2016).

σ² is the family's dispersion of that fit's residuals, times n/(n − df). It does not depend on the
λ or T of the fit that uses it, so that T means the same in all of them.
"""

import math
from functools import cached_property

import numpy as np

from ewa_pymc.data.design import ROUNDING
from ewa_pymc.inference.solution import lasso_df
from ewa_pymc.losses.regression import Regression
from ewa_pymc.selection.cross_validation import CrossValidation
from ewa_pymc.selection.search import RiskCurve, lasso_curve

# Near interpolation the residuals vanish whatever the noise. Held-out residuals have a dispersion
# of about σ²/(1 − df/n), so this floor is what df = 3n/4 would give.
_LEAST_SHARE = 0.25
_LEAST_SIGMA = 1e-6  # of the null model's: keeps a posterior when y has no noise
_SETTLED = 1.2  # a ratio of σ at which Huber's knot has stopped moving
_MOST_ROUNDS = 10


class Pilot:
    """The cross-validated Lasso, which σ, the search and the confidence intervals start from."""

    def __init__(self, regression: Regression) -> None:
        self.regression = regression

    @cached_property
    def cv(self) -> CrossValidation:
        return CrossValidation(self.regression)

    @cached_property
    def curve(self) -> RiskCurve:
        if not self.cv.top:  # no penalised column explains anything, so any λ will do
            return RiskCurve(0.0, {1.0: self.cv.lasso(1.0)})
        return lasso_curve(self.cv)

    @cached_property
    def sigma(self) -> float:
        regression, loss = self.regression, self.regression.loss
        null, fits = _null_sigma(regression), self.cv.modes(self.curve.best_lam)
        spare = max(1 - lasso_df(regression, fits.rule(-1)) / regression.unit_count, 1e-9)
        fitted = loss.dispersion(fits.etas[-1], regression.weights) / spare
        held_out = loss.dispersion(self.curve.best.eta, regression.weights)
        variance = min(max(fitted, _LEAST_SHARE * held_out), held_out)
        return max(math.sqrt(variance), _LEAST_SIGMA * null, loss.least_sigma)


def _null_sigma(regression: Regression) -> float:
    loss, level = regression.loss, regression.first_intercept
    sigma = math.sqrt(loss.dispersion(regression.offset + level, regression.weights))
    return max(sigma * (sigma > ROUNDING * abs(level)), loss.least_sigma)


def estimate_sigma(regression: Regression) -> tuple[float, Pilot]:
    """σ, and the pilot that gave it. A loss that depends on σ is refitted until the two agree."""
    if not regression.loss.has_sigma:
        return 1.0, Pilot(regression)
    if regression.n <= regression.unpenalised:
        raise ValueError(
            f"The {regression.unpenalised} unpenalised coefficients fit every row exactly, so "
            "there is no noise to estimate. Pass sigma."
        )
    if not (sigma := _null_sigma(regression)):
        raise ValueError("y is constant, so there is no noise to estimate. Pass sigma.")
    for _ in range(_MOST_ROUNDS):
        pilot = Pilot(regression.at_sigma(sigma))
        if pilot.regression is regression:
            return pilot.sigma, pilot
        if abs(np.log(pilot.sigma / sigma)) < np.log(_SETTLED):
            return sigma, pilot
        sigma = pilot.sigma
    return sigma, Pilot(regression.at_sigma(sigma))
