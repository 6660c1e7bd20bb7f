"""Choose the scan's order, and build the transport that each sampler wants."""

from collections.abc import Iterator

import numpy as np

from ewa_pymc.approximation.ep import Approximation
from ewa_pymc.runtime.jit import Array
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.transport.batch import Batch
from ewa_pymc.transport.conditionals import Conditionals, conditionals
from ewa_pymc.transport.layout import Neglect, Transport, lay_out
from ewa_pymc.transport.walls import Cliffs, find_cliffs

# Importance weights pay for all that is left out; NUTS only for the worst of it.
_FOR_WEIGHTS = Neglect(leading=0.03, block=0.0)
_FOR_NUTS = Neglect(leading=0.2, block=0.01)
_PILOT_DRAWS = 256
_GOOD_ENOUGH = 0.06  # variance of the log weight


def _orders(approximation: Approximation) -> Iterator[Array]:
    """When cold, the widest coordinates are nearly Gaussian, and do best last. When warm they are
    not, and do best first, where their exponential tails are drawn exactly."""
    site = approximation.site_precision
    firmness = site / approximation.a
    cold, warm = [-site], [firmness * site, site]
    for key in cold + warm if firmness.min() < 1e-3 else warm + cold:
        yield np.argsort(key, kind="stable")


def batch_precision(approximation: Approximation) -> type:
    """Single precision, unless its rounding would reach 10⁻⁴ of the narrowest conditional sd."""
    largest = (abs(approximation.mean) + np.sqrt(approximation.variance)).max()
    return np.float32 if largest * np.sqrt(approximation.target.problem.n) < 3e3 else np.float64


def _roughness(transport: Transport) -> float:
    """The variance of a pilot's log weights. A vanished weight costs one draw, however small."""
    log_weights = Batch(transport, _PILOT_DRAWS).draw(np.random.default_rng(0))
    return float(np.var(np.maximum(log_weights - np.median(log_weights), -2)))


@serial_blas()
def _best_order(approximation: Approximation) -> tuple[Conditionals, Cliffs, Transport]:
    best, least = None, np.inf
    for order in _orders(approximation):
        steps = conditionals(approximation, order)
        cliffs = find_cliffs(steps)
        transport = lay_out(steps, cliffs, _FOR_WEIGHTS, batch_precision(approximation))
        roughness = _roughness(transport)
        if best is None or roughness < least:
            best, least = (steps, cliffs, transport), roughness
        if least < _GOOD_ENOUGH:
            break
    assert best is not None
    return best


def transport_for_weights(approximation: Approximation) -> Transport:
    """The transport for batches of independent draws."""
    return _best_order(approximation)[2]


def transport_for_nuts(approximation: Approximation, *, offset: bool = False) -> Transport:
    """The transport for one draw and its gradient at a time.

    With an `offset` the first residual is not zero, so no coordinate may ignore it.
    """
    steps, cliffs, _ = _best_order(approximation)
    return lay_out(
        steps, cliffs, _FOR_NUTS._replace(leading=-1) if offset else _FOR_NUTS, np.float64
    )
