"""A leading coordinate's Stein term: u − mean − k(u)·∂ log weight/∂u, with k its law's kernel.

The derivative is the coordinate's own, which is constant on each side of zero, plus the *pull* of
the others. A pull is small, and costs as much as a draw. So it is found for each bin's sum, which
serves for k's mean; what k's variation adds is taken from a few draws.
"""

import numpy as np

from ewa_pymc.law.laplace import laplace_mean, laplace_slope, laplace_variance, stein_kernel
from ewa_pymc.runtime.jit import Array, kernel, summing_kernel
from ewa_pymc.transport.scan import CENTRE, NEGATIVE, RATE_MINUS, RATE_PLUS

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


@kernel
def complete_stein(
    laws: Array, at: int, delta: Array, pulls: Array, shares: Array, weight: float, totals: Array
) -> None:
    """Put one bin's sums of the terms in the second row of its `totals`, and use up `pulls`."""
    real, count = delta.dtype.type, len(delta)
    negatives, centres = laws[NEGATIVE, at:], laws[CENTRE, at:]
    ups, downs = laws[RATE_PLUS, at:], laws[RATE_MINUS, at:]
    few = len(pulls) - 1
    u, narrow = np.empty((few, count), real), negatives[:count].astype(real)
    pulled = pulls[few]
    for j in range(count):
        pulled[j] *= laplace_variance(narrow[j])
        for i in range(few):
            u[i, j] = delta[j, i] + real(centres[j])
    for i in range(few):
        share = shares[i] * real(shares.size / few)
        for j in range(count):
            variation = stein_kernel(narrow[j], u[i, j]) - laplace_variance(narrow[j])
            pulled[j] += share * variation * pulls[i, j]
    for j in range(count):
        negative, centre, positive = negatives[j], centres[j], totals[3, j]
        above, whole = totals[1, j] + weight * centre, totals[0, j] + weight * centre
        at_zero = stein_kernel(negative, 0.0)  # k is linear on each side
        own_above = (-ups[j] - laplace_slope(negative, 1.0)) * (
            at_zero * positive + (1 - negative) * above
        )
        own_below = (downs[j] - laplace_slope(negative, -1.0)) * (
            at_zero * (weight - positive) + negative * (above - whole)
        )
        totals[1, j] = whole - weight * laplace_mean(negative) - own_above - own_below - pulled[j]
