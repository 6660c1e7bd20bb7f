"""Many draws at a time, a column each: their log weights, control variates and coefficients."""

import threading

import numpy as np

from ewa_pymc.runtime.jit import Array, kernel, summing_kernel
from ewa_pymc.transport.density import tails_of
from ewa_pymc.transport.layout import Transport
from ewa_pymc.transport.scan import CENTRE, DELTA, OWN, SCORE, TAPE_ROWS, forward, reverse

_COLUMN_TILE = 16


@kernel
def _uniform_tails(integers: Array, tails: Array) -> None:
    """32 random bits each: the tails reach down to 10⁻¹⁰, and none is zero."""
    flat, real = tails.reshape(-1), tails.dtype.type
    for i in range(flat.size):
        flat[i] = (real(integers[i]) + real(0.5)) * real(2.0**-32)


@summing_kernel
def _log_weights(own: Array, residual: Array) -> Array:
    total = np.zeros(own.shape[1])
    for j in range(len(own)):
        for i in range(total.size):
            total[i] += own[j, i]
    for j in range(len(residual)):
        for i in range(total.size):
            total[i] -= 0.5 * residual[j, i] * residual[j, i]
    return total


@kernel
def _scatter(
    delta: Array, chosen: Array, centre: Array, scale: Array, column: Array, out: Array, rows: Array
) -> None:
    for low in range(0, chosen.size, _COLUMN_TILE):  # so that reads and writes both stay in cache
        for j in range(len(delta)):
            if scale[j] != 0:
                for i in range(low, min(low + _COLUMN_TILE, chosen.size)):
                    out[rows[i], column[j]] = scale[j] * (centre[j] + delta[j, chosen[i]])


class Batch(threading.local):
    """Scans batches through a transport. Each thread has its own tape, and reuses it."""

    def __init__(self, transport: Transport, size: int) -> None:
        self.transport = transport
        steps, rows = transport.scan.x.shape
        self._tape = np.empty((TAPE_ROWS, steps, size), transport.scan.x.dtype)
        self._residual = np.empty((rows, size), transport.scan.x.dtype)
        self._tails = np.empty((steps, size), transport.scan.x.dtype)

    def _forward(self) -> None:
        self._residual[:] = 0
        forward(self.transport.scan, self._tails, self._residual, self._tape)

    def draw(self, rng: np.random.Generator) -> Array:
        """Scan independent draws, and return their log importance weights."""
        _uniform_tails(
            rng.bit_generator.random_raw(self._tails.size // 2).view(np.int32), self._tails
        )
        self._forward()
        log_weights = _log_weights(self._tape[OWN], self._residual)
        return np.where(np.isfinite(log_weights), log_weights, -np.inf)

    def replay(self, z: Array) -> None:
        """Scan the rows of z. Columns beyond them hold the draw at z = 0."""
        self._tails[:, : len(z)] = tails_of(
            z.take(self.transport.coefficient, axis=1) * np.sign(self.transport.scale)
        ).T
        self._tails[:, len(z) :] = 0.5
        self._forward()

    @property
    def delta(self) -> Array:
        """The last scan's deviations from EP's mean, in the steps' own units."""
        return self._tape[DELTA]

    def stein(self) -> Array:
        """Minus the log density's derivative in each law's m, for the last scan. Call it once.

        Shifting m changes the map but not the posterior's total mass, so each has mean zero.
        """
        reverse(self.transport.scan, self._residual, self._tape)
        return self._tape[SCORE]


def write_draws(
    transport: Transport, delta: Array, chosen: Array, units: Array, out: Array, rows: Array
) -> None:
    """Set out[rows] to the `chosen` columns of `delta`, as coefficients times `units`."""
    scale = transport.scale * units[transport.coefficient]
    _scatter(delta, chosen, transport.scan.laws[CENTRE], scale, transport.coefficient, out, rows)
