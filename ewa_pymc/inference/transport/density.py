"""One draw at a time: z ∈ ℝᵖ to coefficients θ, the log Jacobian, and their derivatives.

    log p(z) = log π(θ(z)) + log|∂θ/∂z| = g(r) + Σ_j [−rate_j·|u_j| − log f_j(u_j) + log φ(z_j)]

with the notation of `triangular`, and φ the standard normal density. z_j belongs to coefficient j,
whatever the map's order, and the coefficient increases with it.
"""

import math

import numpy as np

from ewa_pymc.inference.distribution.elementary import exp
from ewa_pymc.inference.distribution.laplace import laplace_draw, laplace_slope
from ewa_pymc.inference.distribution.normal_tail import LOG_SQRT_2PI, signed_tail
from ewa_pymc.inference.transport.triangular import (
    CENTRE,
    DELTA,
    GRADIENT,
    LOG_RATIO,
    NEGATIVE,
    RATE_MINUS,
    RATE_PLUS,
    SAVED_ROWS,
    SCORE,
    TriangularMap,
    forward,
    record,
    reverse,
)
from ewa_pymc.inference.true_loss import data_term
from ewa_pymc.runtime.jit import kernel
from ewa_pymc.runtime.types import Array

_LARGEST_Z = 35.0  # tail probabilities underflow a little further out


@kernel
def tails_of(z: Array, tails: Array) -> None:
    """Fill `tails` with the signed tail probability of each z."""
    for i in range(z.size):
        tails[i] = signed_tail(z[i])


@kernel
def _forward(mapping: TriangularMap, tails: Array, residual: Array, saved: Array) -> None:
    """`forward`, after the inactive coordinates."""
    steps = len(mapping.x)
    negative, centre = mapping.parameters[NEGATIVE, steps:], mapping.parameters[CENTRE, steps:]
    up, down, tail = (
        mapping.parameters[RATE_PLUS, steps:],
        mapping.parameters[RATE_MINUS, steps:],
        tails[steps:],
    )
    delta, log_ratio, by_u = saved[DELTA, steps:], saved[LOG_RATIO, steps:], saved[GRADIENT, steps:]
    for j in range(tail.size):
        u, log_f = laplace_draw(negative[j], tail[j])
        draw = u, log_f, laplace_slope(negative[j], u), 0.0, 0.0
        delta[j], log_ratio[j], by_u[j], _, _ = record(draw, centre[j], up[j], down[j])
    residual -= np.dot(delta, mapping.inactive)
    forward(mapping, tails, residual, saved)


@kernel
def _reverse(mapping: TriangularMap, adjoint: Array, saved: Array) -> None:
    """`reverse`, and on through the inactive coordinates."""
    reverse(mapping, adjoint, saved)
    by_u = saved[GRADIENT, len(mapping.x) :]
    by_u += np.dot(mapping.inactive, adjoint)


@kernel
def _run(mapping: TriangularMap, index: Array, scale: Array, z: Array, residual: Array) -> tuple:
    """Each step's z, the saved values, each step's u and rate, and Σ LOG_RATIO + log φ(z)."""
    size = len(index)
    if z.size != index.max() + 1 or residual.size != mapping.inactive.shape[1]:
        raise ValueError("z or the first residual does not have the transport's size.")
    steps, saved = np.empty(size), np.empty((SAVED_ROWS, size))
    for j in range(size):
        steps[j] = z[index[j]] if scale[j] > 0 else -z[index[j]]
    tails = np.empty(size)
    tails_of(steps, tails)
    _forward(mapping, tails, residual, saved)
    u, rates = np.empty(size), np.empty(size)
    total, largest = -z.size * LOG_SQRT_2PI, 0.0
    for j in range(size):
        u[j] = mapping.parameters[CENTRE, j] + saved[DELTA, j]
        rates[j] = (
            mapping.parameters[RATE_PLUS, j] if u[j] > 0 else -mapping.parameters[RATE_MINUS, j]
        )
        rates[j] *= scale[j] != 0  # a bound has no term of its own
        total += saved[LOG_RATIO, j]
    for value in z:
        total -= 0.5 * value * value
        largest = max(largest, abs(value))
    return steps, saved, u, rates, total if largest < _LARGEST_Z else -np.inf


@kernel
def _to_z(index: Array, scale: Array, run: tuple, weight: float, z: Array) -> Array:
    """Carry the reversed saved values to z, adding `weight` times the gradient of log φ."""
    steps, saved, u, rates, _ = run
    log_ratio, by_u = saved[LOG_RATIO], saved[GRADIENT]
    for j in range(len(u)):  # ∂u/∂z = φ(z)/f(u)
        by_u[j] *= exp(log_ratio[j] + rates[j] * u[j] - 0.5 * steps[j] * steps[j] - LOG_SQRT_2PI)
    gradient = np.empty(z.size)
    for j in range(len(u)):  # a truncated step overwrites its bound
        gradient[index[j]] = (by_u[j] if scale[j] > 0 else -by_u[j]) - weight * z[index[j]]
    return gradient


@kernel
def log_density(
    z: Array, loss: tuple[int, Array, Array], index: Array, scale: Array, *arrays: Array
) -> tuple[float, Array]:
    """The posterior's log density in z, up to a constant, and its gradient.

    `loss` is from `true_loss.kernel_arguments`.
    """
    mapping = TriangularMap(*arrays)
    residual = np.zeros(mapping.inactive.shape[1])
    run = _run(mapping, index, scale, z, residual)
    value, adjoint = data_term(loss[0], loss[1], loss[2], residual)
    _reverse(mapping, adjoint, run[1])
    return run[4] + value, _to_z(index, scale, run, 1.0, z)


@kernel
def push(z: Array, start: Array, index: Array, scale: Array, *arrays: Array) -> tuple[Array, float]:
    """The coefficients and the log Jacobian, when the map's first residual is `start`."""
    _, _, u, rates, log_jacobian = _run(TriangularMap(*arrays), index, scale, z, start.copy())
    coefficients = np.empty(z.size)
    for j in range(len(u)):
        if scale[j] != 0:
            coefficients[index[j]] = scale[j] * u[j]
            log_jacobian += rates[j] * u[j] + math.log(abs(scale[j]))
    return coefficients, log_jacobian


@kernel
def pullback(
    by_coefficient: Array,
    weight: float,
    z: Array,
    start: Array,
    index: Array,
    scale: Array,
    *arrays: Array,
) -> tuple[Array, Array]:
    """The gradients in z and `start` of by_coefficient·coefficients + weight·log Jacobian."""
    mapping = TriangularMap(*arrays)
    run = _run(mapping, index, scale, z, start.copy())
    saved, rates = run[1], run[3]
    for j in range(len(index)):
        saved[GRADIENT, j] = (
            weight * (saved[GRADIENT, j] + rates[j]) + by_coefficient[index[j]] * scale[j]
        )
    saved[SCORE, : len(mapping.x)] *= weight
    adjoint = np.zeros(start.size)
    _reverse(mapping, adjoint, saved)
    return _to_z(index, scale, run, weight, z), -adjoint
