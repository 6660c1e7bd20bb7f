"""Independent draws through the transport, weighted to the exact posterior."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ewa_pymc.approximation.ep import Approximation
from ewa_pymc.inputs.limits import require_memory
from ewa_pymc.runtime.jit import Array
from ewa_pymc.runtime.progress import progress_bar
from ewa_pymc.runtime.threads import map_on_cores, serial_blas
from ewa_pymc.sampling.draws import Run, beta_draws, user_units
from ewa_pymc.sampling.estimate import Estimate, estimate_from
from ewa_pymc.sampling.sums import Sums
from ewa_pymc.transport.batch import Batch
from ewa_pymc.transport.build import transport_for_weights
from ewa_pymc.transport.layout import Transport
from ewa_pymc.transport.writer import Deltas, Writer

if TYPE_CHECKING:
    import xarray as xr

_BINS = 64
_BIN_WIDTH = 32
_PATIENCE = 100  # give up after this many draws for each effective one asked for
_LEAST_ROUND = 4096
_ROUND_NUMBERS = 2**23  # a small problem's round may be as large as this
_TASK = 2**17  # numbers to write that are worth a thread


class Weighted(NamedTuple):
    """An importance sample: its moments in the target's units, and draws resampled from it."""

    estimate: Estimate
    log_weights: Array
    draws: Array  # in the user's units, informative columns only


def effective_size(log_weights: Array) -> float:
    """(Σw)²/Σw²."""
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights @ weights))


class _Streams:
    """Batches dealt in turn to streams, each with bins of its own, so that threads never meet."""

    def __init__(self, transport: Transport, key: np.uint64, wanted: int) -> None:
        # Larger batches amortise Python, unless they overshoot the goal or the cache.
        self.size = 256 if wanted > _BINS * _BIN_WIDTH > len(transport.coefficient) else 128
        self.batch, self.key, self.batches = Batch(transport, self.size), key, 0
        bins = self.size // _BIN_WIDTH
        self._sums = [Sums.zeros(bins, transport) for _ in range(_BINS // bins)]

    def draw(self, count: int, keep: Deltas | None) -> Array:
        """The log weights of `count` more batches."""
        first, streams = self.batches, len(self._sums)
        log_weights = np.empty((count, self.size))

        def run(start: int) -> None:
            for k in range(start, count, streams):
                place = None if keep is None else (keep.steps[k], keep.leading[k])
                trace, log_weights[k] = self.batch.draw(self.key, first + k, place)
                self._sums[(first + k) % streams].add(
                    self.batch.transport.scan, trace, log_weights[k]
                )

        map_on_cores(run, range(min(count, streams)))
        self.batches += count
        return log_weights.reshape(-1)

    @property
    def sums(self) -> Sums:
        return Sums.joined(self._sums[: self.batches])


def _resample(
    writer: Writer,
    deltas: Deltas,
    weights: Array,
    share: float,
    out: Array,
    rng: np.random.Generator,
) -> None:
    """Replace a `share` of the rows of `out` by a systematic resample of one round's draws."""
    count = min(int(share * len(out) + rng.random()), len(out))
    rows, cumulative = rng.permutation(len(out))[:count], np.cumsum(weights)
    chosen = np.searchsorted(cumulative, (np.arange(count) + rng.random()) / count * cumulative[-1])

    def write(part: Array) -> None:
        writer.write(deltas, chosen[part], out, rows[part])

    map_on_cores(write, np.array_split(np.arange(count), 1 + count * out.shape[1] // _TASK))


@serial_blas()
def importance_sample(
    approximation: Approximation,
    wanted: int,
    keep: int,
    rng: np.random.Generator,
    *,
    most_draws: int | None = None,
    progressbar: bool = False,
    trusted: Callable[[Array], bool] | None = None,
) -> Weighted:
    """Draw until the weights' effective size is `wanted`, and resample `keep` of the draws.

    While `trusted` rejects the log weights, the goal is doubled, up to three times.
    The result does not depend on the number of cores.
    """
    transport = transport_for_weights(approximation)
    streams = _Streams(transport, rng.integers(2**64, dtype=np.uint64), wanted)
    size, writer = streams.size, Writer.of(transport, user_units(approximation.target))
    most_draws, last_goal = most_draws or _PATIENCE * wanted, 8 * wanted
    # A round's draws stay in memory until they are resampled.
    round_batches = math.ceil(
        max(1.05 * keep, _LEAST_ROUND, _ROUND_NUMBERS / len(writer.scale)) / size
    )
    deltas = Deltas.empty(transport.scan, round_batches, size) if keep else None
    kept, log_weights = np.empty((keep, len(writer.scale))), np.empty(0)
    effective, efficiency = 0.0, 0.98

    with progress_bar("Importance draws", wanted, progressbar) as advance:
        while effective < wanted and (drawn := len(log_weights)) < most_draws:
            needed = min((wanted - effective) / efficiency, most_draws - drawn)
            count = min(math.ceil(needed / size), round_batches)
            log_weights = np.append(log_weights, streams.draw(count, deltas))
            effective = effective_size(log_weights)
            efficiency = 0.98 * effective / len(log_weights)
            if trusted and wanted <= effective < last_goal and not trusted(log_weights):
                wanted = min(2 * int(effective), last_goal)
            if deltas is not None:
                weights = np.exp(log_weights - log_weights.max())
                share = weights[drawn:].sum() / weights.sum()
                _resample(writer, deltas, weights[drawn:], share, kept, rng)
            advance(effective)

    estimate = estimate_from(
        transport, streams.sums, effective, correct=True, proposals=len(log_weights)
    )
    return Weighted(estimate, log_weights - log_weights.max(), kept)


def sample_by_importance(
    approximation: Approximation, run: Run, trusted: Callable[[Array], bool] | None = None
) -> tuple[Estimate, "xr.DataTree"]:
    """Draw to an effective size of draws × chains, and lay that many out for ArviZ."""
    import xarray as xr

    size = run.draws * run.chains
    rows, columns = approximation.target.problem.data.X.shape
    require_memory(rows, columns, size)
    sample = importance_sample(
        approximation, size, size, run.rng, progressbar=run.progressbar, trusted=trusted
    )
    groups = {
        "posterior": beta_draws(approximation.target, sample.draws, run).to_dataset(),
        "importance": xr.Dataset({"log_weight": ("proposal", sample.log_weights)}),
    }
    return sample.estimate, xr.DataTree.from_dict(groups)
