"""The Laplace prior under a likelihood of your own: Student's t, with an unknown scale."""

import numpy as np
import pymc as pm
import xarray as xr
from numpy.typing import NDArray

import ewa_pymc as ewa

N, P, OUTLIERS = 80, 40, 6


def data() -> tuple[NDArray, NDArray, NDArray]:
    """Centred X, y with noise of sd 1 and a few gross errors, and the true β."""
    X, y, beta = ewa.simulate(N, P, 4, rho=0.5, seed=0)
    y[:OUTLIERS] += 30 * np.random.default_rng(0).standard_normal(OUTLIERS)
    return X - X.mean(axis=0), y, beta


def build() -> pm.Model:
    """Huber's loss is the family most like this likelihood, so it chooses λ."""
    X, y, _ = data()
    with pm.Model() as model:
        beta = ewa.laplace_prior("beta", X, y, family="huber")
        mean = pm.Normal("intercept", 0, 10) + X @ beta
        pm.StudentT("y", 2, mu=mean, sigma=pm.HalfNormal("scale", 3), observed=y)
    return model


def sample(model: pm.Model, seed: int = 0) -> xr.DataTree:
    """Compile the whole model, and draw by NUTS."""
    return ewa.sample(model, tune=400, seed=seed, progressbar=False)


if __name__ == "__main__":
    X, y, beta = data()
    idata = sample(build())
    verdict = ewa.diagnose(idata)
    estimates = {
        "Student's t": idata["posterior"]["beta"].mean(("chain", "draw")).to_numpy(),
        "Gaussian": ewa.fit(X, y, temperature=1, method="ep").coef,
    }
    errors = {name: np.linalg.norm(coef - beta) for name, coef in estimates.items()}
    print(verdict)
    for name, error in errors.items():
        print(f"{name}: the coefficients miss by {error:.2f}")
