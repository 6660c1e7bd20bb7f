"""The risk along λ. The best λ is the one with the least risk, for any loss and any T.

The Lasso's refits are cheap, so its λ walks down a geometric grid from where the model is empty.
A warmer aggregate is refitted around the Lasso's best λ, in a window that widens while the risk
still falls.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile

import numpy as np

from ewa_pymc.inference.posterior import Posterior
from ewa_pymc.runtime.progress import note_step
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.cross_validation import CrossValidation, HeldOut

RATIO = 10 ** (-1 / 8)  # between neighbouring λ
_DEPTH = 1e-7  # of the largest score: a smaller penalty is lost in the rounding of XᵀX
_INTERPOLATING = 1e-3  # the training loss over the held-out one, at which λ has ceased to matter
# A rise in n·log(risk), which is on the scale of AIC, beyond which a smaller λ is hopeless. It is
# twice the gap that leaves a model no support (Burnham and Anderson 2002).
_HOPELESS = 20.0
_STRIDE = 3  # grid points a step, where each refit needs EP
_FLAT = 1e-3  # a relative fall in risk, below the Lasso's λ, that is not worth following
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
        """Of those with the least risk, the largest."""
        return min(self.points, key=lambda lam: (self.points[lam].risk, -lam))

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


def _useful_steps(cv: CrossValidation, first: int) -> Iterator[int]:
    """From `first` down, but for the stretches in which every column is either out or unpenalised.

    Penalty factors that lie decades apart leave such stretches.
    """
    regression = cv.regression
    slope = regression.loss.expansion(cv.null_eta, regression.weights).slope
    largest = math.sqrt(np.mean(slope**2 / regression.weights))  # no score exceeds it
    entries = largest / np.unique(regression.design.factors[regression.design.factors > 0])
    for step in count(first):
        lam = grid_lam(cv, step)
        if step > 0 and lam < _DEPTH * entries.min():
            return
        if step <= 0 or np.any((lam <= entries) & (lam >= _DEPTH * entries)):
            yield step


def grid_between(cv: CrossValidation, first: int, last: int) -> Array:
    """The useful λ of these steps and those between, rising."""
    steps = takewhile(lambda step: step <= last, _useful_steps(cv, first))
    return np.array([grid_lam(cv, step) for step in steps][::-1])


def _is_exhausted(cv: CrossValidation, point: HeldOut, temperature: float = 0.0) -> bool:
    """Whether the training rows are fitted so well that a smaller λ has nothing left to do.

    A warm mean separates the training rows long before its draws do, which lose about T times the
    risk more. Where σ = 1 there is no interpolation: λ goes on setting the scale of η.
    """
    loss = cv.regression.loss
    if loss.has_sigma and point.training <= _INTERPOLATING * point.risk:
        return True
    return point.training + temperature * point.risk <= loss.negligible_risk * cv.null.risk


def _is_unpenalised(cv: CrossValidation, lam: float, point: HeldOut) -> bool:
    """Whether every column is in, and the penalty is under 1% of one row's loss."""
    regression, coef = cv.regression, cv.modes(lam).coefs[-1]
    penalty = regression.n * lam * regression.design.factors @ abs(coef)
    return bool(coef.all() and penalty < 0.01 * point.training)


def _no_penalty_may_win(cv: CrossValidation, lam: float) -> bool:
    """Whether the unpenalised fit is about as good as the Lasso at λ, by Mallows's Cp.

    Columns that work only together, as a year and its square do, enter long after the risk has
    begun to rise. With two rows a column, least squares shows whether there are such.
    """
    regression, fits = cv.regression, cv.modes(lam)
    if regression.unit_count < 2 * regression.p:
        return False
    working = regression.working_at(fits.etas[-1])
    precision, centre = working.sites
    residuals = np.sqrt(precision) * (centre + regression.offset - fits.etas[-1])
    gain = np.sum((residuals @ working.rotation) ** 2)
    noise = (residuals @ residuals - gain) / (regression.n - regression.p)
    added = regression.p - np.count_nonzero(fits.coefs[-1])
    return bool(gain >= (2 * added - _HOPELESS) * noise)


def lasso_curve(cv: CrossValidation) -> RiskCurve:
    """The Lasso's risk, until it is clearly above its least, or no longer can change."""
    curve, to_the_end = RiskCurve(0.0, {}), False
    # The risk's standard error is about risk·√(2/n). With few rows, a rise of one is clear enough.
    errors = min(_HOPELESS / math.sqrt(2 * cv.regression.unit_count), 1)
    for step in _useful_steps(cv, 0):
        lam = grid_lam(cv, step)
        curve.points[lam] = point = cv.lasso(lam)
        note_step(f"refitted at λ = {lam:.3g}")
        if _is_exhausted(cv, point) or _is_unpenalised(cv, lam, point):
            break
        if not to_the_end and point.risk - errors * point.error > curve.best.risk:
            to_the_end = _no_penalty_may_win(cv, curve.best_lam)
            if not to_the_end:
                break
    return curve


def _step_at_df(cv: CrossValidation, temperature: float, sigma: float, df: float) -> int:
    """Where the prior, of variance 2(τ/λf)², would as a ridge spend 2τ·ℓ″·Σ f⁻²/λ² = `df`."""
    regression, factors = cv.regression, cv.regression.design.factors
    curvature = regression.loss.expansion(cv.null_eta, regression.weights).curvature.mean()
    tau = sigma**2 * temperature / regression.n
    lam = math.sqrt(2 * tau * curvature * np.sum(factors[factors > 0] ** -2.0) / df)
    return grid_step(cv, lam) if lam else 0


def aggregate_curve(
    cv: CrossValidation, temperature: float, sigma: float, lasso_lam: float, *, to_one_se: bool
) -> RiskCurve:
    """The aggregate's risk, around its least. It is smoother than the Lasso's.

    With `to_one_se` the curve goes on up to where the risk is a standard error above that.
    """
    curve = RiskCurve(temperature, {})
    empty = min(_step_at_df(cv, temperature, sigma, _EMPTY_DF), 0)
    deepest = max(_useful_steps(cv, 0))
    is_exhausted = partial(_is_exhausted, cv, temperature=temperature)

    def at(step: int) -> HeldOut:
        lam = grid_lam(cv, min(max(step, empty), deepest))
        if lam in curve.points:
            return curve.points[lam]
        curve.points[lam] = point = cv.aggregate(Posterior(cv.regression, lam, temperature, sigma))
        note_step(f"refitted at λ = {lam:.3g}, T = {temperature:.3g}")
        # As on the Lasso's walk, the first fit that has nothing left to do is the last candidate.
        last = max((each for each, seen in curve.points.items() if is_exhausted(seen)), default=0)
        for beyond in [each for each in curve.points if each < last]:
            del curve.points[beyond]
        return point

    # A warm fit wants a larger λ than the Lasso, and one at which it does not yet interpolate.
    proposal = grid_step(cv, lasso_lam) - _STRIDE
    at(proposal)
    if (unsaturated := _step_at_df(cv, temperature, sigma, cv.regression.n)) < proposal:
        at(proposal - _STRIDE * round((proposal - unsaturated) / _STRIDE))
    for stride in (_STRIDE, 1):
        best = None
        while best != (best := grid_step(cv, curve.best_lam)):
            point, above = at(best), at(best - stride)
            levelled = best > proposal + _STRIDE and above.risk < (1 + _FLAT) * point.risk
            if above.risk >= point.risk and not levelled and not is_exhausted(point):
                at(best + stride)
    step = grid_step(cv, curve.best_lam)
    while to_one_se and step > empty and at(step).risk <= curve.best.risk + curve.best.error:
        step -= 1
    return curve
