"""Regression problems whose true coefficients are known."""

from typing import Any, NamedTuple

import numpy as np

from ewa_pymc.runtime.jit import Array


class Simulation(NamedTuple):
    """y = X·beta + noise."""

    X: Array
    y: Array
    beta: Array


def simulate(n: int, p: int, sparsity: int, rho: float = 0.0, seed: Any = None) -> Simulation:
    """AR(1) columns, `sparsity` coefficients of size 1 to 2, and unit noise."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    values = rng.choice([-1, 1], sparsity) * rng.uniform(1, 2, sparsity)
    beta = np.zeros(p)
    beta[rng.choice(p, sparsity, replace=False)] = values
    return Simulation(X, X @ beta + rng.standard_normal(n), beta)
