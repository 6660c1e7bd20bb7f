"""The training rows as a calibration's user checks them: residuals and leverages, by name.

An outlier's held-out residual is over 3 robust standard deviations. The usual limit on a leverage
h is three times the mean (Velleman and Welsch 1981). It is put on h/(1 − h), which is nearly the
same when h is small, and can still be passed when the mean is over a third.
"""

from dataclasses import dataclass

import numpy as np

from ewa_pymc.inference.solution import Solution
from ewa_pymc.losses.cox import Cox
from ewa_pymc.losses.huber import Huber
from ewa_pymc.losses.loss import RowLoss
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array

OUTLYING = 3.0
_LEVERAGE_RATIO = 3.0


def leverage_limit(leverages: Array) -> float:
    mean = float(leverages.mean())
    return _LEVERAGE_RATIO * mean / (1 + (_LEVERAGE_RATIO - 1) * mean)


@dataclass(frozen=True, eq=False)
class Rows:
    """This is the user's data, so it is saved or named in a report only on request."""

    names: tuple[str | int, ...]
    observed: Array
    predicted: Array
    residual: Array
    leverage: Array


def _residuals(regression: Regression, eta: Array, spread: Array) -> Array:
    loss, weights = regression.loss, regression.weights
    if isinstance(loss, Cox):  # Therneau, Grambsch and Fleming (1990)
        expected = np.maximum(loss.expansion(eta, weights).curvature / weights, 1e-300)
        excess = loss.event - expected
        deviance = -2 * (excess + loss.event * np.log(expected))
        return np.sign(excess) * np.sqrt(np.maximum(deviance, 0))
    assert isinstance(loss, RowLoss)
    if not loss.has_sigma:
        return np.sign(loss.y - loss.mean(eta)) * np.sqrt(2 * loss.values(eta))
    misses = loss.misses(loss.y, loss.mean(eta)) / np.interp(eta, *spread)
    sd = np.sqrt(Huber(misses).dispersion(np.zeros(len(eta)), np.ones(len(eta))))
    # Rare counts leave most misses near zero, but a Poisson count's root has an sd of ½.
    return misses / (max(sd, loss.least_sigma / 2) or 1)


def checked_rows(names: Array, solution: Solution, eta: Array, spread: Array) -> Rows:
    """From the held-out `eta`, the `spread` of its misses, and `solution`'s leverages."""
    regression = solution.posterior.regression
    return Rows(
        tuple((names if names.dtype.kind in "iu" else np.array(list(map(str, names)))).tolist()),
        regression.loss.y.reshape(regression.n, -1)[:, 0],
        regression.loss.mean(eta),
        _residuals(regression, eta, spread),
        solution.leverages,
    )
