"""What both samplers share: how many draws to make, and their seed."""

from typing import Any, NamedTuple

import numpy as np

from ewa_pymc.data import checks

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
