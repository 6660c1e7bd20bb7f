"""Robustness to λ as numbers, from curves over a rising grid of λ."""

import math
from typing import NamedTuple

import numpy as np

from ewa_pymc.runtime.types import Array

_NEAR = math.log(2) + 1e-9


class GoodRange(NamedTuple):
    """Where a risk curve is under a limit. If `open`, it may go on beyond the grid."""

    width: float  # in log λ, gaps left out
    low: float
    high: float
    open: bool


def good_range(lams: Array, risks: Array, limit: float) -> GoodRange:
    """Measure where the risk is at most `limit`, joining its values by straight lines in log λ."""
    known = np.isfinite(risks)
    x, excess = np.log(lams[known]), risks[known] - limit
    good = excess <= 0
    if not good.any():
        return GoodRange(0.0, math.nan, math.nan, False)
    crossed = np.flatnonzero(good[:-1] != good[1:])
    share = excess[crossed] / (excess[crossed] - excess[crossed + 1])
    ends = np.concatenate(
        [x[:1][good[:1]], x[crossed] + share * np.diff(x)[crossed], x[-1:][good[-1:]]]
    )
    width = float(np.sum(ends[1::2] - ends[::2]))
    return GoodRange(width, math.exp(ends[0]), math.exp(ends[-1]), bool(good[0] or good[-1]))


def mean_near(lams: Array, values: Array, lam: float) -> float:
    """The mean within a factor of 2 of `lam`: the Lasso's slope jumps at each kink of its path."""
    return float(np.nanmean(values[abs(np.log(lams / lam)) <= _NEAR]))


def unbroken_range(lams: Array, signs: Array, at: int) -> tuple[Array, Array]:
    """For each column of `signs`, the λ between which it stays as in row `at`; NaN for no sign."""
    same = signs == signs[at]
    below = np.logical_and.accumulate(same[at::-1]).sum(axis=0)
    above = np.logical_and.accumulate(same[at:]).sum(axis=0)
    signed = abs(signs[at]) == 1
    low, high = lams[at - np.maximum(below - 1, 0)], lams[at + np.maximum(above - 1, 0)]
    return np.where(signed, low, np.nan), np.where(signed, high, np.nan)
