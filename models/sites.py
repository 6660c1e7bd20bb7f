"""A PyMC model of your own around the aggregate: each site shifts its rows' responses."""

import numpy as np
import pymc as pm
import xarray as xr
from numpy.typing import NDArray

import ewa_pymc as ewa

N, P, LAM, SIGMA = 60, 120, 0.25, 1.0
EFFECTS = {"north": 5.0, "south": -3.0, "west": 1.0}  # against a fourth site, the reference


def data() -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """X, y, the true β, and each row's site: those of `EFFECTS` in order, then the reference."""
    X, y, beta = ewa.simulate(N, P, 3, seed=0, sigma=SIGMA)
    site = np.arange(N) % (len(EFFECTS) + 1)
    return X, y + np.array([*EFFECTS.values(), 0])[site], beta, site


def build(temperature: float | None = None) -> pm.Model:
    """π_T with the site effects as its offset. They are sampled with β, so T is 1 by default."""
    X, y, _, site = data()
    with pm.Model(coords={"site": list(EFFECTS)}) as model:
        effect = pm.Normal("effect", 0, 10, dims="site")
        # The reference site has no effect of its own: the intercept holds its level.
        offset = pm.math.concatenate([effect, [0]])[site]
        ewa.build_model(X, y, LAM, temperature, SIGMA, offset=offset)
    return model


def sample(model: pm.Model, seed: int = 0) -> xr.DataTree:
    """Compile the whole model, and draw by NUTS."""
    return ewa.sample(model, tune=400, seed=seed, progressbar=False)


if __name__ == "__main__":
    model = build()
    idata = sample(model)
    fit = ewa.summarize(model, idata)
    print(fit)
    found = idata["posterior"]["effect"].mean(("chain", "draw")).to_series()
    print(found.to_frame().assign(truth=EFFECTS))
