"""Many draws at a time: their deviations from EP's mean, and their log weights."""

import threading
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

_TILE = 16  # draws


class Deltas(NamedTuple):
    """The δ of some batches. The scan vectorises over draws, and the rest over coordinates."""

    steps: Array  # (batches, steps, draws)
    leading: Array  # (batches, draws, leading coordinates)

    @classmethod
    def empty(cls, scan: Scan, batches: int, size: int) -> "Deltas":
        shapes = (batches, len(scan.x), size), (batches, size, len(scan.leading))
        return cls(*(np.empty(shape, scan.x.dtype) for shape in shapes))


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


@kernel
def _scan(
    scan: Scan, laws: Array, tails: Array, leading: Array, residual: Array, tape: Array
) -> Array:
    log_weights, flat = np.empty(len(leading)), residual.reshape(-1)
    _draw_leading(laws, leading, log_weights)
    np.dot(scan.leading.T, leading.T, residual)
    for i in range(flat.size):
        flat[i] = -flat[i]
    forward(scan, tails, residual[: scan.x.shape[1]], tape)
    _finish_weights(tape[OWN], residual, log_weights)
    return log_weights


class Batch(threading.local):
    """Scans batches through a transport. Each thread has its own tape, and reuses it.

    `tape`, `residual` and `leading`, the leading coordinates' δ, are those of the last scan.
    """

    def __init__(self, transport: Transport, size: int) -> None:
        self.transport, scan = transport, transport.scan
        steps, dtype = len(scan.x), scan.x.dtype
        self.laws = np.ascontiguousarray(scan.laws[:, steps:], dtype)  # of the leading ones
        self.tape = np.empty((TAPE_ROWS, steps, size), dtype)
        self.residual = np.empty((scan.leading.shape[1], size), dtype)
        self.leading = self._own_leading = np.empty((size, len(scan.leading)), dtype)
        self._tails = np.empty((steps, size), dtype)

    def _forward(self) -> Array:
        scan = self.transport.scan
        return _scan(scan, self.laws, self._tails, self.leading, self.residual, self.tape)

    def draw(self, key: np.uint64, number: int, keep: tuple[Array, Array] | None = None) -> Array:
        """Scan this batch of `key`'s independent draws, and return their log importance weights.

        Their δ are left in `keep`, which is one batch of `Deltas`.
        """
        self.leading = self._own_leading if keep is None else keep[1]
        start = number * (self._tails.size + self.leading.size)
        fill_signed_tails(key, start, self._tails)
        fill_signed_tails(key, start + self._tails.size, self.leading)
        log_weights = self._forward()
        if keep is not None:
            keep[0][:] = self.tape[DELTA]
        return log_weights

    def replay(self, z: Array) -> Deltas:
        """Scan the rows of z. The draws beyond them are at z = 0."""
        count, steps = len(z), len(self._tails)
        tails = tails_of(z.take(self.transport.coefficient, axis=1) * np.sign(self.transport.scale))
        self.leading = self._own_leading
        self._tails[:, :count], self.leading[:count] = tails[:, :steps].T, tails[:, steps:]
        self._tails[:, count:] = self.leading[count:] = 0.5
        self._forward()
        return Deltas(self.tape[DELTA][None], self.leading[None])


@kernel
def _write(
    deltas: Deltas, chosen: Array, at: Array, centre: Array, scale: Array, out: Array, rows: Array
) -> None:
    _, steps, size = deltas.steps.shape
    tile = np.empty((_TILE, steps + deltas.leading.shape[2]), deltas.steps.dtype)
    for low in range(0, chosen.size, _TILE):  # so that reads and writes both stay in cache
        batch, draw = np.divmod(chosen[low : low + _TILE], size)
        for j in range(steps):
            for i in range(draw.size):
                tile[i, j] = deltas.steps[batch[i], j, draw[i]]
        for i in range(draw.size):
            values, row = tile[i], out[rows[low + i]]
            source, leading = deltas.leading[batch[i], draw[i]], values[steps:]
            for j in range(leading.size):
                leading[j] = source[j]
            for j in range(row.size):
                row[j] = scale[j] * (centre[j] + values[at[j]])


class Writer(NamedTuple):
    """Turns δ into coefficients. Its arrays are in the coefficients' order."""

    position: Array
    centre: Array
    scale: Array

    @classmethod
    def of(cls, transport: Transport, units: Array) -> "Writer":
        """One whose coefficients are the target's times `units`."""
        at = transport.by_coefficient(np.arange(len(transport.scale), dtype=np.uint32))
        return cls(at, transport.scan.laws[CENTRE, at], transport.scale[at] * units)

    def write(self, deltas: Deltas, chosen: Array, out: Array, rows: Array) -> None:
        """Set out[rows] to the `chosen` draws, which are numbered across the batches."""
        _write(deltas, chosen, *self, out, rows)
