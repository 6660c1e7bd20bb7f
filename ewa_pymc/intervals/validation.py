"""What the held-out predictions say: the risk beside the null model's, and how far they miss.

Prediction intervals take a quantile of those misses, as in cross-conformal prediction (Vovk 2015),
after each is divided by the size that is usual at its prediction (Papadopoulos et al. 2008).
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ewa_pymc.intervals.spread import fit_spread, level_spread
from ewa_pymc.losses.loss import RowLoss
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.cross_validation import CrossValidation, HeldOut

_MOST_BINS = 10
_LEAST_BIN = 10  # rows


@dataclass(frozen=True, eq=False)
class Validation:
    """A summary that holds no row of the data."""

    loss: float
    error: float  # the loss's standard error
    mse: float
    # The misses' sizes over `spread`, rising, and the share of new rows whose miss is no larger.
    misses: Array
    null_loss: float = np.nan
    scores: Mapping[str, float] = field(default_factory=dict)
    null_scores: Mapping[str, float] = field(default_factory=dict)
    # For bins of rising prediction: its mean, the response's mean, and the number of rows.
    calibration: Array = field(default_factory=lambda: np.empty((3, 0)))
    groups: int = 0  # how many there were, if rows were held out in groups
    # Two values of η, and the relative size of a miss at each.
    spread: Array = field(default_factory=level_spread)
    never_negative: bool = False  # of the response

    def reach(self, prob: float) -> float:
        """The size of miss that the share `prob` of new rows stay within; infinite if unknown."""
        sizes, coverage = self.misses
        return float(np.append(sizes, np.inf)[np.searchsorted(coverage, prob - 1e-12)])


def _calibration(y: Array, predicted: Array, weights: Array) -> Array:
    bins = np.array_split(np.argsort(predicted), np.clip(len(y) // _LEAST_BIN, 1, _MOST_BINS))
    pairs = np.array([predicted, y])
    return np.array([[*np.average(pairs[:, b], 1, weights[b]), len(b)] for b in bins]).T


def mean_squared_error(regression: Regression, held_out: HeldOut) -> float:
    """NaN where a prediction is not on the response's scale."""
    if not isinstance(loss := regression.loss, RowLoss):
        return np.nan
    return float(np.average((loss.y - loss.mean(held_out.eta)) ** 2, weights=regression.weights))


def validation(cv: CrossValidation, held_out: HeldOut) -> Validation:
    """Summarise predictions that were held out on `cv`'s folds."""
    regression = cv.regression
    loss, weights, units = regression.loss, regression.weights, regression.unit_count
    misses, calibration, spread = np.empty((2, 0)), np.empty((3, 0)), level_spread()
    if isinstance(loss, RowLoss):
        predicted = loss.mean(held_out.eta)
        calibration = _calibration(loss.y, predicted, weights)
        if loss.has_sigma:
            # A new unit is as likely as any of the old to miss by the most.
            coverage = np.arange(1, regression.n + 1) / regression.n * units / (units + 1)
            sizes = abs(loss.misses(loss.y, predicted))
            spread = fit_spread(held_out.eta, sizes, units)
            # λ and the spread's slope were fitted to these misses, which shrinks them by about 1/n.
            sizes = sizes * (1 + 1 / units)
            misses = np.array([np.sort(sizes / np.interp(held_out.eta, *spread)), coverage])
    null_scores = loss.scores(cv.null_eta, weights)
    if "r2" in null_scores:  # it is often 0 but for rounding
        null_scores["r2"] = round(null_scores["r2"], 12) + 0.0
    return Validation(
        loss=held_out.risk,
        error=held_out.error,
        mse=mean_squared_error(regression, held_out),
        misses=misses,
        null_loss=cv.null.risk,
        scores=loss.scores(held_out.eta, weights),
        null_scores=null_scores,
        calibration=calibration,
        groups=units if units < regression.n else 0,
        spread=spread,
        never_negative=bool(loss.y.min() >= 0),
    )
