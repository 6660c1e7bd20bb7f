"""Self-normalised importance sampling, with the transport as the proposal.

E_π[h] ≈ Σ w_i h(θ_i) / Σ w_i, for independent θ_i ~ q and w = π/q. Drawing goes on in rounds until
the effective sample size (Σw)²/Σw² reaches its goal (Owen 2013, "Monte Carlo theory, methods and
examples", chapter 9). Equally weighted draws come from a systematic resample of each round.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ewa_pymc.inference.ep.propagation import Approximation
from ewa_pymc.inference.samplers.estimate import Estimate, estimate_from
from ewa_pymc.inference.samplers.sums import BINS, Sums, bin_width, pooled, sum_batch
from ewa_pymc.inference.transport.batch import BATCH, push_batch, random_tails, write_draws
from ewa_pymc.inference.transport.build import transport_for_weights
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.runtime.progress import progress_bar
from ewa_pymc.runtime.threads import map_on_cores, serial_blas
from ewa_pymc.runtime.types import Array

_PATIENCE = 100  # give up after this many draws for each effective one asked for
_UNKEPT_ROUND = 4096  # draws, when none is kept
_ROUND_NUMBERS = 2**23  # a small problem's round may be as large as this


class Weighted(NamedTuple):
    """An importance sample: its moments, and draws resampled from it."""

    estimate: Estimate
    log_weights: Array
    draws: Array  # (draw, coordinate)


def effective_size(weights: Array) -> float:
    """(Σw)²/Σw²."""
    return float(weights.sum() ** 2 / (weights @ weights))


def _resample(
    transport: Transport,
    deltas: Array,
    weights: Array,
    out: Array,
    rows: Array,
    rng: np.random.Generator,
) -> None:
    """Set out[rows] to a systematic resample of the batches whose δ are `deltas`."""
    cumulative = np.cumsum(weights)
    points = (np.arange(len(rows)) + rng.random()) * cumulative[-1] / len(rows)
    batches, chosen = np.divmod(np.searchsorted(cumulative[:-1], points, side="right"), BATCH)

    def write(k: int) -> None:
        part = slice(*np.searchsorted(batches, [k, k + 1]))
        write_draws(transport, deltas[k], chosen[part], out, rows[part])

    map_on_cores(write, np.unique(batches).tolist())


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
    mapping, key = transport.mapping, int(rng.integers(2**63))
    width = bin_width(max(wanted, 2 * BATCH))
    most_draws, last_goal = most_draws or _PATIENCE * wanted, 8 * wanted
    # A round's draws stay in memory until they are resampled.
    shape = len(transport.scale), BATCH
    longest_round = max(1.05 * (keep or _UNKEPT_ROUND), _ROUND_NUMBERS / shape[0])
    deltas = np.empty((math.ceil(longest_round / BATCH) if keep else 0, *shape))
    kept, log_weights = np.empty((keep, len(approximation.a))), np.empty(0)
    effective, efficiency = 0.0, 0.98
    sums: list[Sums] = []

    def draw(k: int) -> tuple[Array, Sums]:
        """This round's batch k, which has a random stream of its own."""
        stream = np.random.default_rng([key, len(log_weights) // BATCH + k])
        batch = push_batch(transport, random_tails(stream, deltas[k] if keep else np.empty(shape)))
        return batch.log_weights, sum_batch(mapping, batch, width)

    with progress_bar("Importance draws", wanted, progressbar) as advance:
        while effective < wanted and (drawn := len(log_weights)) < most_draws:
            count = min((wanted - effective) / efficiency, most_draws - drawn, longest_round)
            logs, parts = zip(*map_on_cores(draw, range(math.ceil(count / BATCH))), strict=True)
            log_weights = np.concatenate([log_weights, *logs])
            bins = np.arange(drawn // width, len(log_weights) // width) % BINS  # dealt in turn
            earlier = np.arange(min(drawn // width, BINS))
            sums = [pooled([*sums, *parts], np.append(earlier, bins))]

            weights = np.exp(log_weights - log_weights.max())
            effective = effective_size(weights)
            efficiency = 0.98 * effective / len(log_weights)
            if trusted and wanted <= effective < last_goal and not trusted(log_weights):
                wanted = min(2 * int(effective), last_goal)
            share = weights[drawn:].sum() / weights.sum()  # of the rows, that this round takes
            if taken := int(share * keep + rng.random()):
                rows = rng.permutation(keep)[:taken]
                _resample(transport, deltas, weights[drawn:], kept, rows, rng)
            advance(effective)

    estimate = estimate_from(
        transport, sums[0], effective, correct=True, proposals=len(log_weights)
    )
    return Weighted(estimate, log_weights - log_weights.max(), kept)
