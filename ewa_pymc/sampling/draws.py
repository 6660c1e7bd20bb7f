"""What both samplers share: their size, their seed, and draws in the user's units."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ewa_pymc.inputs import checks
from ewa_pymc.problem.target import Target
from ewa_pymc.runtime.jit import Array

if TYPE_CHECKING:
    import xarray as xr

DRAWS = 1000
CHAINS = 4


class Run(NamedTuple):
    """How much to sample."""

    draws: int
    chains: int
    rng: np.random.Generator
    progressbar: bool


def plan_run(draws: Any, chains: Any, seed: Any, progressbar: bool) -> Run:
    """Check the user's sampler settings, and fill in the defaults."""
    try:
        rng = np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"seed must be a non-negative integer or a NumPy generator, not {seed!r}."
        ) from error
    return Run(
        draws=checks.count("draws", DRAWS if draws is None else draws, 4),
        chains=checks.count("chains", CHAINS if chains is None else chains, 1),
        rng=rng,
        progressbar=bool(progressbar),
    )


def user_units(target: Target) -> Array:
    """What multiplies each informative coefficient of the target to give the user's."""
    return target.unit / target.problem.scales


def beta_draws(target: Target, informative: Array, run: Run) -> "xr.DataArray":
    """Label draws by chain, draw and feature, with prior draws for the constant columns."""
    import xarray as xr

    problem, scales = target.problem, target.prior_scales
    beta = problem.expand(informative, run.rng.laplace(0, scales, (len(informative), len(scales))))
    coords = {
        "chain": np.arange(run.chains),
        "draw": np.arange(run.draws),
        "feature": list(problem.data.schema.features),
    }
    return xr.DataArray(beta.reshape(run.chains, run.draws, -1), coords, tuple(coords), "beta")
