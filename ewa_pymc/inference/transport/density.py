"""One draw at a time: z ∈ ℝᵖ to coefficients, the log Jacobian, and their derivatives.

z_j belongs to coefficient j, whatever the scan's order, and the coefficient increases with it.
"""

import math

import numpy as np

from ewa_pymc.inference.distribution.elementary import exp
from ewa_pymc.inference.distribution.laplace import laplace_draw, laplace_slope
from ewa_pymc.inference.distribution.normal_tail import LOG_SQRT_2PI, signed_tail
from ewa_pymc.inference.transport.scan import (
    CENTRE,
    DELTA,
    NEGATIVE,
    OWN,
    PULL,
    RATE_MINUS,
    RATE_PLUS,
    SCORE,
    TAPE_ROWS,
    Scan,
    forward,
    record,
    reverse,
)
from ewa_pymc.runtime.jit import kernel
from ewa_pymc.runtime.types import Array

_LARGEST_Z = 35.0  # tail probabilities underflow a little further out


@kernel
def tails_of(z: Array, tails: Array) -> None:
    """Fill `tails` with the signed tail probability of each z."""
    for i in range(z.size):
        tails[i] = signed_tail(z[i])


@kernel
def _forward(scan: Scan, tails: Array, residual: Array, tape: Array) -> None:
    """`forward`, after the leading coordinates."""
    steps = len(scan.x)
    negative, centre = scan.laws[NEGATIVE, steps:], scan.laws[CENTRE, steps:]
    up, down, tail = scan.laws[RATE_PLUS, steps:], scan.laws[RATE_MINUS, steps:], tails[steps:]
    delta, own, pull = tape[DELTA, steps:], tape[OWN, steps:], tape[PULL, steps:]
    for j in range(tail.size):
        u, log_f = laplace_draw(negative[j], tail[j])
        draw = u, log_f, laplace_slope(negative[j], u), 0.0, 0.0
        delta[j], own[j], pull[j], _, _ = record(draw, centre[j], up[j], down[j])
    residual -= np.dot(delta, scan.leading)
    forward(scan, tails, residual, tape)


@kernel
def _reverse(scan: Scan, adjoint: Array, tape: Array) -> None:
    """`reverse`, and on through the leading coordinates."""
    reverse(scan, adjoint, tape)
    pull = tape[PULL, len(scan.x) :]
    pull += np.dot(scan.leading, adjoint)


@kernel
def _run(scan: Scan, index: Array, scale: Array, z: Array, residual: Array) -> tuple:
    """Scan z. Return each step's z, the tape, each step's u and rate, and Σ OWN + log φ(z)."""
    size = len(index)
    if z.size != index.max() + 1 or residual.size != scan.leading.shape[1]:
        raise ValueError("z or the first residual does not have the transport's size.")
    steps, tape = np.empty(size), np.empty((TAPE_ROWS, size))
    for j in range(size):
        steps[j] = z[index[j]] if scale[j] > 0 else -z[index[j]]
    tails = np.empty(size)
    tails_of(steps, tails)
    _forward(scan, tails, residual, tape)
    u, rates = np.empty(size), np.empty(size)
    total, largest = -z.size * LOG_SQRT_2PI, 0.0
    for j in range(size):
        u[j] = scan.laws[CENTRE, j] + tape[DELTA, j]
        rates[j] = scan.laws[RATE_PLUS, j] if u[j] > 0 else -scan.laws[RATE_MINUS, j]
        rates[j] *= scale[j] != 0  # a budget has no term of its own
        total += tape[OWN, j]
    for value in z:
        total -= 0.5 * value * value
        largest = max(largest, abs(value))
    return steps, tape, u, rates, total if largest < _LARGEST_Z else -np.inf


@kernel
def _to_z(index: Array, scale: Array, run: tuple, weight: float, z: Array) -> Array:
    """Carry the reversed tape to z, adding `weight` times the gradient of log φ."""
    steps, tape, u, rates, _ = run
    own, pull = tape[OWN], tape[PULL]
    for j in range(len(u)):  # ∂u/∂z = φ(z)/f(u)
        pull[j] *= exp(own[j] + rates[j] * u[j] - 0.5 * steps[j] * steps[j] - LOG_SQRT_2PI)
    gradient = np.empty(z.size)
    for j in range(len(u)):  # a walled step overwrites its budget
        gradient[index[j]] = (pull[j] if scale[j] > 0 else -pull[j]) - weight * z[index[j]]
    return gradient


@kernel
def _data_term(residual: Array) -> tuple[float, Array]:
    """g(r) and −∇g(r)."""
    return -0.5 * np.dot(residual, residual), residual


@kernel
def log_density(z: Array, index: Array, scale: Array, *arrays: Array) -> tuple[float, Array]:
    """The posterior's log density in z, up to a constant, and its gradient."""
    scan = Scan(*arrays)
    residual = np.zeros(scan.leading.shape[1])
    run = _run(scan, index, scale, z, residual)
    value, adjoint = _data_term(residual)
    _reverse(scan, adjoint, run[1])
    return run[4] + value, _to_z(index, scale, run, 1.0, z)


@kernel
def push(z: Array, start: Array, index: Array, scale: Array, *arrays: Array) -> tuple[Array, float]:
    """The coefficients and the log Jacobian, when the scan's first residual is `start`."""
    _, _, u, rates, log_jacobian = _run(Scan(*arrays), index, scale, z, start.copy())
    coefficients = np.empty(z.size)
    for j in range(len(u)):
        if scale[j] != 0:
            coefficients[index[j]] = scale[j] * u[j]
            log_jacobian += rates[j] * u[j] + math.log(abs(scale[j]))
    return coefficients, log_jacobian


@kernel
def pull(
    by_coefficient: Array,
    weight: float,
    z: Array,
    start: Array,
    index: Array,
    scale: Array,
    *arrays: Array,
) -> tuple[Array, Array]:
    """The gradients in z and `start` of by_coefficient·coefficients + weight·log Jacobian."""
    scan = Scan(*arrays)
    run = _run(scan, index, scale, z, start.copy())
    tape, rates = run[1], run[3]
    for j in range(len(index)):
        tape[PULL, j] = weight * (tape[PULL, j] + rates[j]) + by_coefficient[index[j]] * scale[j]
    tape[SCORE, : len(scan.x)] *= weight
    adjoint = np.zeros(start.size)
    _reverse(scan, adjoint, tape)
    return _to_z(index, scale, run, weight, z), -adjoint
