"""Draws in the user's units, labelled for ArviZ."""

import math
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from ewa_pymc.data.dataset import Data
from ewa_pymc.inference.diagnostics.judge import LEFT_OUT
from ewa_pymc.inference.posterior import Posterior
from ewa_pymc.losses.loss import RowLoss
from ewa_pymc.results.moments import prior_scales, user_units
from ewa_pymc.runtime.threads import blas_threads_for
from ewa_pymc.runtime.types import Array

if TYPE_CHECKING:
    import xarray as xr

_MOST_POINTWISE = 10**8  # draws × rows: each of the two groups then takes 0.8 GB


def coordinate_names(data: Data, posterior: Posterior) -> list[str]:
    """Of θ."""
    regression = posterior.regression
    names = list(compress(data.schema.features, regression.design.informative))
    return names + ["(intercept)"] * regression.samples_intercept


def user_draws(data: Data, posterior: Posterior, theta: Array, rng: np.random.Generator) -> Array:
    """β by (draw, feature), with prior draws for the constant columns. It overwrites θ."""
    units, scales = user_units(posterior), prior_scales(data, posterior)
    beta = theta[:, : len(units)]
    beta *= units
    return posterior.regression.design.expand(
        beta, rng.laplace(0, scales, (len(beta), len(scales)))
    )


def gaussian_intercepts(posterior: Posterior, beta: Array, rng: np.random.Generator) -> Array:
    """Draws of an intercept that was integrated out. Given β it is normal, with variance τ."""
    level = posterior.rule_of(np.zeros(posterior.regression.p)).intercept
    return rng.normal(level - beta @ posterior.regression.design.means, math.sqrt(posterior.tau))


def mark_left_out(data: Data, beta: "xr.DataArray") -> None:
    """Tell the verdict which coefficients stay at zero by design, and not as a stuck chain does."""
    if (positions := np.flatnonzero(np.isinf(data.penalty_factors))).size:
        beta.attrs[LEFT_OUT] = positions


def posterior_group(
    data: Data, posterior: Posterior, theta: Array, chains: int, rng: np.random.Generator
) -> "xr.Dataset":
    """`beta`, and any `intercept`, from draws of θ, which are overwritten."""
    import xarray as xr

    regression, shape = posterior.regression, (chains, len(theta) // chains)
    beta = user_draws(data, posterior, theta, rng)
    variables = {"beta": (("chain", "draw", "feature"), beta.reshape(*shape, -1))}
    if regression.has_intercept:
        intercept = (
            theta[:, -1] * posterior.unit - beta @ regression.design.means
            if regression.samples_intercept
            else gaussian_intercepts(posterior, beta, rng)
        )
        variables["intercept"] = ("chain", "draw"), intercept.reshape(shape)  # type: ignore[assignment]
    coords = {
        "chain": range(shape[0]),
        "draw": range(shape[1]),
        "feature": list(data.schema.features),
    }
    group = xr.Dataset(variables, coords)
    mark_left_out(data, group["beta"])
    return group


def add_pointwise(
    data: Data, posterior: Posterior, idata: "xr.DataTree", rng: np.random.Generator
) -> None:
    """Add the groups for ``arviz.loo`` and predictive checks, where they would give right answers.

    That needs a posterior that is the prior times a true likelihood: untempered, that is.
    """
    import xarray as xr

    regression, loss = posterior.regression, posterior.regression.loss
    settings, draws = (posterior.sigma, regression.weights), idata["posterior"]
    if not (
        posterior.temperature == 1 and isinstance(loss, RowLoss) and loss.is_likelihood(*settings)
    ):
        return
    if draws.sizes["chain"] * draws.sizes["draw"] * regression.n > _MOST_POINTWISE:
        return
    design, beta = regression.design, draws["beta"].to_numpy()
    with blas_threads_for(beta.size * regression.n):
        eta = (beta[..., design.informative] * design.scales) @ design.columns
    level = draws["intercept"].to_numpy() if regression.has_intercept else 0
    eta += (level + beta @ design.means)[..., None] + regression.offset
    coords = {"chain": draws["chain"], "draw": draws["draw"], "row": np.flatnonzero(data.kept)}
    for group, values in (
        ("log_likelihood", loss.log_likelihood(eta, *settings)),
        ("posterior_predictive", loss.replicate(eta, *settings, rng)),
    ):
        idata[group] = xr.Dataset({"y": (tuple(coords), values)}, coords)
    idata["observed_data"] = xr.Dataset(
        {"y": ("row", loss.y.astype(values.dtype))}, {"row": coords["row"]}
    )
