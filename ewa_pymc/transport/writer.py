"""Hold scanned draws, and write chosen ones out as coefficients."""

from typing import NamedTuple

import numpy as np

from ewa_pymc.runtime.jit import Array, kernel
from ewa_pymc.transport.batch import Trace
from ewa_pymc.transport.layout import Transport
from ewa_pymc.transport.scan import CENTRE, DELTA, Scan

_TILE = 16  # draws


class Deltas(NamedTuple):
    """The δ of some batches. The scan vectorises over draws, and the rest over coordinates."""

    steps: Array  # (batches, steps, draws)
    leading: Array  # (batches, draws, leading coordinates)

    @classmethod
    def empty(cls, scan: Scan, batches: int, size: int) -> "Deltas":
        shapes = (batches, len(scan.x), size), (batches, size, len(scan.leading))
        return cls(*(np.empty(shape, scan.x.dtype) for shape in shapes))

    @classmethod
    def of(cls, trace: Trace) -> "Deltas":
        return cls(trace.tape[DELTA][None], trace.leading[None])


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
