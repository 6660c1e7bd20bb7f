"""Many draws at a time through the transport, so that its sums over rows are matrix products.

A draw's log importance weight is log π(θ) − log q(θ), up to a constant, where q is the density
that the transport gives to independent uniforms:

    log weight = g(r) + Σ_j [−rate_j·|u_j| − log f_j(u_j)]

where g(r) = −‖r‖²/2 for a quadratic loss; `true_loss` has it for the others.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.inference.distribution.laplace import laplace_draw
from ewa_pymc.inference.transport.density import tails_of
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.inference.transport.triangular import (
    CENTRE,
    DELTA,
    LOG_RATIO,
    NEGATIVE,
    RATE_MINUS,
    RATE_PLUS,
    SAVED_ROWS,
    forward,
)
from ewa_pymc.inference.true_loss import TrueLoss
from ewa_pymc.runtime.jit import kernel
from ewa_pymc.runtime.types import Array

BATCH = 128  # draws
_STRIP = 32  # coefficients that are transposed together, within the cache


class Batch(NamedTuple):
    """Each array has a column for each draw."""

    delta: Array  # each coordinate's distance from EP's mean
    log_weights: Array  # −∞ for a draw that is not finite
    saved: Array  # for `reverse`
    adjoint: Array  # −∇g at the last residual, for `reverse`


def _data_term(true_loss: TrueLoss | None, residual: Array) -> tuple[Array, Array]:
    """g(r) and −∇g(r), for each column r."""
    if true_loss is not None:
        return true_loss.of_batch(residual)
    return -0.5 * np.einsum("ij,ij->j", residual, residual), residual


def random_tails(rng: np.random.Generator, tails: Array) -> Array:
    """Fill `tails` with uniforms on (−½, ½). The half step keeps them off zero."""
    rng.random(out=tails)
    tails -= 0.5 - 2.0**-54
    return tails


def tails_at(transport: Transport, z: Array) -> Array:
    """The signed tail probabilities of z, which has a row for each draw."""
    signed = z.take(transport.coefficient, axis=1) * np.sign(transport.scale)
    tails = np.empty(signed.shape[::-1])
    tails_of(signed.T.ravel(), tails.reshape(-1))
    return tails


@kernel
def _draw_inactive(parameters: Array, first: int, tails: Array, log_weights: Array) -> None:
    """Turn the rows of `tails` from `first` on into δ, and add their terms to `log_weights`."""
    for j in range(first, len(tails)):
        row, negative, centre = tails[j], parameters[NEGATIVE, j], parameters[CENTRE, j]
        up, down = parameters[RATE_PLUS, j], parameters[RATE_MINUS, j]
        for i in range(row.size):
            u, log_f = laplace_draw(negative, row[i])
            row[i] = u - centre
            log_weights[i] -= (up if u > 0 else -down) * u + log_f


@np.errstate(all="ignore")
def push_batch(transport: Transport, tails: Array) -> Batch:
    """The draws with these signed `tails`, by (coordinate, draw), which are overwritten by δ."""
    mapping = transport.mapping
    (steps, _), draws = mapping.x.shape, tails.shape[1]
    log_weights, saved = np.zeros(draws), np.empty((SAVED_ROWS, steps, draws))
    _draw_inactive(mapping.parameters, steps, tails, log_weights)
    residual = -(mapping.inactive.T @ tails[steps:])
    forward(mapping, tails[:steps], residual, saved)
    tails[:steps] = saved[DELTA]
    value, adjoint = _data_term(transport.true_loss, residual)
    log_weights += value + saved[LOG_RATIO].sum(axis=0)
    log_weights[~np.isfinite(log_weights)] = -np.inf
    return Batch(tails, log_weights, saved, adjoint)


@kernel
def _write(
    delta: Array, place: Array, centre: Array, scale: Array, chosen: Array, out: Array, rows: Array
) -> None:
    for low in range(0, len(place), _STRIP):
        strip = place[low : low + _STRIP]
        for i in range(len(chosen)):
            row, column = out[rows[i], low:], delta[:, chosen[i]]
            for k, j in enumerate(strip):
                row[k] = scale[j] * (centre[j] + column[j])


def write_draws(transport: Transport, delta: Array, chosen: Array, out: Array, rows: Array) -> None:
    """Set out[rows] to θ, for the `chosen` columns of a batch's `delta`."""
    place = transport.by_coefficient(np.arange(len(delta)))
    _write(delta, place, transport.mapping.parameters[CENTRE], transport.scale, chosen, out, rows)
