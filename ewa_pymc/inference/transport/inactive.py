"""Set apart the *inactive* coordinates, which the penalty holds so near zero that they can be drawn
independently, each from an asymmetric Laplace distribution.

Those are the ones with b − |m| ≫ √a in EP's marginal: at a low temperature, nearly all that the
Lasso sets to zero. Each costs one log and its share of one matrix product. The triangular map is
left with the few others, and needs only the rows that they span.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ewa_pymc.inference.ep.propagation import Approximation
from ewa_pymc.inference.true_loss import TrueLoss
from ewa_pymc.runtime.threads import blas_threads_for
from ewa_pymc.runtime.types import Array

# The (b − |m|)/√a from which a Laplace distribution is close enough.
_STEEP_FROM = 6.0
_PROBES = 32
_STEP_COST = 4.0  # in inactive coordinates
_SHARES = (1, 0.75, 0.5, 0.25, 0.125)  # of the candidates
_WIDE = 3.0  # narrowest conditional sds, from which a coordinate could form a sign constraint


class Inactive(NamedTuple):
    """θ[coefficient] = scale·u, where u is asymmetric Laplace with P(u < 0) = `negative`."""

    coefficient: Array
    scale: Array
    x: Array  # each column times its scale, in the rows of the split
    negative: Array
    centre: Array
    rate_plus: Array
    rate_minus: Array

    @property
    def sd(self) -> Array:
        return np.sqrt(self.negative**2 + (1 - self.negative) ** 2)


class Split(NamedTuple):
    """The rows are rotated so that the `rest` of the coordinates need only the first few."""

    inactive: Inactive
    rest: Array
    columns: Array  # of the rest
    true_loss: TrueLoss | None


def keeps_sign(approximation: Approximation) -> Array:
    """Where the penalty holds a coordinate on one side of zero."""
    return (abs(approximation.prob_positive - 0.5) > 0.4) & (approximation.problem.b > 0)


def _candidates(ep: Approximation) -> Inactive:
    """The coordinates with steep marginals, firmest first. The map always gets one."""
    problem = ep.problem
    steep = ep.problem.b - abs(ep.m) > _STEEP_FROM * np.sqrt(ep.a)
    steep &= ~(keeps_sign(ep) & (ep.variance * problem.norms > _WIDE**2))  # these may need a bound
    order = np.argsort(-ep.site_precision, kind="stable")[:-1]
    chosen = order[steep[order]]
    a, m, b = ep.a[chosen], ep.m[chosen], ep.problem.b[chosen]
    heavy, light = (2 / (rate + np.sqrt(rate**2 + 4 * a)) for rate in (b - abs(m), b + abs(m)))
    scale = np.copysign(heavy + light, m)
    x = problem.columns[chosen]
    x *= scale[:, None]
    penalty, score = b * abs(scale), ep.gaussian.scores[chosen] * scale
    centre = ep.gaussian.mean[chosen] / scale
    parameters = light / abs(scale), centre, penalty - score, penalty + score
    return Inactive(chosen, scale, x, *parameters)


def _count_to_set_apart(ep: Approximation, candidates: Inactive, price: float) -> int:
    """How many of the candidates to set apart, for the most effective draws a second.

    They ignore the data's pull, and so leave a residual r and the weight exp(−rᵀRr/2), with R the
    residual maker. Its log has half the variance of r′ᵀRr for an independent r′, which a few probes
    estimate from every pair.
    """
    x, factors = candidates.x, ep.gaussian.factors
    if not len(x) or price == np.inf:
        return 0
    probes = np.random.default_rng(0).uniform(-1, 1, (len(x), _PROBES))
    probes *= np.sqrt(3) * candidates.sd[:, None]

    def variance(count: int) -> float:
        whitened = (probes[:count].T @ x[:count]) @ factors.whitener.T
        loose = whitened @ factors.loose_basis
        products = whitened @ whitened.T - loose @ loose.T
        np.fill_diagonal(products, 0)
        return float(np.vdot(products, products)) / (2 * _PROBES * (_PROBES - 1))

    best, least = 0, 0.0
    for count in (int(share * len(x)) for share in _SHARES):
        log_time = np.log1p((1 / _STEP_COST - 1) * count / len(ep.a))
        if log_time < least and (loss := log_time + price * variance(count)) < least:
            best, least = count, loss
    return best


def split(approximation: Approximation, price: float) -> Split:
    """`price` is the log of the efficiency lost to a unit of variance in the log weight."""
    inactive = _candidates(approximation)
    count = _count_to_set_apart(approximation, inactive, price)
    inactive = Inactive(*(values[:count] for values in inactive))
    columns, true_loss = approximation.problem.columns, approximation.true_loss
    rest = np.delete(np.arange(len(columns)), inactive.coefficient)
    if not count or len(rest) >= columns.shape[1]:
        return Split(inactive, rest, columns[rest], true_loss)

    # The map's last steps are the loosest when cold. In this order, they need the fewest rows.
    rest = rest[np.argsort(approximation.site_precision[rest], kind="stable")]
    with blas_threads_for(inactive.x.size * len(rest)):
        reflectors, blocks, _ = lapack.dgeqrt(min(len(rest), 32), columns[rest].T, overwrite_a=True)
        rotated = lapack.dgemqrt(reflectors, blocks, inactive.x.T, trans="T", overwrite_c=True)[0]
        if true_loss is not None:
            to_eta = lapack.dgemqrt(reflectors, blocks, true_loss.to_eta, trans="T")[0]
            true_loss = true_loss._replace(to_eta=to_eta)
    triangle = np.tril(reflectors[: len(rest)].T)
    return Split(inactive._replace(x=rotated.T), rest, triangle, true_loss)
