"""Write scanned draws out as coefficients."""

from typing import NamedTuple

import numpy as np

from ewa_pymc.runtime.jit import Array, kernel
from ewa_pymc.transport.layout import Transport
from ewa_pymc.transport.scan import CENTRE

_TILE = 16  # draws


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

    def write(self, steps: Array, chosen: Array, leading: Array, out: Array, rows: Array) -> None:
        """Set out[rows] to the `chosen` draws, whose leading δ are the rows of `leading`.

        `steps` holds the other δ by (batch, step, draw), and `chosen` counts across its batches.
        """
        _write(self, steps, chosen, leading, out, rows)


@kernel
def _write(
    writer: Writer, steps: Array, chosen: Array, leading: Array, out: Array, rows: Array
) -> None:
    (at, centre, scale), (_, count, size) = writer, steps.shape
    tile = np.empty((_TILE, count + leading.shape[1]), steps.dtype)
    for low in range(0, chosen.size, _TILE):  # so that reads and writes both stay in cache
        batch, draw = np.divmod(chosen[low : low + _TILE], size)
        for j in range(count):
            for i in range(draw.size):
                tile[i, j] = steps[batch[i], j, draw[i]]
        for i in range(draw.size):
            values, row = tile[i], out[rows[low + i]]
            source, last = leading[low + i], values[count:]
            for j in range(last.size):
                last[j] = source[j]
            for j in range(row.size):
                row[j] = scale[j] * (centre[j] + values[at[j]])
