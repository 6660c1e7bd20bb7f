"""The triangular map, or Knothe–Rosenblatt rearrangement, and its reverse-mode derivative.

Step j draws one coordinate from its Lasso distribution f_j given the earlier ones (Rosenblatt 1952,
"Remarks on a multivariate transformation"). In units in which f_j has a = 1, and from EP's mean:

    u_j = quantile of f_j, with its m shifted by w_jᵀr
    δ_j = u_j − centre_j
    r  ← r − δ_j x_j

The inactive coordinates are drawn before, and act only through the first residual r. The log
posterior is g(r) − Σ rate_j·|u_j| + constant, with the *data term* g(r) = −‖r‖²/2 at the last r.

Steps are taken a *panel* at a time, so that BLAS does the sums over rows. Within a panel, the steps
of one *block* ignore each other. Every kernel takes one draw (vectors), and then vectorises over a
block, or a batch (a column for each draw), and then vectorises over the draws.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.inference.distribution.quantile import exact_draw, normal_draw, steep_draw
from ewa_pymc.inference.distribution.truncated import truncated_draw
from ewa_pymc.inference.vectors import add_multiple
from ewa_pymc.runtime.jit import inlined, kernel
from ewa_pymc.runtime.types import Array

PANEL = 32  # steps; a batch may take half as many

# Kinds of step, after the quantile function that each uses. A BOUND step draws nothing: it computes
# the upper bound for the TRUNCATED step after it.
EXACT, STEEP, NORMAL, TRUNCATED, BOUND = range(5)
# Rows of TriangularMap.parameters. The rates are those above and below zero.
PARAMETER_ROWS = 5
T_PLUS, T_MINUS, CENTRE, RATE_PLUS, RATE_MINUS = range(PARAMETER_ROWS)
MEAN_BOUND, SOFTNESS, POWER, ONSET = range(4)  # the same rows, in a BOUND step
NEGATIVE = 0  # the first row, for an inactive coordinate
# Rows of the values that `forward` saves for `reverse`. LOG_RATIO is −rate·|u| − log f(u), a step's
# term of the log weight, and GRADIENT its derivative in u. SCORE is ∂ log f/∂m, and RESPONSE ∂u/∂m.
DELTA, LOG_RATIO, GRADIENT, SCORE, RESPONSE = range(5)
SAVED_ROWS = 5

type Record = tuple[float, float, float, float, float]


class TriangularMap(NamedTuple):
    """The arrays that the kernels read."""

    inactive: Array  # x, of the inactive coordinates, which need all the rows
    x: Array  # (steps, the first few rows)
    w: Array
    coupling: Array  # w_laterᵀx_earlier, between a step and each other block of its panel
    parameters: Array  # of the steps, then of the inactive coordinates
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
def _draw_step(
    kind: int, parameters: Array, j: int, shift: Array, tail: Array, saved: Array
) -> None:
    delta, log_ratio, by_u = saved[DELTA, j], saved[LOG_RATIO, j], saved[GRADIENT, j]
    score, response = saved[SCORE, j], saved[RESPONSE, j]
    t_plus, t_minus = parameters[T_PLUS, j], parameters[T_MINUS, j]
    centre, up, down = parameters[CENTRE, j], parameters[RATE_PLUS, j], parameters[RATE_MINUS, j]
    for i in range(tail.size):
        delta[i], log_ratio[i], by_u[i], score[i], response[i] = record(
            _draw(kind, t_plus, t_minus, shift[i], tail[i]), centre, up, down
        )


@inlined
def _draw_block(
    kind: int, parameters: Array, start: int, end: int, shifts: Array, tails: Array, saved: Array
) -> None:
    # Slices, so that every index counts up from 0 and the loops vectorise.
    if tails.ndim == 1:
        delta, log_ratio, by_u = (
            saved[DELTA, start:end],
            saved[LOG_RATIO, start:end],
            saved[GRADIENT, start:end],
        )
        score, response = saved[SCORE, start:end], saved[RESPONSE, start:end]
        plus, minus = parameters[T_PLUS, start:end], parameters[T_MINUS, start:end]
        up, down = parameters[RATE_PLUS, start:end], parameters[RATE_MINUS, start:end]
        centre, tail = parameters[CENTRE, start:end], tails[start:end]
        for i in range(tail.size):
            delta[i], log_ratio[i], by_u[i], score[i], response[i] = record(
                _draw(kind, plus[i], minus[i], shifts[i], tail[i]), centre[i], up[i], down[i]
            )
    else:
        for j in range(start, end):
            _draw_step(kind, parameters, j, shifts[j - start], tails[j], saved)


@kernel
def _draw_truncated(parameters: Array, j: int, shifts: Array, tails: Array, saved: Array) -> None:
    step, bound = parameters.T[j], parameters.T[j - 1]
    t_plus, t_minus, centre = step[T_PLUS], step[T_MINUS], step[CENTRE]
    up, down = step[RATE_PLUS], step[RATE_MINUS]
    mean, softness, power, onset = bound[MEAN_BOUND], bound[SOFTNESS], bound[POWER], bound[ONSET]
    delta, log_ratio, by_u = saved[DELTA, j], saved[LOG_RATIO, j], saved[GRADIENT, j]
    score, response = saved[SCORE, j], saved[RESPONSE, j]
    bound_score, bound_response = saved[SCORE, j - 1], saved[RESPONSE, j - 1]
    for i in range(tails.size):
        shift, bound, tail = shifts[i], mean + bound_score[i], tails[i]
        draw = truncated_draw(t_plus - shift, t_minus + shift, bound, softness, power, onset, tail)
        delta[i], log_ratio[i], by_u[i], score[i], response[i] = record(draw[:5], centre, up, down)
        bound_score[i], bound_response[i] = draw[5], draw[6]
    saved[LOG_RATIO, j - 1], saved[GRADIENT, j - 1] = 0, 0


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
def forward(mapping: TriangularMap, tails: Array, residual: Array, saved: Array) -> None:
    """Map signed tails to coordinates. Fill `saved`, and update `residual` in place."""
    (size, panel), rows = mapping.coupling.shape, mapping.x.shape[1]
    shifts = np.empty((panel, *tails.shape[1:]))
    delta, by_draw = saved[DELTA], saved.reshape(SAVED_ROWS, saved.shape[1], -1)
    for low in range(0, size, panel):
        high = min(low + panel, size)
        np.dot(mapping.w[low:high], residual[:rows], shifts[: high - low])
        start = low
        while start < high:
            end, kind = min(mapping.block_end[start], high), mapping.kinds[start]
            shift = shifts[start - low : end - low]
            if tails.ndim == 2:
                for j in range(start, end):
                    weights = mapping.coupling[j, : start - low]
                    _gather(shifts, j - low, -1.0, weights, delta[low:start])
            if kind == STEEP:  # a constant in each call, so that no loop holds a branch
                _draw_block(STEEP, mapping.parameters, start, end, shift, tails, saved)
            elif kind == NORMAL:
                _draw_block(NORMAL, mapping.parameters, start, end, shift, tails, saved)
            elif kind == EXACT:
                _draw_block(EXACT, mapping.parameters, start, end, shift, tails, saved)
            elif kind == TRUNCATED:
                _draw_truncated(
                    mapping.parameters,
                    start,
                    shift.reshape(-1),
                    tails[start:end].reshape(-1),
                    by_draw,
                )
            else:
                for i in range(shift.size):
                    by_draw[DELTA, start, i], by_draw[SCORE, start, i] = 0, shift.reshape(-1)[i]
            if tails.ndim == 1:
                for j in range(start, end):
                    weights = mapping.coupling[j, end - low : high - low]
                    add_multiple(shifts[end - low :], -delta[j], weights)
            start = end
        add_multiple(residual.ravel(), -1.0, np.dot(mapping.x[low:high].T, delta[low:high]).ravel())


@inlined
def _chain_rule(start: int, end: int, saved: Array, downstream: Array) -> None:
    by_u, score = saved[GRADIENT, start:end].reshape(-1), saved[SCORE, start:end].reshape(-1)
    response, later = saved[RESPONSE, start:end].reshape(-1), downstream.reshape(-1)
    for i in range(by_u.size):
        by_u[i] += later[i]
        score[i] -= by_u[i] * response[i]


@kernel
def reverse(mapping: TriangularMap, adjoint: Array, saved: Array) -> None:
    """Differentiate ΣLOG_RATIO + g(r), given `adjoint` = −∇g at the last residual.

    This is reverse-mode differentiation. GRADIENT becomes the derivative in each u at fixed later
    tails, and SCORE minus the derivative in each step's shift. `adjoint` becomes minus the
    derivative in the first residual.
    """
    (size, panel), rows = mapping.coupling.shape, mapping.x.shape[1]
    downstream = np.empty((panel, *adjoint.shape[1:]))
    score = saved[SCORE]
    for low in range((size - 1) // panel * panel, -1, -panel):
        high = min(low + panel, size)
        np.dot(mapping.x[low:high], adjoint[:rows], downstream[: high - low])
        end = high
        while end > low:
            start = end - 1
            while start > low and mapping.block_end[start - 1] == end:
                start -= 1
            if adjoint.ndim == 2:
                for j in range(start, end):
                    weights = mapping.coupling[j, end - low : high - low]
                    _gather(downstream, j - low, 1.0, weights, score[end:high])
            # A bound acts through the coordinate that it truncates.
            is_bound = mapping.kinds[start] == BOUND
            _chain_rule(
                start, end, saved, saved[GRADIENT, end:] if is_bound else downstream[start - low :]
            )
            if adjoint.ndim == 1:
                for j in range(start, end):
                    add_multiple(downstream, score[j], mapping.coupling[j, : start - low])
            end = start
        add_multiple(adjoint.ravel(), 1.0, np.dot(mapping.w[low:high].T, score[low:high]).ravel())
