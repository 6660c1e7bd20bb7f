"""Independent draws on all cores, in rounds, with results that do not depend on the cores."""

import numpy as np

from ewa_pymc.inference.samplers.sums import Sums, add_batch, comparable
from ewa_pymc.inference.transport.batch import Batch, Trace, draw_batch
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.inference.transport.scan import DELTA, Scan
from ewa_pymc.inference.transport.writer import Writer, write_drawn
from ewa_pymc.runtime.jit import kernel
from ewa_pymc.runtime.threads import map_on_cores, tapering
from ewa_pymc.runtime.types import Array

_BINS = 64
_LONG_ROW = 1024  # shorter ones cost more to fetch out of order than to write
_TASK = 2**15  # numbers to write that are worth a call


@kernel
def _run(
    scan: Scan,
    trace: Trace,
    sums: Sums,
    key: np.uint64,
    first: int,
    bins: int,
    streams: slice,
    log_weights: Array,
    kept: Array,
) -> None:
    """Some streams' share of a round. Python between batches would hold up the other threads."""
    for start in range(streams.start, streams.stop):
        low = (first + start) * bins % _BINS
        for k in range(start, len(log_weights), _BINS // bins):
            found = draw_batch(key, first + k, scan, trace)
            _copy(found, log_weights[k])
            if len(kept):
                _copy(trace.tape[DELTA].ravel(), kept[k].ravel())
            add_batch(scan, trace, found, sums, slice(low, low + bins))


@kernel
def _copy(source: Array, target: Array) -> None:
    """numba's slice assignment does not vectorise."""
    for i in range(source.size):
        target[i] = source[i]


class Streams:
    """Batches dealt in turn to streams, each with bins of its own, so that threads never meet."""

    def __init__(self, transport: Transport, key: np.uint64, wanted: int) -> None:
        # Larger batches amortise each step's set-up, unless they overshoot the goal or the cache.
        self.size = 256 if wanted > 2048 and len(transport.coefficient) < 8192 else 128
        self._scan, self._key = transport.scan, key
        self._batch = Batch(transport, self.size)
        # Wide bins are cheaper to sum, but the goal must still fill about all of them.
        width = next((w for w in (256, 128, 64) if wanted > 0.9 * _BINS * w), 32)
        self._bins = max(self.size // width, 1)  # for each batch
        self._sums = Sums.zeros(_BINS, transport)
        self._round = range(0)  # the last one's batches
        self._kept = np.empty((0, len(self._scan.x), self.size), self._scan.x.dtype)

    def draw(self, count: int, *, keep: bool) -> Array:
        """The log weights of a round of `count` more batches. `keep` them for `write`."""
        first = self._round.stop
        self._round, log_weights = range(first, first + count), np.empty((count, self.size))
        if keep and count > len(self._kept):
            self._kept = np.empty((count, *self._kept.shape[1:]), self._kept.dtype)
        kept = self._kept[: count * keep]

        def run(streams: slice) -> None:
            shared = self._scan, self._batch.trace, self._sums, self._key
            _run(*shared, first, self._bins, streams, log_weights, kept)

        map_on_cores(run, tapering(min(count, _BINS // self._bins), 1))
        return log_weights.reshape(-1)

    def write(self, writer: Writer, chosen: Array, out: Array, rows: Array) -> None:
        """Set out[rows] to the `chosen` draws of the last round."""
        if out.shape[1] > _LONG_ROW:  # in order, each new page is filled while it is in the cache
            order = np.argsort(rows)
            chosen, rows = chosen[order], rows[order]
        first = self._round.start * self.size

        def write(part: slice) -> None:
            write_drawn(writer, self._key, first, self._kept, chosen[part], out, rows[part])

        map_on_cores(write, tapering(len(rows), 1 + _TASK // out.shape[1]))

    @property
    def sums(self) -> Sums:
        return comparable(self._sums, self._round.stop * self._bins)
