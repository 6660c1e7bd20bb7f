"""Whether draws that the user hands back belong to a model."""

from typing import Any

import numpy as np

from ewa_pymc.api.draws import user_units
from ewa_pymc.inference.diagnostics.verdict import LEAST_ESS
from ewa_pymc.inference.ep.propagation import Approximation
from ewa_pymc.inference.samplers.importance import importance_sample
from ewa_pymc.inference.transport.density import push
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.problem.target import Target
from ewa_pymc.runtime.types import Array

_STANDARD_ERRORS = 6


def _could_be_from(approximation: Approximation, theta: Array) -> bool:
    """Whether there are draws enough to tell, and their moments match those of fresh ones."""
    if len(theta) < 2 * LEAST_ESS:
        return False
    fresh = importance_sample(approximation, 4 * len(theta), 0, np.random.default_rng(0)).estimate
    # Half the draws count; and an exponential law's sd has √2 times the error of its mean.
    slack = _STANDARD_ERRORS * np.sqrt(2 / len(theta)) * fresh.sd
    gaps = abs(theta.mean(axis=0) - fresh.mean), abs(theta.std(axis=0) - fresh.sd) / np.sqrt(2)
    return bool(np.all(np.array(gaps) < slack))


def came_through(
    target: Target, transport: Transport, approximation: Approximation, posterior: Any
) -> bool:
    """Whether `posterior` has a z that `transport` maps to its beta.

    Another machine or version may build another transport for the same posterior. Its z is then of
    no use, but its beta is. Draws that fit neither the map nor the posterior are refused.
    """
    if "z" not in posterior:
        return False
    beta = posterior["beta"].transpose("chain", "draw", ...).to_numpy()
    beta = beta.reshape(-1, beta.shape[-1])
    informative, units = target.problem.informative, user_units(target)
    z = np.array(posterior["z"].isel(chain=0, draw=0))
    mapped = push(z, np.zeros(transport.scan.leading.shape[1]), *transport.arrays)[0]
    if ((beta[0, informative] / units - mapped) ** 2 <= 1e-4 * approximation.variance).all():
        return True
    if not _could_be_from(approximation, beta[:, informative] / units):
        raise ValueError("idata was drawn from another model, or at other settings.")
    return False
