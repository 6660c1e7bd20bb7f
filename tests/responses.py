"""Simulated data of each family, for the tests of the interfaces."""

import numpy as np

FAMILIES = ["gaussian", "binomial", "poisson", "cox", "huber"]


def simulated(family, n, p):
    """X, a response of this family that two columns explain, and the offset that it has."""
    rng = np.random.default_rng(0)
    X, offset = rng.normal(size=(n, p)), rng.normal(size=n) / 3
    eta = offset + X[:, 0] - X[:, 1]
    y = {
        "gaussian": eta + rng.normal(size=n),
        "huber": eta + rng.standard_t(2, n) / 2,
        "binomial": 2 * eta > rng.logistic(size=n),
        "poisson": rng.poisson(np.exp(1 + eta / 2)),
        "cox": np.column_stack([rng.exponential(np.exp(-eta)), rng.random(n) < 0.8]),
    }
    return X, y[family], offset
