"""Independent draws on all cores, in rounds, with results that do not depend on the cores."""

import math

import numpy as np

from ewa_pymc.runtime.borrow import borrowed
from ewa_pymc.runtime.jit import Array, kernel
from ewa_pymc.runtime.threads import map_on_cores
from ewa_pymc.sampling.sums import Sums, add_batch, some_bins
from ewa_pymc.transport.batch import Batch, Trace, draw_batch
from ewa_pymc.transport.layout import Transport
from ewa_pymc.transport.scan import DELTA, Scan
from ewa_pymc.transport.writer import Writer, write_drawn

_STREAMS = 8
_BINS = 8  # in each stream
_LONG_ROW = 1024  # shorter ones cost more to fetch out of order than to write
_TASK = 2**17  # numbers to write that are worth a thread


@kernel
def _run(
    scan: Scan,
    trace: Trace,
    sums: Sums,
    key: np.uint64,
    first: int,
    bins: int,
    turns: Array,
    log_weights: Array,
    kept: Array,
) -> None:
    """One stream's `turns` in a round. Python between batches would hold up the other threads."""
    scan, trace, sums = borrowed(scan), borrowed(trace), borrowed(sums)
    for k in turns:
        found = draw_batch(key, first + k, scan, trace)
        _copy(found, log_weights[k])
        if len(kept):
            _copy(trace.tape[DELTA].ravel(), kept[k].ravel())
        low = (first + k) // _STREAMS * bins % _BINS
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
        self.size = 256 if wanted > 2048 > len(transport.coefficient) else 128
        self._scan, self._batch, self._key = transport.scan, Batch(transport, self.size), key
        # Wide bins are cheaper to sum, but the goal must still fill about all of them.
        width = next((w for w in (256, 128, 64) if wanted > 0.9 * _STREAMS * _BINS * w), 32)
        self._bins = max(self.size // width, 1)  # for each batch
        self._sums = [Sums.zeros(_BINS, transport) for _ in range(_STREAMS)]
        self._round = range(0)  # the last one's batches
        self._kept = np.empty((0, len(self._scan.x), self.size), self._scan.x.dtype)

    def draw(self, count: int, *, keep: bool) -> Array:
        """The log weights of a round of `count` more batches. `keep` them for `write`."""
        first = self._round.stop
        self._round, log_weights = range(first, first + count), np.empty((count, self.size))
        if keep and count > len(self._kept):
            self._kept = np.empty((count, *self._kept.shape[1:]), self._kept.dtype)
        kept = self._kept[: count * keep]

        def run(start: int) -> None:
            sums, turns = self._sums[(first + start) % _STREAMS], np.arange(start, count, _STREAMS)
            trace, key = self._batch.trace, self._key
            _run(self._scan, trace, sums, key, first, self._bins, turns, log_weights, kept)

        map_on_cores(run, range(min(count, _STREAMS)))
        return log_weights.reshape(-1)

    def write(self, writer: Writer, chosen: Array, out: Array, rows: Array) -> None:
        """Set out[rows] to the `chosen` draws of the last round."""
        if out.shape[1] > _LONG_ROW:  # in order, each new page is filled while it is in the cache
            order = np.argsort(rows)
            chosen, rows = chosen[order], rows[order]
        first, stretch = self._round.start * self.size, 1 + _TASK // out.shape[1]

        def write(low: int) -> None:
            part = slice(low, low + stretch)
            write_drawn(writer, self._key, first, self._kept, chosen[part], out, rows[part])

        map_on_cores(write, range(0, len(rows), stretch))

    @property
    def sums(self) -> Sums:
        batches = self._round.stop
        filled = slice(0, math.ceil(batches / _STREAMS) * self._bins)
        return Sums.joined([some_bins(sums, filled) for sums in self._sums[:batches]])
