"""Minimise ½δᵀGδ − scoresᵀδ + Σ penalties·|coef + δ| exactly, by an active-set method.

The nonzero coefficients solve a linear system, whose Cholesky factor is updated as one enters or
leaves (Osborne, Presnell and Turlach 2000). Coordinate descent stalls on spectra, and LARS fails on
copies. Here a column that the active ones span takes the place of one of them.
"""

import numpy as np

from ewa_pymc.runtime.jit import summing_kernel
from ewa_pymc.runtime.types import Array

_DEPENDENT = 1e-13  # of a column's squared length: a smaller pivot is rounding
_MOST_ENTRIES = 20  # for each column; only rounding can make one enter so often


@summing_kernel
def _solve(factor: Array, size: int, forward: Array, solution: Array) -> float:
    """Overwrite `forward` with L⁻¹·forward, put L⁻ᵀ of that in `solution`, and return its norm²."""
    squares = 0.0
    for i in range(size):
        row, total = factor[i], 0.0
        for k in range(i):
            total += row[k] * forward[k]
        forward[i] = solution[i] = (forward[i] - total) / row[i]
        squares += forward[i] ** 2
    for i in range(size - 1, -1, -1):
        row = factor[i]
        solution[i] = value = solution[i] / row[i]
        for k in range(i):
            solution[k] -= value * row[k]
    return squares


@summing_kernel
def _pivot(gram: Array, j: int, factor: Array, active: Array, regression: Array) -> float:
    """Column j's squared distance from the active ones, and its `regression` on them.

    The factor's next row is left ready for j, but for its diagonal.
    """
    row = factor[len(active)]
    for i in range(len(active)):
        row[i] = gram[j, active[i]]
    pivot = gram[j, j] - _solve(factor, len(active), row, regression)
    return pivot if pivot > _DEPENDENT * gram[j, j] else 0.0


@summing_kernel
def _remove(factor: Array, active: Array, place: int) -> None:
    """Delete a row of the factor, and restore its triangle by Givens rotations."""
    cosines, sines = np.empty(len(active)), np.empty(len(active))
    for i in range(place, len(active) - 1):
        active[i], row, below = active[i + 1], factor[i], factor[i + 1]
        for k in range(place):
            row[k] = below[k]
        carried = below[place]
        for k in range(place, i):
            row[k] = cosines[k] * carried + sines[k] * below[k + 1]
            carried = cosines[k] * below[k + 1] - sines[k] * carried
        row[i] = np.hypot(carried, below[i + 1])
        cosines[i], sines[i] = carried / row[i], below[i + 1] / row[i]


@summing_kernel
def _move(gram: Array, scores: Array, coef: Array, j: int, change: float) -> None:
    coef[j] += change
    row = gram[j]
    for k in range(len(scores)):
        scores[k] -= change * row[k]


@summing_kernel
def _advance(
    gram: Array,
    scores: Array,
    coef: Array,
    signs: Array,
    active: Array,
    direction: Array,
    length: float,
) -> tuple[float, int]:
    """Move up to `length` along `direction`. Return how far, and which place hit zero, or −1."""
    blocked = -1
    for i in range(len(active)):
        j = active[i]
        if signs[j] * direction[i] < 0 and abs(coef[j]) < length * abs(direction[i]):
            length, blocked = abs(coef[j] / direction[i]), i
    if length < np.inf:
        for i in range(len(active)):
            j = active[i]
            _move(gram, scores, coef, j, -coef[j] if i == blocked else length * direction[i])
    return length, blocked


@summing_kernel
def minimise(gram: Array, scores: Array, penalties: Array, slack: Array, coef: Array) -> None:
    """Move `coef` to the minimum, and `scores` with it. A breach below `slack` is rounding."""
    count = len(coef)
    factor, active, size = np.empty((count + 1, count)), np.empty(count, np.int64), 0
    direction, may_enter = np.empty(count), np.ones(count, np.bool_)
    signs = np.zeros(count)  # 0 where there is no penalty, and so no kink to stop at
    for j in range(count):
        if coef[j] == 0:
            continue
        pivot = _pivot(gram, j, factor, active[:size], direction)
        if pivot:
            factor[size, size], active[size], may_enter[j] = np.sqrt(pivot), j, False
            signs[j], size = np.sign(coef[j]) * (penalties[j] > 0), size + 1
        else:
            _move(gram, scores, coef, j, -coef[j])

    while size:  # Newton's step on the active set, which may shrink on the way
        for i in range(size):
            factor[size, i] = scores[active[i]] - penalties[active[i]] * signs[active[i]]
        _solve(factor, size, factor[size], direction)
        blocked = _advance(gram, scores, coef, signs, active[:size], direction, 1.0)[1]
        if blocked < 0:
            break
        may_enter[active[blocked]] = True
        _remove(factor, active[:size], blocked)
        size -= 1

    for _ in range(_MOST_ENTRIES * count):
        j, worst = -1, 0.0
        for k in range(count):
            breach = abs(scores[k]) - penalties[k] - slack[k]
            if may_enter[k] and breach > worst:
                j, worst = k, breach
        if j < 0:
            break
        sign, may_enter[j] = np.sign(scores[j]), False
        signs[j] = sign * (penalties[j] > 0)
        while True:  # raise |coef[j]|, while the active scores stay at their penalties
            pivot = _pivot(gram, j, factor, active[:size], direction)
            for i in range(size):
                direction[i] *= -sign
            length = (sign * scores[j] - penalties[j]) / pivot if pivot else np.inf
            length, blocked = _advance(gram, scores, coef, signs, active[:size], direction, length)
            if length == np.inf:
                break
            _move(gram, scores, coef, j, sign * length)
            if blocked < 0:
                factor[size, size], active[size] = np.sqrt(pivot), j
                size += 1
                break
            may_enter[active[blocked]] = True
            _remove(factor, active[:size], blocked)
            size -= 1
