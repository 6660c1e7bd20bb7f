"""Many draws at a time: their deviations from EP's mean, and their log weights."""

import threading
from functools import partial
from typing import NamedTuple

import numpy as np

from ewa_pymc.law.laplace import laplace_draw
from ewa_pymc.runtime.aligned import aligned_empty
from ewa_pymc.runtime.borrow import borrowed
from ewa_pymc.runtime.jit import Array, kernel, summing_kernel
from ewa_pymc.runtime.uniform import fill_signed_tails
from ewa_pymc.transport.density import tails_of
from ewa_pymc.transport.layout import Transport
from ewa_pymc.transport.scan import (
    CENTRE,
    NEGATIVE,
    OWN,
    RATE_MINUS,
    RATE_PLUS,
    TAPE_ROWS,
    Scan,
    forward,
    record,
)

TILE = 8  # draws to handle at a time, so that reads and writes both stay in cache


@summing_kernel
def _draw_leading(laws: Array, row: Array) -> float:
    """Turn one draw's signed tails into δ, and return their terms of the log weight."""
    negative, centre, up, down = laws[NEGATIVE], laws[CENTRE], laws[RATE_PLUS], laws[RATE_MINUS]
    total = row.dtype.type(0)
    for j in range(row.size):
        u, log_f = laplace_draw(negative[j], row[j])
        row[j], own, _, _, _ = record((u, log_f, u, u, u), centre[j], up[j], down[j])
        total += own
    return total


@summing_kernel
def _hand_over(moved: Array, residual: Array, log_weights: Array) -> None:
    """Give the scan its rows of the residual −`moved`. The other rows' terms are final."""
    for low in range(0, len(moved), TILE):
        tile = moved[low:]
        for j in range(len(residual)):
            row = residual[j, low:]
            for i in range(TILE):
                row[i] = -tile[i, j]
    for i in range(len(moved)):
        outside, total = moved[i, len(residual) :], moved.dtype.type(0)
        for j in range(outside.size):
            total += outside[j] * outside[j]
        log_weights[i] -= 0.5 * total


@kernel
def _finish_weights(own: Array, residual: Array, log_weights: Array) -> None:
    for j in range(len(own)):
        for i in range(log_weights.size):
            log_weights[i] += own[j, i]
    for j in range(len(residual)):
        for i in range(log_weights.size):
            log_weights[i] -= 0.5 * residual[j, i] * residual[j, i]
    for i in range(log_weights.size):
        if not np.isfinite(log_weights[i]):
            log_weights[i] = -np.inf


class Trace(NamedTuple):
    """What the scan of one batch starts from, and leaves behind."""

    laws: Array  # of the leading coordinates, in the batch's precision
    tails: Array  # of the steps, a column for each draw
    leading: Array  # their tails and then their δ, a row for each draw
    moved: Array  # Σ δ·x over them, a row for each draw
    residual: Array  # in the scan's rows
    tape: Array


@kernel
def _scan(scan: Scan, trace: Trace, log_weights: Array) -> None:
    """Go on from the leading δ and their `log_weights`."""
    np.dot(trace.leading, scan.leading, trace.moved)
    _hand_over(trace.moved, trace.residual, log_weights)
    forward(scan, trace.tails, trace.residual, trace.tape)
    _finish_weights(trace.tape[OWN], trace.residual, log_weights)


@kernel
def _scan_tails(scan: Scan, trace: Trace) -> None:
    for row in trace.leading:
        _draw_leading(trace.laws, row)
    _scan(scan, trace, np.zeros(len(trace.leading)))


@kernel
def draw_leading(key: np.uint64, numbers: Array, laws: Array, out: Array) -> Array:
    """The leading δ of `key`'s draws with these numbers. Return their terms of the log weights.

    To draw them again costs less than to keep them all.
    """
    (laws, out), log_weights = borrowed((laws, out)), np.empty(numbers.size)
    for low in range(0, len(out), TILE):
        tile = range(low, min(low + TILE, len(out)))
        for i in tile:
            fill_signed_tails(key, 2 * numbers[i], out[i])
        for i in tile:
            log_weights[i] = _draw_leading(laws, out[i])
    return log_weights


@kernel
def draw_batch(key: np.uint64, number: int, scan: Scan, trace: Trace) -> Array:
    """Put this batch of `key`'s independent draws in `trace`, and return their log weights."""
    size = len(trace.leading)
    numbers = np.arange(number * size, (number + 1) * size)
    log_weights = draw_leading(key, numbers, trace.laws, trace.leading)
    fill_signed_tails(key, 2 * number + 1, trace.tails.reshape(-1))
    _scan(scan, trace, log_weights)
    return log_weights


class Batch(threading.local):
    """Scans batches through a transport. Each thread has its own `trace`, and reuses it."""

    def __init__(self, transport: Transport, size: int) -> None:
        self.transport, scan = transport, transport.scan
        (count, all_rows), (steps, rows) = scan.leading.shape, scan.x.shape
        empty = partial(aligned_empty, dtype=scan.x.dtype)
        self.trace = Trace(
            laws=np.ascontiguousarray(scan.laws[:, steps:], scan.x.dtype),
            tails=empty((steps, size)),
            leading=empty((size, count)),
            moved=empty((size, all_rows)),
            residual=empty((rows, size)),
            tape=empty((TAPE_ROWS, steps, size)),
        )

    def replay(self, z: Array) -> Trace:
        """Scan the rows of z. The draws beyond them are at z = 0."""
        count, steps, trace = len(z), len(self.trace.tails), self.trace
        tails = tails_of(z.take(self.transport.coefficient, axis=1) * np.sign(self.transport.scale))
        trace.tails[:, :count], trace.leading[:count] = tails[:, :steps].T, tails[:, steps:]
        trace.tails[:, count:] = trace.leading[count:] = 0.5
        _scan_tails(self.transport.scan, trace)
        return trace
