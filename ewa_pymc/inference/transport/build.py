"""Choose the scan's order, and build the transport that each sampler wants."""

import numpy as np

from ewa_pymc.inference.ep.propagation import Approximation
from ewa_pymc.inference.transport.batch import push_batch, random_tails
from ewa_pymc.inference.transport.conditionals import Conditionals, conditionals
from ewa_pymc.inference.transport.layout import Transport, lay_out, led_by
from ewa_pymc.inference.transport.leading import Split, split
from ewa_pymc.inference.transport.scan import RESPONSE, SCORE, WALLED
from ewa_pymc.inference.transport.walls import Cliffs, find_cliffs
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.runtime.types import Array

# Importance weights pay for all that is left out; NUTS only for the worst of it.
_PRICE_FOR_WEIGHTS = 1.0
_PRICE_FOR_NUTS = 0.5
_BLOCK_FOR_NUTS = 0.025
_PILOT_DRAWS = 256
# Variances of the log weight at which to try no other order. When cold, the first seldom loses.
_GOOD_ENOUGH = 0.06
_GOOD_ENOUGH_COLD = 0.3


def _orders(approximation: Approximation) -> tuple[list[Array], float]:
    """Keys to sort by, and the roughness at which to stop trying them.

    When cold, the widest coordinates are nearly Gaussian, and do best last. When warm they are
    not, and do best first, where their exponential tails are drawn exactly.
    """
    site = approximation.site_precision
    firmness = site / approximation.a
    cold, warm = [-site], [firmness * site, site]
    if firmness.min() < 1e-3:
        return cold + warm, _GOOD_ENOUGH_COLD
    return warm + cold, _GOOD_ENOUGH


def _pilot(transport: Transport) -> tuple[float, Transport]:
    """The variance of some draws' log weights, and the transport with its walls' slopes measured.

    A vanished weight costs one draw, however small it is.
    """
    tails = random_tails(transport.scan, _PILOT_DRAWS, np.random.default_rng(0))
    _, log_weights, tape, _ = push_batch(transport.scan, tails)
    middle = np.sort(log_weights)[_PILOT_DRAWS // 2]
    roughness = float(np.maximum(log_weights - middle, -2).var())
    walled = np.flatnonzero(transport.scan.kinds == WALLED)
    gain, innovation = transport.gain.copy(), transport.innovation.copy()
    gain[walled] = tape[RESPONSE, walled].mean(axis=1)  # also δ's covariance with its score
    innovation[walled] = gain[walled] / np.mean(tape[SCORE, walled] ** 2, axis=1)
    return roughness, transport._replace(gain=gain, innovation=innovation)


def _best_order(
    approximation: Approximation, parts: Split
) -> tuple[Conditionals, Cliffs, Transport]:
    best, least = None, np.inf
    keys, good_enough = _orders(approximation)
    for key in keys:
        steps = conditionals(approximation, parts, key)
        cliffs = find_cliffs(steps, parts.leading)
        roughness, transport = _pilot(lay_out(steps, cliffs, 0.0))
        if best is None or roughness < least:
            best, least = (steps, cliffs, transport), roughness
        if least < good_enough:
            break
    assert best is not None
    return best


@serial_blas()
def transport_for_weights(approximation: Approximation) -> Transport:
    """The transport for batches of independent draws."""
    parts = split(approximation, _PRICE_FOR_WEIGHTS)
    return led_by(parts.leading, *_best_order(approximation, parts)[1:])


@serial_blas()
def transport_for_nuts(approximation: Approximation, *, offset: bool = False) -> Transport:
    """The transport for one draw and its gradient at a time.

    With an `offset` the first residual is not zero, so no coordinate may ignore it.
    """
    parts = split(approximation, np.inf if offset else _PRICE_FOR_NUTS)
    steps, cliffs, piloted = _best_order(approximation, parts)
    scan = lay_out(steps, cliffs, _BLOCK_FOR_NUTS).scan
    return led_by(parts.leading, cliffs, piloted._replace(scan=scan))
