"""Write scanned draws out as coefficients."""

from typing import NamedTuple

import numpy as np

from ewa_pymc.runtime.borrow import borrowed
from ewa_pymc.runtime.jit import Array, inlined, kernel
from ewa_pymc.transport.layout import Transport
from ewa_pymc.transport.scan import CENTRE


class Writer(NamedTuple):
    """Turns δ into coefficients."""

    coefficient: Array  # in the transport's order; the others are in the coefficients'
    centre: Array
    scale: Array

    @classmethod
    def of(cls, transport: Transport, units: Array) -> "Writer":
        """One whose coefficients are the target's times `units`."""
        at = transport.coefficient.astype(np.uint32)  # unsigned, so never counted from the end
        centre, scale = map(
            transport.by_coefficient, (transport.scan.laws[CENTRE], transport.scale)
        )
        return cls(at, centre, scale * units)

    def write(self, steps: Array, chosen: Array, leading: Array, out: Array, rows: Array) -> None:
        """Set out[rows] to the `chosen` draws, whose leading δ are the rows of `leading`.

        `steps` holds the other δ by (batch, step, draw), and `chosen` counts across its batches.
        """
        _write(self, steps, chosen, leading, out, rows)


@inlined
def _place(values: Array, at: Array, delta: Array) -> None:
    for j in range(values.size):
        delta[at[j]] = values[j]


@kernel
def _write(
    writer: Writer, steps: Array, chosen: Array, leading: Array, out: Array, rows: Array
) -> None:
    """A budget's step places a zero, which the step that it walls then replaces."""
    (at, centre, scale), (_, count, size) = borrowed(writer), steps.shape
    steps, leading, out = borrowed((steps, leading, out))
    delta = np.empty(scale.size, steps.dtype)  # stores scattered over `out` would wait for memory
    for i in range(chosen.size):
        _place(steps[chosen[i] // size, :, chosen[i] % size], at, delta)
        _place(leading[i], at[count:], delta)
        row = out[rows[i]]
        for j in range(row.size):
            row[j] = scale[j] * (centre[j] + delta[j])
