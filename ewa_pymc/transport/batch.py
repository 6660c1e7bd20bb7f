"""Many draws at a time: their deviations from EP's mean, and their log weights."""

import threading
from functools import partial
from typing import NamedTuple

import numpy as np

from ewa_pymc.law.laplace import laplace_draw
from ewa_pymc.runtime.jit import Array, kernel, summing_kernel
from ewa_pymc.runtime.uniform import fill_signed_tails
from ewa_pymc.transport.density import tails_of
from ewa_pymc.transport.layout import Transport
from ewa_pymc.transport.scan import (
    CENTRE,
    DELTA,
    NEGATIVE,
    OWN,
    RATE_MINUS,
    RATE_PLUS,
    TAPE_ROWS,
    Scan,
    forward,
    record,
)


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
    for i in range(len(moved)):
        for j in range(len(residual)):
            residual[j, i] = -moved[i, j]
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
    """What the scan of one batch leaves behind."""

    laws: Array  # of the leading coordinates, in the batch's precision
    leading: Array  # their δ, a row for each draw
    moved: Array  # Σ δ·x over them, a row for each draw
    residual: Array  # in the scan's rows
    tape: Array


@kernel
def _scan(scan: Scan, tails: Array, trace: Trace) -> Array:
    log_weights = np.empty(len(trace.leading))
    _draw_leading(trace.laws, trace.leading, log_weights)
    np.dot(trace.leading, scan.leading, trace.moved)
    _hand_over(trace.moved, trace.residual, log_weights)
    forward(scan, tails, trace.residual, trace.tape)
    _finish_weights(trace.tape[OWN], trace.residual, log_weights)
    return log_weights


class Batch(threading.local):
    """Scans batches through a transport. Each thread has its own trace, and reuses it."""

    def __init__(self, transport: Transport, size: int) -> None:
        self.transport, scan = transport, transport.scan
        (count, all_rows), (steps, rows) = scan.leading.shape, scan.x.shape
        empty = partial(np.empty, dtype=scan.x.dtype)
        self._tails = empty((steps, size))
        self._trace = Trace(
            laws=np.ascontiguousarray(scan.laws[:, steps:], scan.x.dtype),
            leading=empty((size, count)),
            moved=empty((size, all_rows)),
            residual=empty((rows, size)),
            tape=empty((TAPE_ROWS, steps, size)),
        )

    def draw(
        self, key: np.uint64, number: int, keep: tuple[Array, Array] | None = None
    ) -> tuple[Trace, Array]:
        """Scan this batch of `key`'s independent draws. Return it, and its log weights.

        Its δ are also left in `keep`, which is one batch of `Deltas`.
        """
        trace = self._trace if keep is None else self._trace._replace(leading=keep[1])
        start = number * (self._tails.size + trace.leading.size)
        fill_signed_tails(key, start, self._tails)
        fill_signed_tails(key, start + self._tails.size, trace.leading)
        log_weights = _scan(self.transport.scan, self._tails, trace)
        if keep is not None:
            keep[0][:] = trace.tape[DELTA]
        return trace, log_weights

    def replay(self, z: Array) -> Trace:
        """Scan the rows of z. The draws beyond them are at z = 0."""
        count, steps, trace = len(z), len(self._tails), self._trace
        tails = tails_of(z.take(self.transport.coefficient, axis=1) * np.sign(self.transport.scale))
        self._tails[:, :count], trace.leading[:count] = tails[:, :steps].T, tails[:, steps:]
        self._tails[:, count:] = trace.leading[count:] = 0.5
        _scan(self.transport.scan, self._tails, trace)
        return trace
