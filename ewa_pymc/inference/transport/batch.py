"""Many draws at a time: their deviations from EP's mean, and their log weights."""

import threading
from typing import NamedTuple

import numpy as np

from ewa_pymc.inference.distribution.laplace import laplace_draw, laplace_level
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.inference.transport.scan import (
    CENTRE,
    NEGATIVE,
    OWN,
    RATE_MINUS,
    RATE_PLUS,
    TAPE_ROWS,
    Scan,
    forward,
)
from ewa_pymc.runtime.aligned import aligned_empty
from ewa_pymc.runtime.jit import inlined, kernel, stage
from ewa_pymc.runtime.product import product
from ewa_pymc.runtime.types import Array
from ewa_pymc.runtime.uniform import fill_bits, fill_rows, tail_of

DEPTH = 128  # leading coordinates in one product


class Trace(NamedTuple):
    """What the scan of one batch starts from, and leaves behind, with a column for each draw."""

    coefficient: Array  # of the steps, then of the leading coordinates
    tails: Array  # of the steps
    leading: Array  # the leading coordinates' tails, and then their δ
    residual: Array
    tape: Array


@inlined
def _draw_leading(laws: Array, j: int, bits: Array | None, row: Array, terms: Array) -> None:
    """Fill `row` with δ, from these `bits` or else from the tails that it holds."""
    real = row.dtype.type
    negative, centre = real(laws[NEGATIVE, j]), real(laws[CENTRE, j])
    # On each side, the own term −rate·|u| − log f is a multiple of log f.
    up = real(laws[RATE_PLUS, j]) * (real(1) - negative) - real(1)
    down = real(laws[RATE_MINUS, j]) * negative - real(1)
    for i in range(row.size):
        tail = row[i] if bits is None else tail_of(bits[i], real)
        positive, log_f = laplace_level(negative, tail)
        row[i] = laplace_draw(negative, tail)[0] - centre
        terms[i] += (up if positive else down) * log_f


@stage
def _subtract_tile(scan: Scan, trace: Trace, low: int) -> None:
    """Add the effect of some leading coordinates to the residual."""
    tile = trace.leading[low : low + DEPTH]
    product(trace.residual, 1.0, -1.0, scan.leading[low : low + DEPTH], True, tile)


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
    unused = np.zeros_like(trace.residual[0])
    for j in range(len(trace.leading)):
        _draw_leading(scan.laws, len(scan.x) + j, None, trace.leading[j], unused)
    for low in range(0, len(trace.leading), DEPTH):
        _subtract_tile(scan, trace, low)
    forward(scan, trace.tails, trace.residual, trace.tape)


@kernel
def draw_batch(key: np.uint64, number: int, scan: Scan, trace: Trace) -> Array:
    """Put this batch of `key`'s independent draws in `trace`, and return their log weights.

    The table of uniforms has a row for each coefficient, and a column for each draw.
    """
    steps, size = trace.tails.shape
    terms = aligned_empty((size,), trace.tails.dtype)
    terms.fill(0)
    trace.residual.fill(0)
    hashes = aligned_empty((size // 2,), np.uint64)
    for low in range(0, len(trace.leading), DEPTH):
        for j in range(low, min(low + DEPTH, len(trace.leading))):
            bits = fill_bits(key, trace.coefficient[steps + j], number * size, hashes)
            _draw_leading(scan.laws, steps + j, bits, trace.leading[j], terms)
        _subtract_tile(scan, trace, low)
    fill_rows(key, trace.coefficient, number * size, trace.tails)
    forward(scan, trace.tails, trace.residual, trace.tape)
    return _log_weights(terms, trace.tape[OWN], trace.residual)


class Batch:
    """Scans batches through a transport."""

    def __init__(self, transport: Transport, size: int) -> None:
        self.transport, self._size, self._local = transport, size, threading.local()

    @property
    def trace(self) -> Trace:
        """This thread's own, which it reuses."""
        if not hasattr(self._local, "trace"):
            scan = self.transport.scan
            (count, rows), steps = scan.leading.shape, len(scan.x)
            shapes = (steps,), (count,), (rows,), (TAPE_ROWS, steps)
            arrays = (aligned_empty((*shape, self._size), scan.x.dtype) for shape in shapes)
            self._local.trace = Trace._make([self.transport.coefficient, *arrays])
        return self._local.trace

    def replay(self, tails: Array) -> Trace:
        """Scan these rows of the coefficients' tails. The draws beyond them are at the median."""
        count, steps, trace = len(tails), len(self.trace.tails), self.trace
        ordered = tails.take(trace.coefficient, axis=1).T
        trace.tails[:, :count], trace.leading[:, :count] = ordered[:steps], ordered[steps:]
        trace.tails[:, count:] = trace.leading[:, count:] = 0.5
        _scan_tails(self.transport.scan, trace)
        return trace
