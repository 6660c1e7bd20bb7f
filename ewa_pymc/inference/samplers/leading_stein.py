"""A leading coordinate's Stein term: u − mean − k(u)·∂ log weight/∂u, with k its law's kernel.

The derivative is the coordinate's own part, which is linear on each side of zero, plus the *pull*
of the others. The own part is summed over all draws. A pull is small, and costs as much as a draw.
So it is found for each bin's sum, which serves for k's mean; what k's variation adds is taken from
a few draws.
"""

import numpy as np

from ewa_pymc.inference.distribution.laplace import (
    laplace_mean,
    laplace_slope,
    laplace_variance,
    stein_kernel,
)
from ewa_pymc.inference.transport.scan import CENTRE, CURVATURE, NEGATIVE, RATE_MINUS, RATE_PLUS
from ewa_pymc.runtime.jit import inlined, kernel, stage, summing_kernel
from ewa_pymc.runtime.types import Array

FIRST, STEIN, SECOND, POSITIVE = range(4)  # the rows of a bin's totals
_MOST_THINNING = 16
_ROWS = 6  # that BLAS's kernels take at a time


@summing_kernel
def thinned(adjoint: Array, weights: Array) -> Array:
    """For each bin, its first few draws' adjoints, and then the weighted sum of all."""
    (bins, width), nothing = weights.shape, weights.dtype.type(0)
    few = (width // (_ROWS * _MOST_THINNING) + 1) * _ROWS - 1
    rows = np.empty((bins, few + 1, len(adjoint)), weights.dtype)
    for k in range(bins):
        for j in range(len(adjoint)):
            shares, values, total = weights[k], adjoint[j, k * width :], nothing
            for i in range(width):
                total += shares[i] * (values[i] if shares[i] else nothing)
            for i in range(few):
                rows[k, i, j] = values[i] if shares[i] else nothing
            rows[k, few, j] = total
    return rows


@summing_kernel
def _side_sums(
    delta: Array, at: int, centres: Array, shares: Array, totals: Array, above: Array
) -> None:
    """The weighted sums of δ and δ², and those of 1, δ and δ² where u > 0."""
    real = delta.dtype.type
    for j in range(len(delta)):
        values, zero, nothing = delta[j, at:], real(-centres[j]), real(0)
        first = second = positive = first_above = second_above = nothing
        for i in range(shares.size):
            share, value = shares[i], values[i]
            term, term_above = share * value, (share if value > zero else nothing) * value
            first, second = first + term, second + term * value
            positive += share if value > zero else nothing
            first_above, second_above = first_above + term_above, second_above + term_above * value
        totals[FIRST, j], totals[SECOND, j], totals[POSITIVE, j] = first, second, positive
        above[0, j], above[1, j] = first_above, second_above


@kernel
def _pulled(laws: Array, delta: Array, at: int, pulls: Array, shares: Array) -> Array:
    """The sums of k·pull, less the part that each coordinate's own curvature explains."""
    real, count, few = delta.dtype.type, len(delta), len(pulls) - 1
    negative, centre, curvature = laws[NEGATIVE], laws[CENTRE], laws[CURVATURE]
    values, pulled = np.empty((few, count), real), pulls[few]
    for j in range(count):
        pulled[j] *= laplace_variance(negative[j])
        for i in range(few):
            values[i, j] = delta[j, at:][i]
    for i in range(few):
        share = shares[i] * real(shares.size / few)
        for j in range(count):
            size = stein_kernel(negative[j], values[i, j] + centre[j])
            pull = pulls[i, j] + curvature[j] * values[i, j]
            pulled[j] += share * (size - laplace_variance(negative[j])) * pull
    return pulled


@inlined
def _own_part(
    negative: float, centre: float, curvature: float, rate: float, side: float, sums: tuple
) -> float:
    """One side's share of what `_pulled` leaves out, from its `sums` of 1, δ and δ²."""
    at_zero = stein_kernel(negative, 0.0)
    slope = (stein_kernel(negative, side) - at_zero) * side
    size, own = at_zero + slope * centre, -side * rate - laplace_slope(negative, side)
    linear = slope * own - curvature * (size - laplace_variance(negative))
    return size * own * sums[0] + linear * sums[1] - curvature * slope * sums[2]


@stage
def leading_totals(
    laws: Array, delta: Array, at: int, pulls: Array, shares: Array, weight: float, totals: Array
) -> None:
    """Fill `totals` for the bin that starts `at` this draw, whose `shares` sum to `weight`."""
    above = np.empty((2, len(delta)), delta.dtype)
    _side_sums(delta, at, laws[CENTRE], shares, totals, above)
    pulled, weight = _pulled(laws, delta, at, pulls, shares), delta.dtype.type(weight)
    one = delta.dtype.type(1)
    for j in range(len(delta)):
        negative, centre, curvature = laws[NEGATIVE, j], laws[CENTRE, j], laws[CURVATURE, j]
        up = totals[POSITIVE, j], above[0, j], above[1, j]
        down = weight - up[0], totals[FIRST, j] - up[1], totals[SECOND, j] - up[2]
        own = _own_part(negative, centre, curvature, laws[RATE_PLUS, j], one, up)
        own += _own_part(negative, centre, curvature, laws[RATE_MINUS, j], -one, down)
        plain = totals[FIRST, j] + weight * (centre - laplace_mean(negative))
        totals[STEIN, j] = plain - own - pulled[j]
