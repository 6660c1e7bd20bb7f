"""Sparse recovery: a few true signals among many more columns than rows."""

import numpy as np
import pymc as pm
import xarray as xr
from numpy.typing import NDArray

import ewa_pymc as ewa

N, P, SIGNALS, RHO, SIGMA = 60, 300, 4, 0.5, 1.0


def data(seed: int = 0, rows: int = N) -> tuple[NDArray, NDArray, NDArray]:
    """X with correlated neighbours, y and the true β."""
    return ewa.simulate(rows, P, SIGNALS, RHO, seed, sigma=SIGMA)


def build(temperature: float = 1 / P) -> pm.Model:
    """π_T with the true σ, and λ by leave-one-out error."""
    X, y, _ = data()
    return ewa.build_model(X, y, None, temperature, SIGMA)


def sample(model: pm.Model, seed: int = 0) -> xr.DataTree:
    """Draw by NUTS."""
    return ewa.sample(model, seed=seed, progressbar=False)


if __name__ == "__main__":
    model, beta = build(), data()[2]
    fit = ewa.summarize(model, sample(model))
    print(fit)
    print("The true signals:", *(f"x{j} = {beta[j]:.3g}" for j in np.flatnonzero(beta)), sep="\n")
