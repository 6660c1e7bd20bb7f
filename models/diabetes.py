"""Disease progression after a year, from ten measurements of 442 patients.

The data are those of Efron, Hastie, Johnstone and Tibshirani (2004), as scikit-learn ships them.
"""

import pandas as pd
import pymc as pm
import xarray as xr
from sklearn.datasets import load_diabetes

import ewa_pymc as ewa


def data() -> tuple[pd.DataFrame, pd.Series]:
    """The measurements, centred and on one scale, and the progression."""
    return load_diabetes(return_X_y=True, as_frame=True)


def build(lam: float | None = None, temperature: float | None = None) -> pm.Model:
    """π_T with σ from the data. By default λ is by leave-one-out error, and T = 1/p."""
    return ewa.build_model(*data(), lam, temperature)


def sample(model: pm.Model, seed: int = 0) -> xr.DataTree:
    """Draw by NUTS."""
    return ewa.sample(model, seed=seed, progressbar=False)


if __name__ == "__main__":
    model = build()
    fit = ewa.summarize(model, sample(model))
    print(fit)
