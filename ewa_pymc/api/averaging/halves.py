"""The average's rule: ½·E[β + u] over supports, plus ½ of the aggregate at T = 1.

The first half does well where a few columns stand out, and the second where many matter a little.
The weights are fixed, since estimated ones are noisy.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.data.design import Coefficients, Design
from ewa_pymc.inference.diagnostics.verdict import Diagnostics
from ewa_pymc.inference.reweighted_supports import SupportsMean, refit_supports, supports_mean
from ewa_pymc.intervals.extent import Extent
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.threads import map_on_cores
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.cross_validation import HeldOut, refit, score
from ewa_pymc.selection.settings import Choice, choose

_LARGEST_ERROR = 0.1  # of the noise's sd, which adds 1% to the squared error of a prediction


def _clipped_eta(regression: Regression, fold: Array, seen: Design, rule: Coefficients) -> Array:
    """η of every row, by a rule on `seen`, the design outside `fold`, and within its limits."""
    extent, rule = Extent.of(seen, rule.coef), seen.to_original(rule)
    eta, unseen = regression.eta(rule), regression.design.columns[:, fold].T
    eta[fold] += extent.clipped_product(unseen, rule.coef) - unseen @ rule.coef
    return eta


class Halves(NamedTuple):
    """Both halves, on the standardised columns."""

    warm: Choice
    supports: SupportsMean | None  # None if no penalised column explains anything
    given_sigma: float | None

    @property
    def rule(self) -> Coefficients:
        mean = self.warm.solution.mean
        return mean if self.supports is None else mean.midpoint(self.supports.rule)

    @property
    def diagnostics(self) -> Diagnostics:
        """EP must converge, and the chains must agree on the fitted values."""
        reasons, statistics = [], {}
        if not self.warm.solution.converged:
            reasons.append("Expectation propagation did not converge for the aggregate at T = 1.")
        if self.supports is not None:
            statistics["fitted_error"] = error = self.supports.error / 2
            if not error <= _LARGEST_ERROR:
                reasons.append(
                    "The chains over supports disagree on the fitted values: the average's Monte "
                    f"Carlo error is {error:.2g} of the noise, over {_LARGEST_ERROR}."
                )
        return Diagnostics(tuple(reasons), statistics)

    def held_out(self) -> HeldOut:
        """Refit both halves on each of the pilot's folds."""
        solution, cv = self.warm.solution, self.warm.pilot.cv
        regression, modes = cv.regression, cv.modes(solution.posterior.lam)
        penalised = regression.design.factors > 0

        def eta(k: int) -> Array:
            part = refit(solution, cv.folds[k], modes.rule(k))
            rule = part.mean
            if self.supports is not None:
                found = self.supports.found
                rule = rule.midpoint(refit_supports(part, self.given_sigma, found, penalised))
            return _clipped_eta(regression, cv.folds[k], part.posterior.regression.design, rule)

        return score(regression, cv.folds, np.array(map_on_cores(eta, range(len(cv.folds)))))


def fit_halves(regression: Regression, sigma: float | None = None) -> Halves:
    """With λ and σ as `fit` chooses them at T = 1."""
    warm = choose(regression, None, 1.0, sigma)
    sigma = None if sigma is None else warm.solution.posterior.sigma
    if not warm.pilot.cv.top:
        return Halves(warm, None, sigma)
    return Halves(warm, supports_mean(warm.solution, sigma), sigma)
