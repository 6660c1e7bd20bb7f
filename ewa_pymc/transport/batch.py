"""Many draws at a time: their deviations from EP's mean, and their log weights."""

import threading
from functools import partial
from typing import NamedTuple

import numpy as np

from ewa_pymc.law.laplace import laplace_draw
from ewa_pymc.runtime.jit import Array, inlined, kernel, summing_kernel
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

TILE = 8  # draws to transpose at a time, so that reads and writes both stay in cache


@summing_kernel
def _draw_leading(laws: Array, values: Array, log_weights: Array) -> None:
    """Turn each row of signed tails into δ, and note its terms of the log weight."""
    negative, centre, up, down = laws[NEGATIVE], laws[CENTRE], laws[RATE_PLUS], laws[RATE_MINUS]
    for i in range(len(values)):
        row, total = values[i], values.dtype.type(0)
        for j in range(row.size):
            u, log_f = laplace_draw(negative[j], row[j])
            row[j], own, _, _, _ = record((u, log_f, u, u, u), centre[j], up[j], down[j])
            total += own
        log_weights[i] = total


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
def scan_batch(scan: Scan, trace: Trace) -> Array:
    """Map the tails in `trace` to δ, and return the log weights."""
    log_weights = np.empty(len(trace.leading))
    _draw_leading(trace.laws, trace.leading, log_weights)
    np.dot(trace.leading, scan.leading, trace.moved)
    _hand_over(trace.moved, trace.residual, log_weights)
    forward(scan, trace.tails, trace.residual, trace.tape)
    _finish_weights(trace.tape[OWN], trace.residual, log_weights)
    return log_weights


@inlined
def _stream_start(number: int, trace: Trace) -> int:
    return number * (trace.leading.size + trace.tails.size)


@kernel
def fill_batch(key: np.uint64, number: int, trace: Trace) -> None:
    """Give `trace` the tails of this batch of `key`'s independent draws."""
    start = _stream_start(number, trace)
    fill_signed_tails(key, start, trace.leading)
    fill_signed_tails(key, start + trace.leading.size, trace.tails)


@kernel
def redraw_leading(key: np.uint64, draws: Array, like: Trace) -> Array:
    """The leading δ of some draws, numbered across the batches. Keeping all would cost more."""
    (size, count), dtype = like.leading.shape, like.leading.dtype
    values, pairs = np.empty((draws.size, count), dtype), np.empty((count // 2 + 1, 2), dtype)
    for i in range(draws.size):
        start = _stream_start(draws[i] // size, like) + draws[i] % size * count
        fill_signed_tails(key, start - start % 2, pairs)
        row, tails = values[i], pairs.reshape(-1)[start % 2 :]
        for j in range(count):
            row[j] = tails[j]
    _draw_leading(like.laws, values, np.empty(draws.size))
    return values


class Batch(threading.local):
    """Scans batches through a transport. Each thread has its own `trace`, and reuses it."""

    def __init__(self, transport: Transport, size: int) -> None:
        self.transport, scan = transport, transport.scan
        (count, all_rows), (steps, rows) = scan.leading.shape, scan.x.shape
        empty = partial(np.empty, dtype=scan.x.dtype)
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
        scan_batch(self.transport.scan, trace)
        return trace
