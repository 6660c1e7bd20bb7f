"""Draws in the user's units, labelled for ArviZ."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ewa_pymc.data.limits import require_memory
from ewa_pymc.inference.ep.propagation import Approximation
from ewa_pymc.inference.samplers.draws import Run
from ewa_pymc.inference.samplers.estimate import Estimate
from ewa_pymc.inference.samplers.importance import importance_sample
from ewa_pymc.inference.samplers.nuts import sample_transported, transported_draws
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.problem.target import Target
from ewa_pymc.runtime.types import Array

if TYPE_CHECKING:
    import xarray as xr


def user_units(target: Target) -> Array:
    """What multiplies each informative coefficient of the target to give the user's."""
    return target.unit / target.problem.scales


def beta_draws(target: Target, theta: Array, run: Run) -> "xr.DataArray":
    """Label draws by chain, draw and feature, with prior draws for the constant columns."""
    import xarray as xr

    problem, scales = target.problem, target.prior_scales
    theta *= user_units(target)
    beta = problem.expand(theta, run.rng.laplace(0, scales, (len(theta), len(scales))))
    coords = {
        "chain": np.arange(run.chains),
        "draw": np.arange(run.draws),
        "feature": list(problem.data.schema.features),
    }
    return xr.DataArray(beta.reshape(run.chains, run.draws, -1), coords, tuple(coords), "beta")


def sample_by_nuts(
    target: Target,
    ep: Approximation,
    transport: Transport,
    run: Run,
    tune: int | None,
    options: dict[str, Any],
) -> "xr.DataTree":
    """NUTS on z, with `beta` beside it."""
    require_memory(*target.problem.data.X.shape, run.draws * run.chains)
    idata = sample_transported(transport, target.problem.informative_features, run, tune, options)
    theta = transported_draws(ep, transport, idata["posterior"]["z"].to_numpy())
    idata["posterior"] = idata["posterior"].to_dataset().assign(beta=beta_draws(target, theta, run))
    return idata


def sample_by_importance(
    target: Target, ep: Approximation, run: Run, trusted: Callable[[Array], bool] | None = None
) -> tuple[Estimate, "xr.DataTree"]:
    """Draw to an effective size of draws × chains, and lay that many out for ArviZ."""
    import xarray as xr

    size = run.draws * run.chains
    require_memory(*target.problem.data.X.shape, size)
    sample = importance_sample(
        ep, size, size, run.rng, progressbar=run.progressbar, trusted=trusted
    )
    groups = {
        "posterior": beta_draws(target, sample.draws, run).to_dataset(),
        "importance": xr.Dataset({"log_weight": ("proposal", sample.log_weights)}),
    }
    return sample.estimate, xr.DataTree.from_dict(groups)
