"""Independent draws through the transport, weighted to the exact posterior."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ewa_pymc.inference.ep.propagation import Approximation
from ewa_pymc.inference.samplers.estimate import Estimate, estimate_from
from ewa_pymc.inference.samplers.streams import Streams
from ewa_pymc.inference.transport.build import transport_for_weights
from ewa_pymc.inference.transport.writer import Writer
from ewa_pymc.runtime.jit import kernel
from ewa_pymc.runtime.progress import progress_bar
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.runtime.types import Array

if TYPE_CHECKING:
    pass

_PATIENCE = 100  # give up after this many draws for each effective one asked for
_LEAST_ROUND = 4096
_ROUND_NUMBERS = 2**23  # a small problem's round may be as large as this


class Weighted(NamedTuple):
    """An importance sample: its moments, and draws resampled from it."""

    estimate: Estimate
    log_weights: Array
    draws: Array  # (draw, coordinate)


def effective_size(weights: Array) -> float:
    """(Σw)²/Σw²."""
    return float(weights.sum() ** 2 / (weights @ weights))


@kernel
def _resample(weights: Array, count: int, offset: float) -> Array:
    """A systematic resample, from a uniform `offset`."""
    chosen, spacing, k, reached = np.empty(count, np.int64), weights.sum() / count, 0, weights[0]
    for i in range(count):
        while reached <= (i + offset) * spacing and k < weights.size - 1:
            k += 1
            reached += weights[k]
        chosen[i] = k
    return chosen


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
    streams = Streams(transport, rng.integers(2**64, dtype=np.uint64), wanted)
    units = np.ones(len(approximation.a))
    size, writer = streams.size, Writer.of(transport, units)
    most_draws, last_goal = most_draws or _PATIENCE * wanted, 8 * wanted
    # A round's draws stay in memory until they are resampled.
    round_batches = math.ceil(
        max(1.05 * keep, _LEAST_ROUND, _ROUND_NUMBERS / len(transport.scan.x)) / size
    )
    kept, log_weights = np.empty((keep, len(units))), np.empty(0)
    effective, efficiency = 0.0, 0.98

    with progress_bar("Importance draws", wanted, progressbar) as advance:
        while effective < wanted and (drawn := len(log_weights)) < most_draws:
            needed = min((wanted - effective) / efficiency, most_draws - drawn)
            count = min(math.ceil(needed / size), round_batches)
            log_weights = np.append(log_weights, streams.draw(count, keep=keep > 0))
            weights = np.exp(log_weights - log_weights.max())
            effective = effective_size(weights)
            efficiency = 0.98 * effective / len(log_weights)
            if trusted and wanted <= effective < last_goal and not trusted(log_weights):
                wanted = min(2 * int(effective), last_goal)
            if keep:  # this round takes its share of the rows
                share = weights[drawn:].sum() / weights.sum()
                rows = rng.permutation(keep)[: int(share * keep + rng.random())]
                chosen = _resample(weights[drawn:], len(rows), rng.random())
                streams.write(writer, chosen, kept, rows)
            advance(effective)

    estimate = estimate_from(
        transport, streams.sums, effective, correct=True, proposals=len(log_weights)
    )
    return Weighted(estimate, log_weights - log_weights.max(), kept)
