"""Independent draws on all cores, in rounds, with results that do not depend on the cores."""

import numpy as np

from ewa_pymc.runtime.borrow import borrowed
from ewa_pymc.runtime.jit import Array, kernel
from ewa_pymc.runtime.threads import map_on_cores
from ewa_pymc.sampling.sums import Sums, add_batch
from ewa_pymc.transport.batch import Batch, Trace, draw_batch, draw_leading
from ewa_pymc.transport.layout import Transport
from ewa_pymc.transport.scan import DELTA, Scan
from ewa_pymc.transport.writer import Writer

_BINS = 64
_BIN_WIDTH = 32
_LONG_ROW = 1024  # shorter ones cost more to fetch out of order than to write
_TASK = 2**17  # numbers to write that are worth a thread


@kernel
def _run(
    scan: Scan,
    trace: Trace,
    sums: Sums,
    key: np.uint64,
    first: int,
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
        add_batch(scan, trace, found, sums)


@kernel
def _copy(source: Array, target: Array) -> None:
    """numba's slice assignment does not vectorise."""
    for i in range(source.size):
        target[i] = source[i]


class Streams:
    """Batches dealt in turn to streams, each with bins of its own, so that threads never meet."""

    def __init__(self, transport: Transport, key: np.uint64, wanted: int) -> None:
        # Larger batches amortise BLAS's packing, unless they overshoot the goal or the cache.
        self.size = 256 if wanted > _BINS * _BIN_WIDTH > len(transport.coefficient) else 128
        self._scan, self._batch, self._key = transport.scan, Batch(transport, self.size), key
        bins = self.size // _BIN_WIDTH
        self._sums = [Sums.zeros(bins, transport) for _ in range(_BINS // bins)]
        self._round = range(0)  # the last one's batches
        self._kept = np.empty((0, len(self._scan.x), self.size), self._scan.x.dtype)

    def draw(self, count: int, *, keep: bool) -> Array:
        """The log weights of a round of `count` more batches. `keep` them for `write`."""
        first, streams = self._round.stop, len(self._sums)
        self._round, log_weights = range(first, first + count), np.empty((count, self.size))
        if keep and count > len(self._kept):
            self._kept = np.empty((count, *self._kept.shape[1:]), self._kept.dtype)
        kept = self._kept[: count * keep]

        def run(start: int) -> None:
            sums, turns = self._sums[(first + start) % streams], np.arange(start, count, streams)
            _run(self._scan, self._batch.trace, sums, self._key, first, turns, log_weights, kept)

        map_on_cores(run, range(min(count, streams)))
        return log_weights.reshape(-1)

    def write(self, writer: Writer, chosen: Array, out: Array, rows: Array) -> None:
        """Set out[rows] to the `chosen` draws of the last round."""
        if out.shape[1] > _LONG_ROW:  # in order, each new page is filled while it is in the cache
            order = np.argsort(rows)
            chosen, rows = chosen[order], rows[order]
        numbers, laws = self._round.start * self.size + chosen, self._batch.trace.laws
        stretch = 1 + _TASK // out.shape[1]

        def write(low: int) -> None:
            part = slice(low, low + stretch)
            leading = np.empty((len(rows[part]), laws.shape[1]), laws.dtype)
            draw_leading(self._key, numbers[part], laws, leading)
            writer.write(self._kept, chosen[part], leading, out, rows[part])

        map_on_cores(write, range(0, len(rows), stretch))

    @property
    def sums(self) -> Sums:
        return Sums.joined(self._sums[: self._round.stop])
