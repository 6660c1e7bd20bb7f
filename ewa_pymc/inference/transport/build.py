"""Build the transport for each sampler, in the order of coordinates that does best in a pilot.

An order is judged by the variance of the log importance weights, which is 0 for a perfect map.
"""

import numpy as np

from ewa_pymc.inference.ep.propagation import Approximation
from ewa_pymc.inference.transport.batch import push_batch, random_tails
from ewa_pymc.inference.transport.bounds import SignConstraints, find_constraints
from ewa_pymc.inference.transport.conditionals import Conditionals, conditionals
from ewa_pymc.inference.transport.inactive import Split, split
from ewa_pymc.inference.transport.layout import Transport, lay_out, with_inactive
from ewa_pymc.inference.transport.triangular import RESPONSE, SCORE, TRUNCATED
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
    """Keys to sort by, and the variance at which to stop trying them.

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
    """The variance of some draws' log weights, and the transport with its bounds' slopes measured.

    A vanished weight costs one draw, however small it is.
    """
    tails = random_tails(np.random.default_rng(0), np.empty((len(transport.scale), _PILOT_DRAWS)))
    _, log_weights, saved, _ = push_batch(transport, tails)
    middle = np.sort(log_weights)[_PILOT_DRAWS // 2]
    weight_variance = float(np.maximum(log_weights - middle, -2).var())
    truncated = np.flatnonzero(transport.mapping.kinds == TRUNCATED)
    gain, innovation = transport.gain.copy(), transport.innovation.copy()
    gain[truncated] = saved[RESPONSE, truncated].mean(axis=1)  # also δ's covariance with its score
    innovation[truncated] = gain[truncated] / np.mean(saved[SCORE, truncated] ** 2, axis=1)
    return weight_variance, transport._replace(gain=gain, innovation=innovation)


def _best_order(
    approximation: Approximation, parts: Split
) -> tuple[Conditionals, SignConstraints, Transport]:
    best, least = None, np.inf
    keys, good_enough = _orders(approximation)
    for key in keys:
        steps = conditionals(approximation, parts, key)
        constraints = find_constraints(steps, parts.inactive)
        weight_variance, transport = _pilot(lay_out(steps, constraints, 0.0))
        if best is None or weight_variance < least:
            best, least = (steps, constraints, transport), weight_variance
        if least < good_enough:
            break
    assert best is not None
    return best


@serial_blas()
def transport_for_weights(approximation: Approximation) -> Transport:
    """The transport for batches of independent draws."""
    parts = split(approximation, _PRICE_FOR_WEIGHTS)
    _, constraints, piloted = _best_order(approximation, parts)
    return with_inactive(parts.inactive, constraints, piloted._replace(true_loss=parts.true_loss))


@serial_blas()
def transport_for_nuts(approximation: Approximation, *, offset: bool = False) -> Transport:
    """The transport for one draw and its gradient at a time.

    With an `offset` the first residual is not zero, so no coordinate may ignore it.
    """
    parts = split(approximation, np.inf if offset else _PRICE_FOR_NUTS)
    steps, constraints, piloted = _best_order(approximation, parts)
    mapping = lay_out(steps, constraints, _BLOCK_FOR_NUTS).mapping
    transport = piloted._replace(mapping=mapping, true_loss=parts.true_loss)
    return with_inactive(parts.inactive, constraints, transport)
