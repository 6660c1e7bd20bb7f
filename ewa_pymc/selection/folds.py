"""Deal the rows into folds, and average over held-out rows."""

import math

import numpy as np

from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array

FOLDS = 10


def deal_folds(
    regression: Regression, count: int = FOLDS, rng: np.random.Generator | None = None
) -> Array:
    """A mask of held-out rows for each fold. No unit is split, and there may be fewer than `count`.

    The units are ranked by their response and dealt out in turn, so that every fold has its share
    of each class, and of the events. The rows' order and the columns' units do not matter. With
    `rng`, the ranks are shuffled within each of a few strata.
    """
    units, columns = regression.units, regression.design.columns
    sizes = np.bincount(units)
    lengths = np.einsum("ji,ji->i", columns, columns) / len(columns)  # to break ties
    keys = [lengths.round(6), *regression.loss.y.reshape(regression.n, -1).T]
    means: list[Array] = [np.bincount(units, key) / sizes for key in keys]
    if rng is not None:
        below = np.searchsorted(np.sort(means[-1]), means[-1])  # ties share a stratum
        strata = below if len(np.unique(below)) <= 2 else np.sign(below) + 4 * below // len(below)
        means = [rng.random(len(sizes)), strata]
    rank = np.argsort(np.lexsort(means))
    return rank[units] % count == np.arange(min(count, len(sizes)))[:, None]


def require_learnable(regression: Regression, folds: Array) -> None:
    """Refuse folds that leave nothing to learn from, as when one group holds a whole class."""
    if len(folds) < 2:
        raise ValueError("X has only one sample, so none can be held out.")
    for fold in folds if regression.unit_count < regression.n else ():
        try:
            regression.loss.on(np.tile(np.flatnonzero(~fold), 2)).check()  # one row may teach
        except ValueError as error:
            raise ValueError(
                f"Once one fold of groups is held out, the rest cannot be fitted. {error} "
                "Each kind of outcome must occur in at least two groups."
            ) from error


def mean_and_error(regression: Regression, losses: Array) -> tuple[float, float]:
    """The weighted mean of the rows' losses, and its standard error.

    Rows of one unit are not independent, so their deviations are summed before they are squared.
    """
    shares, count = regression.weights / regression.n, regression.unit_count
    mean = float(shares @ losses)
    spread = math.hypot(*np.bincount(regression.units, shares * (losses - mean)))
    return mean, spread * math.sqrt(count / max(count - 1, 1))
