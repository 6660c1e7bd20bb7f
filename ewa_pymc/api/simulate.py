"""Regression problems whose true coefficients are known."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.inference.samplers.draws import plan_run
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.runtime.types import Array

DESIGNS = ("ar1", "block", "orthonormal")
_BLOCK_SIZE = 10


class Simulation(NamedTuple):
    """y = X·beta + noise."""

    X: Array
    y: Array
    beta: Array


def _autoregressive(X: Array, rho: float) -> Array:
    for j in range(1, X.shape[1]):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    return X


def _in_blocks(X: Array, rho: float, size: int, rng: np.random.Generator) -> Array:
    if rho < 0:
        raise ValueError(f"rho must not be negative for design='block', not {rho:g}.")
    block = np.arange(X.shape[1]) // size
    common = rng.standard_normal((len(X), block[-1] + 1))
    return math.sqrt(rho) * common[:, block] + math.sqrt(1 - rho) * X


def _orthonormal(X: Array) -> Array:
    n, p = X.shape
    if p > n:
        raise ValueError(f"design='orthonormal' needs p ≤ n, but p is {p} and n is {n}.")
    return np.linalg.qr(X)[0] * math.sqrt(n)


def _part_of(design: Any, n: int, p: int, rng: np.random.Generator) -> Array:
    """`n` rows and `p` varying columns of a real design, in their own order, standardised."""
    X = checks.finite_array("design", design)
    if X.ndim != 2 or len(X) < n:
        raise ValueError(f"design must be a matrix of at least {n} rows, not of shape {X.shape}.")
    X = X[np.sort(rng.choice(len(X), n, replace=False))]
    varying = np.flatnonzero(np.ptp(X, axis=0))
    if len(varying) < p:
        raise ValueError(f"p is {p}, but only {len(varying)} columns of design vary in {n} rows.")
    X = X[:, np.sort(rng.choice(varying, p, replace=False))]
    return (X - X.mean(axis=0)) / X.std(axis=0)


@serial_blas()
def simulate(
    n: int,
    p: int,
    sparsity: int,
    rho: float = 0.0,
    seed: Any = None,
    *,
    design: Any = "ar1",
    block_size: int | None = None,
    signal: float = 1.0,
    sigma: float = 1.0,
) -> Simulation:
    """Draw a regression problem y = Xβ* + noise, whose columns have variance 1.

    Parameters
    ----------
    n, p : int
        The numbers of rows and columns.
    sparsity : int
        How many coefficients are not zero. Their places and signs are random.
    rho : float
        The correlation of neighbouring columns, or of those in a block. 0 makes them independent.
    seed : int or numpy.random.Generator, optional
    design : {"ar1", "block", "orthonormal"} or array-like
        "orthonormal" has XᵀX = nI. Of a real matrix, n rows and p columns are taken at random.
    block_size : int, optional
        The columns in each block, 10 by default.
    signal : float
        The sizes of the coefficients are uniform between this and twice this.
    sigma : float
        The standard deviation of the Gaussian noise.

    Returns
    -------
    X : ndarray of shape (n, p)
    y : ndarray of shape (n,)
    beta : ndarray of shape (p,)

    Examples
    --------
    >>> import ewa_pymc as ewa
    >>> X, y, beta = ewa.simulate(100, 1000, 5, rho=0.8, seed=0, design="block")
    >>> int((beta != 0).sum())
    5
    """
    n, p = checks.count("n", n, 1), checks.count("p", p, 1)
    if checks.count("sparsity", sparsity, 0) > p:
        raise ValueError(f"sparsity must be at most p = {p}, not {sparsity}.")
    if not isinstance(rho, Real) or not -1 <= rho <= 1:
        raise ValueError(f"rho must lie between -1 and 1, not {rho!r}.")
    signal, sigma = checks.positive("signal", signal), checks.positive("sigma", sigma, or_zero=True)
    kind = checks.one_of("design", design, DESIGNS) if isinstance(design, str) else "real"
    if rho and kind not in ("ar1", "block"):
        raise ValueError(f"rho has no effect on {kind} designs.")
    if block_size is not None and kind != "block":
        raise ValueError("block_size has no effect unless design='block'.")

    rng = plan_run(None, None, seed, False).rng
    X = _part_of(design, n, p, rng) if kind == "real" else rng.standard_normal((n, p))
    if kind == "ar1":
        X = _autoregressive(X, rho)
    elif kind == "block":
        size = _BLOCK_SIZE if block_size is None else checks.count("block_size", block_size, 1)
        X = _in_blocks(X, rho, size, rng)
    elif kind == "orthonormal":
        X = _orthonormal(X)
    values = signal * rng.choice([-1, 1], sparsity) * rng.uniform(1, 2, sparsity)
    beta = np.zeros(p)
    beta[rng.choice(p, sparsity, replace=False)] = values
    return Simulation(X, X @ beta + sigma * rng.standard_normal(n), beta)
