"""The scan that draws each coordinate from the law given those before it, and its reverse.

Coordinates are in scan order, in units in which each law has a = 1, and measured from EP's mean:
δ_j = u_j − centre_j. The scan keeps the residual r = −Σ δ_j x_j and shifts law j's m by w_jᵀr.
It works a panel at a time, so that BLAS does the sums over rows. The leading coordinates reach it
only through the first residual.

Every kernel takes one draw (vectors), and then vectorises over the coordinates of a block, or a
batch (a column for each draw), and then vectorises over the draws.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.inference.distribution.quantile import exact_draw, normal_draw, steep_draw
from ewa_pymc.inference.distribution.walled import walled_draw
from ewa_pymc.runtime.jit import inlined, kernel
from ewa_pymc.runtime.types import Array

PANEL = 32  # steps; a batch may take half as many

# Kinds of step. A BUDGET step draws nothing: it reads the wall for the WALLED step after it.
EXACT, STEEP, NORMAL, WALLED, BUDGET = range(5)
# Rows of Scan.laws. Beside the residual's term, the log posterior is −Σ rate±·|u|.
LAW_ROWS = 5
T_PLUS, T_MINUS, CENTRE, RATE_PLUS, RATE_MINUS = range(LAW_ROWS)
MEAN_BUDGET, SOFTNESS, POWER, ONSET = range(4)  # the same rows, in a BUDGET step
NEGATIVE = 0  # the first row, for a leading coordinate
# Rows of the tape. OWN is −rate·|u| − log f(u), and PULL its derivative in u.
DELTA, OWN, PULL, SCORE, RESPONSE = range(5)
TAPE_ROWS = 5

type Record = tuple[float, float, float, float, float]


class Scan(NamedTuple):
    """The arrays that the kernels read."""

    leading: Array  # x, of the leading coordinates, which need all the rows
    x: Array  # (steps, the first few rows)
    w: Array
    coupling: Array  # w_laterᵀx_earlier, between a step and each other block of its panel
    laws: Array  # of the steps, then of the leading coordinates
    kinds: Array  # the same throughout a block
    block_end: Array  # a block's coordinates ignore each other


@inlined
def record(draw: Record, centre: float, rate_plus: float, rate_minus: float) -> Record:
    u, log_f, slope, score, response = draw
    rate = rate_plus if u > 0 else -rate_minus
    return u - centre, -rate * u - log_f, -rate - slope, score, response


@inlined
def _draw(kind: int, t_plus: float, t_minus: float, shift: float, tail: float) -> Record:
    if kind == STEEP:
        return steep_draw(t_plus - shift, t_minus + shift, tail)
    if kind == NORMAL:
        return normal_draw(t_plus - shift, tail)
    return exact_draw(t_plus - shift, t_minus + shift, tail)


@inlined
def _draw_step(kind: int, laws: Array, j: int, shift: Array, tail: Array, tape: Array) -> None:
    delta, own, pull = tape[DELTA, j], tape[OWN, j], tape[PULL, j]
    score, response = tape[SCORE, j], tape[RESPONSE, j]
    t_plus, t_minus = laws[T_PLUS, j], laws[T_MINUS, j]
    centre, up, down = laws[CENTRE, j], laws[RATE_PLUS, j], laws[RATE_MINUS, j]
    for i in range(tail.size):
        delta[i], own[i], pull[i], score[i], response[i] = record(
            _draw(kind, t_plus, t_minus, shift[i], tail[i]), centre, up, down
        )


@inlined
def _draw_block(
    kind: int, laws: Array, start: int, end: int, shifts: Array, tails: Array, tape: Array
) -> None:
    # Slices, so that every index counts up from 0 and the loops vectorise.
    if tails.ndim == 1:
        delta, own, pull = tape[DELTA, start:end], tape[OWN, start:end], tape[PULL, start:end]
        score, response = tape[SCORE, start:end], tape[RESPONSE, start:end]
        plus, minus = laws[T_PLUS, start:end], laws[T_MINUS, start:end]
        up, down = laws[RATE_PLUS, start:end], laws[RATE_MINUS, start:end]
        centre, tail = laws[CENTRE, start:end], tails[start:end]
        for i in range(tail.size):
            delta[i], own[i], pull[i], score[i], response[i] = record(
                _draw(kind, plus[i], minus[i], shifts[i], tail[i]), centre[i], up[i], down[i]
            )
    else:
        for j in range(start, end):
            _draw_step(kind, laws, j, shifts[j - start], tails[j], tape)


@kernel
def _draw_walled(laws: Array, j: int, shifts: Array, tails: Array, tape: Array) -> None:
    law, wall = laws.T[j], laws.T[j - 1]
    t_plus, t_minus, centre = law[T_PLUS], law[T_MINUS], law[CENTRE]
    up, down = law[RATE_PLUS], law[RATE_MINUS]
    mean, softness, power, onset = wall[MEAN_BUDGET], wall[SOFTNESS], wall[POWER], wall[ONSET]
    delta, own, pull = tape[DELTA, j], tape[OWN, j], tape[PULL, j]
    score, response = tape[SCORE, j], tape[RESPONSE, j]
    budget_score, budget_response = tape[SCORE, j - 1], tape[RESPONSE, j - 1]
    for i in range(tails.size):
        shift, budget, tail = shifts[i], mean + budget_score[i], tails[i]
        draw = walled_draw(t_plus - shift, t_minus + shift, budget, softness, power, onset, tail)
        delta[i], own[i], pull[i], score[i], response[i] = record(draw[:5], centre, up, down)
        budget_score[i], budget_response[i] = draw[5], draw[6]
    tape[OWN, j - 1], tape[PULL, j - 1] = 0, 0


@inlined
def _add_scaled(target: Array, factor: float, values: Array) -> None:
    """Add factor·values to the start of `target`, with no temporary array."""
    for k in range(values.size):
        target[k] += factor * values[k]


@inlined
def _gather(targets: Array, row: int, sign: float, weights: Array, values: Array) -> None:
    """A batch's steps collect the others' effect when they need it, several at a time."""
    whole = weights.size // 4 * 4
    for k in range(0, whole, 4):
        a, b = sign * weights[k], sign * weights[k + 1]
        c, d = sign * weights[k + 2], sign * weights[k + 3]
        for i in range(targets.shape[1]):
            first = a * values[k, i] + b * values[k + 1, i]
            targets[row, i] += first + c * values[k + 2, i] + d * values[k + 3, i]
    for k in range(whole, weights.size):
        a = sign * weights[k]
        for i in range(targets.shape[1]):
            targets[row, i] += a * values[k, i]


@kernel
def forward(scan: Scan, tails: Array, residual: Array, tape: Array) -> None:
    """Map signed tails to coordinates. Fill `tape`, and update `residual` in place."""
    (size, panel), rows = scan.coupling.shape, scan.x.shape[1]
    shifts = np.empty((panel, *tails.shape[1:]))
    delta, by_draw = tape[DELTA], tape.reshape(TAPE_ROWS, tape.shape[1], -1)
    for low in range(0, size, panel):
        high = min(low + panel, size)
        np.dot(scan.w[low:high], residual[:rows], shifts[: high - low])
        start = low
        while start < high:
            end, kind = min(scan.block_end[start], high), scan.kinds[start]
            shift = shifts[start - low : end - low]
            if tails.ndim == 2:
                for j in range(start, end):
                    weights = scan.coupling[j, : start - low]
                    _gather(shifts, j - low, -1.0, weights, delta[low:start])
            if kind == STEEP:  # a constant in each call, so that no loop holds a branch
                _draw_block(STEEP, scan.laws, start, end, shift, tails, tape)
            elif kind == NORMAL:
                _draw_block(NORMAL, scan.laws, start, end, shift, tails, tape)
            elif kind == EXACT:
                _draw_block(EXACT, scan.laws, start, end, shift, tails, tape)
            elif kind == WALLED:
                _draw_walled(
                    scan.laws, start, shift.reshape(-1), tails[start:end].reshape(-1), by_draw
                )
            else:
                for i in range(shift.size):
                    by_draw[DELTA, start, i], by_draw[SCORE, start, i] = 0, shift.reshape(-1)[i]
            if tails.ndim == 1:
                for j in range(start, end):
                    weights = scan.coupling[j, end - low : high - low]
                    _add_scaled(shifts[end - low :], -delta[j], weights)
            start = end
        _add_scaled(residual.ravel(), -1.0, np.dot(scan.x[low:high].T, delta[low:high]).ravel())


@inlined
def _chain_rule(start: int, end: int, tape: Array, downstream: Array) -> None:
    pull, score = tape[PULL, start:end].reshape(-1), tape[SCORE, start:end].reshape(-1)
    response, later = tape[RESPONSE, start:end].reshape(-1), downstream.reshape(-1)
    for i in range(pull.size):
        pull[i] += later[i]
        score[i] -= pull[i] * response[i]


@kernel
def reverse(scan: Scan, adjoint: Array, tape: Array) -> None:
    """Differentiate ΣOWN + g(r), given `adjoint` = −∇g at the last residual.

    PULL becomes the derivative in each u at fixed later tails, and SCORE minus the derivative in
    each step's shift. `adjoint` becomes minus the derivative in the first residual.
    """
    (size, panel), rows = scan.coupling.shape, scan.x.shape[1]
    downstream = np.empty((panel, *adjoint.shape[1:]))
    score = tape[SCORE]
    for low in range((size - 1) // panel * panel, -1, -panel):
        high = min(low + panel, size)
        np.dot(scan.x[low:high], adjoint[:rows], downstream[: high - low])
        end = high
        while end > low:
            start = end - 1
            while start > low and scan.block_end[start - 1] == end:
                start -= 1
            if adjoint.ndim == 2:
                for j in range(start, end):
                    weights = scan.coupling[j, end - low : high - low]
                    _gather(downstream, j - low, 1.0, weights, score[end:high])
            # A budget acts through the coordinate that it walls.
            walls = scan.kinds[start] == BUDGET
            _chain_rule(start, end, tape, tape[PULL, end:] if walls else downstream[start - low :])
            if adjoint.ndim == 1:
                for j in range(start, end):
                    _add_scaled(downstream, score[j], scan.coupling[j, : start - low])
            end = start
        _add_scaled(adjoint.ravel(), 1.0, np.dot(scan.w[low:high].T, score[low:high]).ravel())
