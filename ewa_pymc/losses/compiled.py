"""The losses inside compiled code, where NUTS evaluates them without the GIL."""

import numpy as np

from ewa_pymc.losses import binomial, cox, huber, poisson
from ewa_pymc.runtime.jit import kernel
from ewa_pymc.runtime.types import Array

# A quadratic loss needs none, since the transport's own least-squares term is then exact.
COMPILED = ("binomial", "poisson", "huber", "cox")
_BINOMIAL, _POISSON, _HUBER, _COX = range(len(COMPILED))


@kernel
def value_and_slope(kind: int, table: Array, weights: Array, eta: Array) -> tuple[float, Array]:
    """As `Loss.expansion`, for the family ``COMPILED[kind]`` and its `Loss.table`."""
    if kind == _COX:
        return cox.value_and_slope(table, weights, eta)
    y = table[0]
    if kind == _BINOMIAL:
        values, slopes = binomial.value(y, eta), binomial.slope(y, eta)
    elif kind == _POISSON:
        values, slopes = poisson.value(y, table[1], eta), poisson.rate(eta) - y
    else:
        values, slopes = huber.value(y, table[1, 0], eta), huber.slope(y, table[1, 0], eta)
    return np.dot(weights, values), weights * slopes
