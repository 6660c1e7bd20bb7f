"""An orthonormal design, where the aggregate has a closed form to check the sampler against."""

import numpy as np
import pymc as pm
import xarray as xr
from numpy.typing import NDArray
from scipy.special import log_ndtr

import ewa_pymc as ewa

N, P, LAM, SIGMA = 100, 50, 0.2, 1.0


def data() -> tuple[NDArray, NDArray, NDArray]:
    """X with XᵀX = nI, y, and a true β whose signals are about as large as λ."""
    return ewa.simulate(N, P, 10, seed=0, design="orthonormal", signal=LAM, sigma=SIGMA)


def build(temperature: float = 1 / P) -> pm.Model:
    """π_T with no intercept, as centring would spoil the orthogonality."""
    X, y, _ = data()
    return ewa.build_model(X, y, LAM, temperature, SIGMA, fit_intercept=False)


def sample(model: pm.Model, seed: int = 0) -> xr.DataTree:
    """Draw by NUTS."""
    return ewa.sample(model, seed=seed, progressbar=False)


def closed_form(least_squares: NDArray, lam: float, tau: float) -> NDArray:
    """The mean of exp(−((β − least_squares)²/2 + λ|β|)/τ): least_squares − λ·E[sign β]."""
    positive, negative = (
        log_ndtr((side * least_squares - lam) / np.sqrt(tau)) - side * least_squares * lam / tau
        for side in (1, -1)
    )
    return least_squares - lam * np.tanh((positive - negative) / 2)


if __name__ == "__main__":
    X, y, _ = data()
    model = build()
    fit = ewa.summarize(model, sample(model))
    exact = closed_form(X.T @ y / N, LAM, SIGMA**2 * fit.temperature / N)
    print(fit)
    print(f"Largest gap to the closed form: {np.max(abs(fit.coef - exact) / fit.sd):.1g} sd")
