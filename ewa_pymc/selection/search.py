"""The risk along λ. The best λ is the one with the least risk, for any loss and any T.

λ walks down a geometric grid from where the model is empty, until the risk is clearly above its
least, or no longer can change.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np

from ewa_pymc.inference.posterior import Posterior
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.cross_validation import CrossValidation, HeldOut

RATIO = 10 ** (-1 / 8)  # between neighbouring λ
_DEPTH = 1e-7  # of the largest score: a smaller penalty is lost in the rounding of XᵀX
_INTERPOLATING = 1e-3  # the training loss over the held-out one, at which λ has ceased to matter
_FLAT = 1e-3  # a relative fall in risk, over one stride, that is not worth following
_STRIDE = 3  # grid points a step, where each refit needs EP
_EMPTY_DF = 0.1  # the degrees of freedom of a warm aggregate that counts as the null model


@dataclass(frozen=True)
class RiskCurve:
    """The held-out predictions at each λ that was tried, at one temperature."""

    temperature: float
    points: dict[float, HeldOut]

    @property
    def table(self) -> Array:
        """Each λ, falling, with its risk and that risk's standard error."""
        lams = sorted(self.points, reverse=True)
        return np.array([(lam, self.points[lam].risk, self.points[lam].error) for lam in lams])

    @property
    def best_lam(self) -> float:
        lams, risks, _ = self.table.T
        return float(lams[np.nanargmin(risks)])

    @property
    def best(self) -> HeldOut:
        return self.points[self.best_lam]

    @property
    def one_se_lam(self) -> float:
        """The largest λ whose risk is within one standard error of the least."""
        limit = self.best.risk + self.best.error
        return max(lam for lam, point in self.points.items() if point.risk <= limit)


def grid_lam(cv: CrossValidation, step: int) -> float:
    """The grid is anchored where the Lasso is empty. Negative steps lie above that."""
    return cv.top * RATIO**step


def grid_step(cv: CrossValidation, lam: float) -> int:
    """The step of the grid's nearest λ."""
    return round(math.log(lam / cv.top) / math.log(RATIO))


def _useful_steps(cv: CrossValidation, first: int, stride: int) -> Iterable[int]:
    """From `first` down, but for the stretches in which every column is either out or unpenalised.

    Penalty factors that lie decades apart leave such stretches.
    """
    regression = cv.regression
    slope = regression.loss.expansion(cv.null_eta, regression.weights).slope
    largest = math.sqrt(np.mean(slope**2 / regression.weights))  # no score exceeds it
    entries = largest / np.unique(regression.design.factors[regression.design.factors > 0])
    for step in count(first, stride):
        if (lam := grid_lam(cv, step)) < _DEPTH * entries.min():
            return
        if step <= 0 or np.any((lam <= entries) & (lam >= _DEPTH * entries)):
            yield step


def grid_between(cv: CrossValidation, first: int, last: int) -> Array:
    """The useful λ of these steps and those between, rising."""
    steps = takewhile(lambda step: step <= last, _useful_steps(cv, first, 1))
    return np.array([grid_lam(cv, step) for step in steps][::-1])


def _walk(
    cv: CrossValidation,
    evaluate: Callable[[float], HeldOut],
    steps: Iterable[int],
    is_over: Callable[[float, HeldOut, float], bool],
) -> dict[float, HeldOut]:
    """`is_over` is given a λ, its point, and the least risk before it."""
    points, least = {}, math.inf
    negligible = cv.regression.loss.negligible_risk * cv.null.risk
    for step in steps:
        lam = grid_lam(cv, step)
        points[lam] = point = evaluate(lam)
        exhausted = point.training <= max(negligible, _INTERPOLATING * point.risk)
        if exhausted or is_over(lam, point, least):
            break
        least = min(least, point.risk)
    return points


def lasso_curve(cv: CrossValidation) -> RiskCurve:
    """The Lasso's risk.

    With two rows a column the walk goes on to least squares, since columns that work only
    together, as a year and its square do, enter long after the risk has begun to rise.
    """
    regression = cv.regression
    is_tall = regression.unit_count >= 2 * regression.p

    def is_over(lam: float, point: HeldOut, least: float) -> bool:
        if not is_tall:
            return point.risk - point.error > least
        # Every column is in, and the penalty is under 1% of one row's loss.
        coef = cv.modes(lam).coefs[-1]
        penalty = regression.n * lam * regression.design.factors @ abs(coef)
        return bool(coef.all() and penalty < 0.01 * point.training)

    return RiskCurve(0.0, _walk(cv, cv.lasso, _useful_steps(cv, 0, 1), is_over))


def first_step(cv: CrossValidation, temperature: float, sigma: float) -> int:
    """Where the aggregate is empty. When warm, that is far above where the Lasso is.

    There the prior, of variance 2(τ/λf)², acts as a ridge with df = 2τ·ℓ″·Σ f⁻²/λ².
    """
    regression, factors = cv.regression, cv.regression.design.factors
    curvature = regression.loss.expansion(cv.null_eta, regression.weights).curvature.mean()
    tau = sigma**2 * temperature / regression.n
    lam = math.sqrt(2 * tau * curvature * np.sum(factors[factors > 0] ** -2.0) / _EMPTY_DF)
    return min(grid_step(cv, lam), 0) if lam else 0


def aggregate_curve(
    cv: CrossValidation, temperature: float, sigma: float, lasso_lam: float
) -> RiskCurve:
    """The aggregate's risk, which is smoother: a walk in strides, filled in around its best.

    Below the Lasso's best λ it goes on only while the risk falls.
    """

    def evaluate(lam: float) -> HeldOut:
        return cv.aggregate(Posterior(cv.regression, lam, temperature, sigma))

    def is_over(lam: float, point: HeldOut, least: float) -> bool:
        return lam < lasso_lam and point.risk > (1 - _FLAT) * least

    first = first_step(cv, temperature, sigma)
    curve = RiskCurve(temperature, _walk(cv, evaluate, _useful_steps(cv, first, _STRIDE), is_over))
    while True:
        best = grid_step(cv, curve.best_lam)
        beside = [grid_lam(cv, step) for step in (best - 1, best + 1)]
        inside = (lam for lam in beside if min(curve.points) < lam < max(curve.points))
        if (lam := next((lam for lam in inside if lam not in curve.points), None)) is None:
            return curve
        curve.points[lam] = evaluate(lam)
