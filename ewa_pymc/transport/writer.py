"""Write scanned draws out as coefficients."""

from typing import NamedTuple

import numpy as np

from ewa_pymc.runtime.borrow import borrowed
from ewa_pymc.runtime.jit import Array, inlined, kernel
from ewa_pymc.transport.layout import Transport
from ewa_pymc.transport.scan import CENTRE


class Writer(NamedTuple):
    """Turns δ into coefficients. Its arrays are in the transport's order."""

    coefficient: Array
    centre: Array
    scale: Array

    @classmethod
    def of(cls, transport: Transport, units: Array) -> "Writer":
        """One whose coefficients are the target's times `units`."""
        at = transport.coefficient.astype(np.uint32)  # unsigned, so never counted from the end
        return cls(at, transport.scan.laws[CENTRE], transport.scale * units[at])

    def write(self, steps: Array, chosen: Array, leading: Array, out: Array, rows: Array) -> None:
        """Set out[rows] to the `chosen` draws, whose leading δ are the rows of `leading`.

        `steps` holds the other δ by (batch, step, draw), and `chosen` counts across its batches.
        """
        _write(self, steps, chosen, leading, out, rows)


@inlined
def _place(delta: Array, at: Array, centre: Array, scale: Array, row: Array) -> None:
    for j in range(delta.size):
        row[at[j]] = scale[j] * (centre[j] + delta[j])


@kernel
def _write(
    writer: Writer, steps: Array, chosen: Array, leading: Array, out: Array, rows: Array
) -> None:
    """A budget's step writes a zero, which the step that it walls then replaces."""
    (at, centre, scale), (_, count, size) = borrowed(writer), steps.shape
    steps, leading, out = borrowed((steps, leading, out))
    for i in range(chosen.size):
        row = out[rows[i]]
        _place(steps[chosen[i] // size, :, chosen[i] % size], at, centre, scale, row)
        _place(leading[i], at[count:], centre[count:], scale[count:], row)
