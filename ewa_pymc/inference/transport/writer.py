"""Write scanned draws out as coefficients.

A leading coefficient is made again from its tail, which costs less than keeping it.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.inference.distribution.laplace import laplace_draw
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.inference.transport.scan import CENTRE, NEGATIVE
from ewa_pymc.runtime.jit import inlined, kernel
from ewa_pymc.runtime.types import Array
from ewa_pymc.runtime.uniform import entry


class Writer(NamedTuple):
    """The first two are by step, and the others by coefficient."""

    coefficient: Array
    centre: Array
    negative: Array  # of a leading coefficient's law
    scale: Array

    @classmethod
    def of(cls, transport: Transport, units: Array) -> "Writer":
        """One whose coefficients are the target's times `units`."""
        scan, steps = transport.scan, len(transport.scan.x)
        negative = np.full(len(units), 0.5, scan.x.dtype)
        negative[transport.coefficient[steps:]] = scan.laws[NEGATIVE, steps:]
        at = transport.coefficient[:steps].astype(np.uint32)  # so never counted from the end
        scale = transport.by_coefficient(transport.scale) * units
        return cls(at, scan.laws[CENTRE, :steps], negative, scale)


@inlined
def _write_as_leading(
    writer: Writer, tails: Array | None, key: np.uint64, draw: int, row: Array
) -> None:
    """From these `tails`, or else from those of `key`'s `draw`."""
    for j in range(row.size):
        tail = entry(key, j, draw, writer.negative.dtype.type) if tails is None else tails[j]
        row[j] = writer.scale[j] * laplace_draw(writer.negative[j], tail)[0]


@inlined
def _write_steps(writer: Writer, delta: Array, row: Array) -> None:
    """Over the sweep that took all for leading. A walled step follows its budget."""
    at, centre, _, scale = writer
    for j in range(at.size):
        row[at[j]] = scale[at[j]] * (centre[j] + delta[j])


@kernel
def write_replayed(writer: Writer, tails: Array, delta: Array, out: Array) -> None:
    """The draws with these rows of tails. The columns of `delta` hold their steps."""
    for i in range(len(out)):
        _write_as_leading(writer, tails[i], np.uint64(0), 0, out[i])
        _write_steps(writer, delta[:, i], out[i])


@kernel
def write_drawn(
    writer: Writer,
    key: np.uint64,
    first: int,
    delta: Array,
    chosen: Array,
    out: Array,
    rows: Array,
) -> None:
    """Set out[rows] to `key`'s draws number `first` + `chosen`.

    `delta` holds the steps of all from `first` on, by (batch, step, draw).
    """
    size = delta.shape[2]
    for i in range(chosen.size):
        _write_as_leading(writer, None, key, first + chosen[i], out[rows[i]])
        _write_steps(writer, delta[chosen[i] // size, :, chosen[i] % size], out[rows[i]])
