"""π_T as a PyMC model: the Laplace prior and the loss, each a potential scaled by 1/T."""

from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph import Constant
from pytensor.graph.traversal import graph_inputs

from ewa_pymc.data.dataset import Data
from ewa_pymc.inference.posterior import Posterior
from ewa_pymc.inference.solution import Solution
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.model.loss import add_loss
from ewa_pymc.model.origin import with_origin
from ewa_pymc.model.prior import LaplacePrior, Names, literal_coefficients, transported_coefficients
from ewa_pymc.runtime.types import Array

_NAMES = Names("beta", "")


def prior_of(data: Data, posterior: Posterior) -> LaplacePrior:
    """The prior of the coefficients in the user's units."""
    design = posterior.regression.design
    factors = design.expand(
        design.factors * design.scales, data.penalty_factors[~design.informative]
    )
    return LaplacePrior(data.schema.features, factors * (posterior.lam / posterior.tau))


def _first_residual(solution: Solution, shift: Any) -> Any:
    """How far `shift` moves the working response from the one that the transport was built for."""
    working, regression = solution.working, solution.posterior.regression
    assert working is not None
    if shift is None:
        return np.zeros_like(working.response)
    precision = working.sites.precision
    if regression.design.centred and not regression.samples_intercept:
        shift = shift - shift @ (precision / precision.sum())
    moved = -shift * np.sqrt(precision) / solution.posterior.unit
    return moved if working.rotation is None else moved @ working.rotation


def add_posterior(
    data: Data,
    solution: Solution,
    transport: Transport | None,
    coordinates: list[str],
    shift: Any,
    origin: object,
) -> None:
    """Add π_T to the model on the context stack: in z if given a transport, or else literally."""
    posterior, regression = solution.posterior, solution.posterior.regression
    prior, level = prior_of(data, posterior), None
    if transport is None:
        beta = literal_coefficients(_NAMES, prior)
    else:
        units = posterior.unit / np.append(
            regression.design.scales, [1] * regression.samples_intercept
        )
        beta, rest = transported_coefficients(
            _NAMES,
            prior,
            transport,
            coordinates,
            units,
            regression.design.informative,
            _first_residual(solution, shift),
        )
        level = rest[0] if regression.samples_intercept else None
    pm.Potential("tempered_prior", prior.log_density(beta))
    loss = add_loss(posterior, beta, level, shift)
    pm.Potential("tempered_loss", with_origin(-loss / posterior.unit**2, origin))


def _is_copy(observed: Array, y: Array) -> bool:
    """Whether they are the same values, but for their order, or for a shift and a scale."""
    if observed.size != y.size:
        return False
    if np.allclose(np.sort(observed), np.sort(y), rtol=1e-6, atol=0):
        return True
    return (
        y.size > 2
        and np.ptp(observed) * np.ptp(y) > 0
        and abs(np.corrcoef(observed, y)[0, 1]) > 1 - 1e-10
    )


def refuse_repeated_response(model: pm.Model, y: Array, kept: Array) -> None:
    """The potential holds y's loss already, so an observed variable would count it twice."""
    y = y.reshape(len(y), -1)[:, 0]
    for variable in model.root.observed_RVs:
        value = model.root.rvs_to_values[variable]
        if not all(
            isinstance(each, Constant) or hasattr(each, "get_value")
            for each in graph_inputs([value])
        ):
            continue
        observed = np.ravel(value.eval(mode="FAST_COMPILE")).astype(float)
        if _is_copy(observed[kept] if observed.size == kept.size else observed, y):
            raise ValueError(
                f"The observed variable {variable.name!r} repeats y, which build_model's potential "
                "holds already, so the data would count twice. Remove it, or use "
                "ewa_pymc.laplace_prior, which adds the prior alone."
            )
