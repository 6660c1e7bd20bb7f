"""Choose λ at one temperature, from the risk along a grid that grows until it holds the answer."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ewa_pymc.problem.standardized import Problem
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.cell import LEAST_SIGMA, Cell, response_scale, solve_cell
from ewa_pymc.selection.observations import is_tall, mean_square, observations

_RATIO = 0.75  # between neighbouring λ
_MOST_STEPS = 100  # each way
_TOLERANCE = 1e-2  # posterior sds
_SATURATED = 0.8  # of the degrees of freedom that the penalised columns could spend
_EXHAUSTED = 0.99  # the same share, at which a smaller λ no longer changes the fit
_HOPELESS = 24  # n·log(risk/least risk) at which a λ's weight is below 0.25%
_PATIENCE = 3  # hopeless steps in a row that end a walk


class Point(NamedTuple):
    """What the search keeps of a cell."""

    cell: Cell  # without its approximation, whose matrices are large
    coef: Array
    converged: bool
    held_out: Array | None  # each row's residual, given groups
    risk: float
    relative_se: float  # NaN on tall data
    score: float  # n·log(risk), with the guard against optimism
    trend: float  # the same without the leverages, whose swings would end a walk too soon
    spent: float  # the degrees of freedom of the penalised columns
    training_mse: float
    saturated: bool

    @property
    def flattery(self) -> float:
        """Equal leverages flatter a saturated fit, and more so when cold: half of the gap."""
        count = observations(self.cell.target.problem).number
        return self.saturated * (count * math.log(self.risk) - self.trend)


def unpenalised(problem: Problem) -> int:
    """How many coefficients have a flat prior, the intercept included."""
    return problem.fit_intercept + int(np.count_nonzero(problem.factors == 0))


def fixed_df(problem: Problem) -> float:
    """The degrees of freedom that are spent however large λ is."""
    return unpenalised(problem) + problem.background_df


def is_saturated(cell: Cell, share: float = _SATURATED) -> bool:
    """Whether the fit so nearly interpolates that its residuals no longer measure the noise."""
    problem = cell.target.problem
    count, free = observations(problem).number, fixed_df(problem)
    can_interpolate = len(problem.columns) + problem.fit_intercept >= count
    return can_interpolate and cell.df - free > share * (count - free)


def optimism(df: float, count: float) -> float:
    """What to add to n·log(risk) before taking the least of many.

    df varies by about √df, and so log(risk) by 2√df/(n − df): this is a quarter of that. Past
    saturation, the posterior's own spread smooths df, and the noise grows no further.
    """
    return math.sqrt(max(df, 0)) / (2 * max(1 - df / count, 1 - _SATURATED))


def exponential_weights(scores: Array) -> Array:
    """Weights for values of n·log(risk), at the usual temperature of 4σ²."""
    weights = np.exp((scores.min() - scores) / 4)
    return weights / weights.sum()


def least_risk(problem: Problem) -> float:
    """Smaller risks are rounding."""
    return (LEAST_SIGMA * response_scale(problem)) ** 2


def _bounded_residuals(cell: Cell) -> Array:
    """The leave-one-out residuals, none larger than the largest at the mean leverage.

    A row that alone holds a coefficient in place, as with a rare marker, has h near 1. Without it
    that coefficient would stop at zero, but r/(1 − h) lets it run on, and one row would decide λ.
    """
    if cell.folds or is_saturated(cell):  # every h is then near 1, and the overshoot is a guard
        return cell.quick_residuals
    counted = cell.target.problem.data.row_weights > 0
    bound = abs(cell.residuals[counted]).max() / cell.residual_share
    return np.clip(cell.quick_residuals, -bound, bound)


def _measure(cell: Cell) -> Point:
    """Estimate a cell's risk.

    When cold, leverages jump as coefficients enter and leave, and r/(1 − h) overshoots for the
    rows that hold one in place. Giving every row the mean leverage (generalised cross-validation)
    errs the other way. Their geometric mean picks better than either.
    """
    problem = cell.target.problem
    count, floor = observations(problem).number, least_risk(problem)
    even = risk = max(cell.even_risk, floor)
    relative_se, guard = math.nan, 0.0
    if not is_tall(problem):
        risk, se = mean_square(problem, _bounded_residuals(cell))
        risk = max(risk, floor)
        relative_se = se / risk
    if cell.folds:
        even = risk
    else:
        risk, guard = math.sqrt(risk * even), optimism(cell.df, count)
    return Point(
        cell=replace(cell, approximation=None),
        coef=cell.coef,
        converged=cell.approximation is None or cell.approximation.converged,
        held_out=cell.quick_residuals if cell.folds else None,
        risk=risk,
        relative_se=relative_se,
        score=count * math.log(risk) + guard,
        trend=count * math.log(even),
        spent=cell.df - fixed_df(problem),
        training_mse=cell.training_mse,
        saturated=is_saturated(cell),
    )


def _hopeless(points: list[Point], edge: list[Point]) -> bool:
    trend, score = min(p.trend for p in points), min(p.score for p in points)
    return all(min(p.trend - trend, p.score - score) > _HOPELESS for p in edge)


def _low_enough(points: list[Point], cell: Cell) -> bool:
    """Whether no λ below the last, which is `cell`'s, can matter."""
    problem, last = cell.target.problem, points[-1]
    count = observations(problem).number
    exact = last.training_mse <= least_risk(problem)
    if exact or is_saturated(cell, _EXHAUSTED):
        return True
    if len(points) < _PATIENCE:
        return False
    gains = -count * np.diff([p.training_mse for p in points[-3:]]) / last.training_mse
    scores = problem.columns @ (problem.response - cell.coef @ problem.columns)
    if gains[1] <= min(gains[0], 0.01) and max(scores**2) < 0.01 * problem.n * last.training_mse:
        return True  # this is least squares already
    # Columns that work only together enter late, but least squares shows that they will.
    share = 1 - (len(problem.columns) + problem.fit_intercept) / count
    if not cell.folds and share > 0.5 and problem.outside_rss > 0:
        least_squares = count * math.log(problem.outside_rss / problem.n / share**2)
        if least_squares < min(p.trend for p in points):
            return False
    return _hopeless(points, points[-_PATIENCE:])


def _high_enough(points: list[Point]) -> bool:
    """Whether no λ above the first can matter. When warm, they do even where the Lasso is zero."""
    return not points[0].saturated and (points[0].spent < 0.1 or _hopeless(points, points[:2]))


@dataclass(frozen=True)
class Search:
    """The points of one temperature, in decreasing λ."""

    points: list[Point]

    @property
    def _scores(self) -> Array:
        return np.array([point.score for point in self.points])

    @property
    def _weights(self) -> Array:
        return exponential_weights(self._scores)

    @property
    def _count(self) -> float:
        return observations(self.points[0].cell.target.problem).number

    @property
    def score(self) -> float:
        """For comparing temperatures."""
        return float(self._weights @ (self._scores + [point.flattery for point in self.points]))

    @property
    def risk(self) -> float:
        """The risk that won, with its guard against optimism."""
        return math.exp(self._weights @ self._scores / self._count)

    @property
    def lam(self) -> float:
        """The weighted mean of log λ. The minimum of a jagged curve would follow its noise."""
        return math.exp(self._weights @ np.log([point.cell.target.lam for point in self.points]))

    def curve(self) -> Array:
        """Each λ, its risk and that risk's standard error."""
        rows = np.array([(p.cell.target.lam, p.risk, p.relative_se) for p in self.points])
        if np.isnan(rows[0, 2]):
            best = self.nearest(self.lam).cell
            mean, se = mean_square(best.target.problem, best.residuals)
            rows[:, 2] = se / mean if mean else 0
        rows[:, 2] *= rows[:, 1]
        return rows

    def nearest(self, lam: float) -> Point:
        """The point to start from at `lam`."""
        return min(self.points, key=lambda p: abs(math.log(p.cell.target.lam / lam)))


def score_at(near: Cell, temperature: float, sigma: float | None) -> float:
    """The score of `near`'s λ at another temperature."""
    problem, lam = near.target.problem, near.target.lam
    return _measure(solve_cell(problem, lam, temperature, sigma, near, _TOLERANCE)).score


def search_lam(problem: Problem, start: float, temperature: float, sigma: float | None) -> Search:
    """Walk down from `start`, then up from it, for as long as either end of the grid matters."""
    first = cell = solve_cell(problem, start, temperature, sigma, None, _TOLERANCE)
    points = [_measure(cell)]
    while len(points) < _MOST_STEPS and not _low_enough(points, cell):
        # Past saturation σ would collapse with the residuals, and the risks turn to noise.
        held = cell.target.sigma if points[-1].saturated else sigma
        cell = solve_cell(problem, cell.target.lam * _RATIO, temperature, held, cell, _TOLERANCE)
        points.append(_measure(cell))
    cell = first
    for _ in range(_MOST_STEPS):
        if _high_enough(points):
            break
        cell = solve_cell(problem, cell.target.lam / _RATIO, temperature, sigma, cell, _TOLERANCE)
        points.insert(0, _measure(cell))
    # Saturated fits are many and alike, and would draw the weighted mean down for no gain.
    if not min(points, key=lambda point: point.score).saturated:
        points = [point for point in points if not point.saturated]
    return Search(points)
