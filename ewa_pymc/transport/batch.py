"""Many draws at a time: their deviations from EP's mean, and their log weights."""

import threading
from typing import NamedTuple

import numpy as np

from ewa_pymc.law.laplace import laplace_draw
from ewa_pymc.runtime.aligned import aligned_empty
from ewa_pymc.runtime.borrow import borrowed
from ewa_pymc.runtime.interleave import interleave_loops_above
from ewa_pymc.runtime.jit import Array, inlined, kernel
from ewa_pymc.runtime.product import product
from ewa_pymc.runtime.uniform import fill_rows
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


class Trace(NamedTuple):
    """What the scan of one batch starts from, and leaves behind, with a column for each draw."""

    coefficient: Array  # of the steps, then of the leading coordinates
    tails: Array  # of the steps
    leading: Array  # the leading coordinates' tails, and then their δ
    residual: Array
    tape: Array


@inlined
def _draw_leading(laws: Array, j: int, row: Array, terms: Array) -> None:
    real = row.dtype.type
    negative, centre = real(laws[NEGATIVE, j]), real(laws[CENTRE, j])
    up, down = real(laws[RATE_PLUS, j]), real(laws[RATE_MINUS, j])
    for i in range(row.size):
        u, log_f = laplace_draw(negative, row[i])
        row[i], own, _, _, _ = record((u, log_f, u, u, u), centre, up, down)
        terms[i] += own
    interleave_loops_above()


@kernel
def tile_size(scan: Scan) -> int:
    """Leading coordinates to take at a time. Few stay in the cache; many spare a tall residual."""
    return 64 if scan.leading.shape[1] < 200 else 512


@kernel
def _lead(scan: Scan, trace: Trace, low: int, high: int, terms: Array) -> None:
    """Turn some tails into δ. Add their effect to the residual, and their own `terms`."""
    tile = trace.leading[low:high]
    for j in range(len(tile)):
        _draw_leading(scan.laws, len(scan.x) + low + j, tile[j], terms)
    product(trace.residual, 1.0, -1.0, scan.leading[low:high], True, tile)


@kernel
def _log_weights(terms: Array, own: Array, residual: Array) -> Array:
    log_weights = terms.astype(np.float64)
    for j in range(len(own)):
        for i in range(log_weights.size):
            log_weights[i] += own[j, i]
    for j in range(len(residual)):
        for i in range(log_weights.size):
            log_weights[i] -= 0.5 * residual[j, i] * residual[j, i]
    for i in range(log_weights.size):
        if not np.isfinite(log_weights[i]):
            log_weights[i] = -np.inf
    return log_weights


@kernel
def _scan_tails(scan: Scan, trace: Trace) -> None:
    trace.residual.fill(0)
    if len(trace.leading):
        _lead(scan, trace, 0, len(trace.leading), np.zeros_like(trace.residual[0]))
    forward(scan, trace.tails, trace.residual, trace.tape)


@kernel
def draw_batch(key: np.uint64, number: int, scan: Scan, trace: Trace) -> Array:
    """Put this batch of `key`'s independent draws in `trace`, and return their log weights.

    The table of uniforms has a row for each coefficient, and a column for each draw.
    """
    scan, trace = borrowed(scan), borrowed(trace)
    (steps, size), tile = trace.tails.shape, tile_size(scan)
    terms = np.zeros(size, trace.tails.dtype)
    trace.residual.fill(0)
    for low in range(0, len(trace.leading), tile):
        rows = trace.coefficient[steps + low :]
        fill_rows(key, rows, number * size, trace.leading[low : low + tile])
        _lead(scan, trace, low, low + tile, terms)
    fill_rows(key, trace.coefficient, number * size, trace.tails)
    forward(scan, trace.tails, trace.residual, trace.tape)
    return _log_weights(terms, trace.tape[OWN], trace.residual)


class Batch(threading.local):
    """Scans batches through a transport. Each thread has its own `trace`, and reuses it."""

    def __init__(self, transport: Transport, size: int) -> None:
        self.transport, scan = transport, transport.scan
        (count, rows), steps = scan.leading.shape, len(scan.x)
        shapes = (steps,), (count,), (rows,), (TAPE_ROWS, steps)
        arrays = (aligned_empty((*shape, size), scan.x.dtype) for shape in shapes)
        self.trace = Trace(transport.coefficient, *arrays)

    def replay(self, tails: Array) -> Trace:
        """Scan these rows of the coefficients' tails. The draws beyond them are at the median."""
        count, steps, trace = len(tails), len(self.trace.tails), self.trace
        ordered = tails.take(trace.coefficient, axis=1).T
        trace.tails[:, :count], trace.leading[:, :count] = ordered[:steps], ordered[steps:]
        trace.tails[:, count:] = trace.leading[:, count:] = 0.5
        _scan_tails(self.transport.scan, trace)
        return trace
