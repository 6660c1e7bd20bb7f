"""Independent draws through the transport, weighted to the exact posterior."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ewa_pymc.approximation.ep import Approximation
from ewa_pymc.inputs.limits import require_memory
from ewa_pymc.runtime.jit import Array
from ewa_pymc.runtime.progress import progress_bar
from ewa_pymc.runtime.threads import map_on_cores, serial_blas
from ewa_pymc.sampling.draws import Run, beta_draws, user_units
from ewa_pymc.sampling.estimate import Estimate, Sums, batch_sums, estimate_from
from ewa_pymc.transport.batch import Batch, write_draws
from ewa_pymc.transport.build import transport_for_weights
from ewa_pymc.transport.layout import Transport

if TYPE_CHECKING:
    import xarray as xr

_BINS = 64
_BIN_WIDTH = 32
_PATIENCE = 100  # give up after this many draws for each effective one asked for
_LEAST_ROUND = 4096


class Weighted(NamedTuple):
    """An importance sample: its moments in the target's units, and draws resampled from it."""

    estimate: Estimate
    log_weights: Array
    draws: Array  # in the user's units, informative columns only


class _Scanned(NamedTuple):
    log_weights: Array
    sums: Sums  # with weights relative to the batch's largest
    delta: Array | None


def effective_size(log_weights: Array) -> float:
    """(Σw)²/Σw²."""
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights @ weights))


def _batch_size(transport: Transport) -> int:
    """Wide enough to amortise Python on small problems."""
    return (
        512
        if len(transport.coefficient) <= 128
        else 256
        if len(transport.coefficient) <= 512
        else 128
    )


def _scan_batch(batch: Batch, keep: bool, seed: np.random.SeedSequence) -> _Scanned:
    log_weights = batch.draw(np.random.Generator(np.random.SFC64(seed)))
    weights = np.exp(log_weights - log_weights.max())
    sums = batch_sums(batch, weights, len(weights) // _BIN_WIDTH)
    return _Scanned(log_weights, sums, batch.delta.copy() if keep else None)


def _resample(
    transport: Transport,
    deltas: list[Array],
    weights: Array,
    share: float,
    units: Array,
    out: Array,
    rng: np.random.Generator,
) -> None:
    """Replace a `share` of the rows of `out` by a systematic resample of one round's draws."""
    count = min(int(share * len(out) + rng.random()), len(out))
    rows, cumulative = rng.permutation(len(out))[:count], np.cumsum(weights)
    chosen = np.searchsorted(cumulative, (np.arange(count) + rng.random()) / count * cumulative[-1])
    source, column = np.divmod(chosen, deltas[0].shape[1])

    def write(k: int) -> None:
        write_draws(transport, deltas[k], column[source == k], units, out, rows[source == k])

    list(map_on_cores(write, np.unique(source)))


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
    Each batch has its own seed, so the result does not depend on the number of cores.
    """
    transport = transport_for_weights(approximation)
    size, units = _batch_size(transport), user_units(approximation.target)
    scan_batch = partial(_scan_batch, Batch(transport, size), keep > 0)
    seeds = np.random.SeedSequence(int(rng.integers(2**63)))
    most_draws, last_goal = most_draws or _PATIENCE * wanted, 8 * wanted
    sums, kept = Sums.zeros(_BINS, len(transport.coefficient)), np.empty((keep, len(units)))
    batches: list[Array] = []
    effective, efficiency, peak = 0.0, 0.98, -np.inf

    with progress_bar("Importance draws", wanted, progressbar) as advance:
        while effective < wanted and (drawn := len(batches) * size) < most_draws:
            # A round's draws stay in memory until they are resampled.
            round_size = min((wanted - effective) / efficiency, max(1.05 * keep, _LEAST_ROUND))
            count = math.ceil(min(round_size, most_draws - drawn) / size)
            deltas = []
            for scanned in map_on_cores(scan_batch, seeds.spawn(count)):
                largest = scanned.log_weights.max()
                if largest > peak:
                    for total in sums:
                        total *= math.exp(peak - largest - 5)
                    peak = largest + 5  # with room to spare, so that this is seldom needed
                sums.add(scanned.sums, len(batches) * size // _BIN_WIDTH, math.exp(largest - peak))
                batches.append(scanned.log_weights)
                deltas += [] if scanned.delta is None else [scanned.delta]
                advance(effective + (len(batches) * size - drawn) * efficiency)
            log_weights = np.concatenate(batches)
            effective = effective_size(log_weights)
            efficiency = 0.98 * effective / len(log_weights)
            if trusted and wanted <= effective < last_goal and not trusted(log_weights):
                wanted = min(2 * int(effective), last_goal)
            if keep:
                weights = np.exp(log_weights - peak)
                share = weights[drawn:].sum() / weights.sum()
                _resample(transport, deltas, weights[drawn:], share, units, kept, rng)

    estimate = estimate_from(transport, sums, effective, correct=True)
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
