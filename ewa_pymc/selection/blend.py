"""Exponential weights on the cells of the λ × T grid, and on their relaxed forms.

One λ has to both select and shrink. Where a few large signals stand out, the λ that selects well
shrinks them far too much. A *relaxed* cell is the line through it and its neighbour at the next
larger λ, followed to λ = 0. On a stretch of the Lasso's path with one active set, that is least
squares on those columns.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ewa_pymc.problem.standardized import Problem
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.background import with_background
from ewa_pymc.selection.observations import mean_square, observations
from ewa_pymc.selection.pooling import pooled
from ewa_pymc.selection.search import (
    Point,
    exponential_weights,
    fixed_df,
    least_risk,
    optimism,
    search_lam,
)
from ewa_pymc.selection.settle import candidate_temperatures, choose, default_sigma, first_lam

# Shrinkage pays for the Lasso's search among the columns, so df counts only those it keeps. Without
# the shrinkage each is charged twice: a degree of freedom costs about 2 in n·log(risk).
_SEARCH_COST = 2.0
_MOST_RELAXED = 0.5  # df for each observation. Past that the search costs far more.
# Fixed, since the noise of choosing it costs more than the choice gains.
BACKGROUND = 0.2
NEIGHBOURS = 4  # to pool with each column


class Member(NamedTuple):
    """One of the fits to average, with standardised coefficients."""

    temperature: float
    lam: float
    relaxed: bool
    df: float
    score: float  # n·log(risk), with the guards against optimism
    converged: bool
    coef: Array


def _member(problem: Problem, point: Point, above: Point) -> Member:
    """`point`, relaxed along the line from `above` unless that is the same point."""
    target, relaxed = point.cell.target, above is not point
    reach = target.lam / (above.cell.target.lam - target.lam) if relaxed else 0.0
    coef = point.coef + reach * (point.coef - above.coef)
    spent = point.spent + reach * max(point.spent - above.spent, 0)
    df, count = spent + fixed_df(problem), observations(problem).number
    if point.held_out is not None and above.held_out is not None:
        residuals = point.held_out + reach * (point.held_out - above.held_out)
        risk, guard = mean_square(problem, residuals)[0], 0.0
    else:
        # One mean leverage: the rows' own add noise that differs from one T to the next.
        risk = problem.rss(coef) / problem.n / max(1 - df / count, 1e-9) ** 2
        guard = optimism(df, count) + 2 * point.flattery + relaxed * _SEARCH_COST * point.spent
    score = count * math.log(max(risk, least_risk(problem))) + guard
    converged = point.converged and above.converged
    return Member(target.temperature, target.lam, relaxed, df, score, converged, coef)


def _members(problem: Problem, points: list[Point]) -> Iterator[Member]:
    most = _MOST_RELAXED * observations(problem).number
    for k, point in enumerate(points):
        yield _member(problem, point, point)
        if k and (relaxed := _member(problem, point, points[k - 1])).df < most:
            yield relaxed


class Blend(NamedTuple):
    """The members and their weights, which sum to 1."""

    members: list[Member]
    pooled: Array  # whether each member is on pooled columns
    weights: Array
    coef: Array  # in the user's units
    sigma: float

    @property
    def unconverged(self) -> float:
        """The weight on members for which EP did not converge."""
        return float(self.weights @ [not member.converged for member in self.members])


def _weighted(families: list[tuple[Problem, list[Member]]], sigma: float) -> Blend:
    """The first family is that of the plain columns."""
    members = [member for _, family in families for member in family]
    source = np.repeat(np.arange(len(families)), [len(family) for _, family in families])
    weights, coef = exponential_weights(np.array([m.score for m in members])), []
    for k, (problem, family) in enumerate(families):
        # `to_user` is affine, so a family's mean needs it only once.
        within = exponential_weights(np.array([m.score for m in family]))
        mean = problem.to_user(within @ np.array([m.coef for m in family]))
        coef.append(weights[source == k].sum() * mean)
    return Blend(members, source > 0, weights, np.sum(coef, axis=0), sigma)


def blend(
    problem: Problem,
    sigma: float | None,
    background: float = BACKGROUND,
    neighbours: int = NEIGHBOURS,
) -> Blend:
    """Walk along λ at each temperature, all with one σ: by default, that of the default fit."""
    if first_lam(problem) is None:  # nothing to explain, so all cells agree
        cell = choose(problem, None, None, sigma)
        target = cell.target
        only = Member(target.temperature, target.lam, False, cell.df, 0.0, True, cell.coef)
        return _weighted([(problem, [only])], target.sigma)
    sigma, pools, families = sigma or default_sigma(problem), pooled(problem, neighbours), []
    for variant in [problem] if pools is problem else [problem, pools]:
        mixed = with_background(variant, background)
        start = first_lam(mixed) or 1.0  # where a variant explains nothing, any λ will do
        members = [
            member
            for temperature in candidate_temperatures(problem).tolist()
            for member in _members(mixed, search_lam(mixed, start, temperature, sigma).points)
        ]
        families.append((mixed, members))
    return _weighted(families, sigma)
