"""Glucose in 21 prepared mixtures, from infrared spectra at 1047 nearly collinear wavenumbers.

The data are those of Cabaneros Lopez and others, "Transforming data into information: a parallel
hybrid model for real-time state estimation in lignocellulose ethanol fermentations". They come
inside the chemotools package, so nothing is downloaded.
"""

import pandas as pd
import pymc as pm
import xarray as xr
from chemotools.datasets import load_fermentation_train

import ewa_pymc as ewa


def data() -> tuple[pd.DataFrame, pd.Series]:
    """The raw spectra, by wavenumber, and the glucose concentrations."""
    spectra, reference = load_fermentation_train()
    return spectra.rename(columns="{:.0f}".format), reference["glucose"]


def build(temperature: float | None = None) -> pm.Model:
    """π_T with λ and σ from the data, and by default T = 1/p."""
    return ewa.build_model(*data(), temperature=temperature)


def sample(
    model: pm.Model, seed: int = 0, draws: int | None = None, tune: int | None = None
) -> xr.DataTree:
    """Draw by NUTS."""
    return ewa.sample(model, draws, tune=tune, seed=seed, progressbar=False)


if __name__ == "__main__":
    model = build()
    fit = ewa.summarize(model, sample(model))
    print(fit)
