"""The prior's half of the PyMC graph: the coefficients, their Laplace density and the transport."""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.model.op import transported
from ewa_pymc.runtime.types import Array


class Names(NamedTuple):
    """Of the variables and dimensions that one prior adds to a model."""

    beta: str
    prefix: str  # of the others

    def of(self, name: str) -> str:
        return self.prefix + name


class LaplacePrior(NamedTuple):
    """The density ∝ exp(−Σ rates·|β|). A rate of 0 is flat, and one of ∞ fixes β at zero."""

    features: tuple[str, ...]
    rates: Array

    def log_density(self, beta: Any) -> Any:
        return -pt.sum(np.where(np.isfinite(self.rates), self.rates, 0) * pt.abs(beta))

    @property
    def log_constant(self) -> float:
        """What makes the density of the penalised coefficients integrate to 1."""
        return float(np.log(self.rates[(self.rates > 0) & np.isfinite(self.rates)] / 2).sum())


def literal_coefficients(names: Names, prior: LaplacePrior) -> Any:
    """β as the free variable."""
    dimension, free = names.of("feature"), np.isfinite(prior.rates)
    pm.modelcontext(None).add_coord(dimension, prior.features)
    if free.all():
        return pm.Flat(names.beta, dims=dimension)
    beta = pt.zeros(len(free))[np.flatnonzero(free)].set(
        pm.Flat(names.of("z"), shape=int(free.sum()))
    )
    return pm.Deterministic(names.beta, beta, dims=dimension)


def transported_coefficients(
    names: Names,
    prior: LaplacePrior,
    transport: Transport,
    coordinates: list[str],
    units: Array,
    informative: Array,
    start: Array | Any,
) -> tuple[Any, Any]:
    """β as a function of a nearly standard normal z, and the coordinates of θ·`units` beyond it.

    θ begins with the `informative` coefficients. `start` is as in `transported`.
    """
    model, count = pm.modelcontext(None), np.count_nonzero(informative)
    model.add_coord(names.of("feature"), prior.features)
    model.add_coord(names.of("coordinate"), coordinates)
    z = pm.Flat(names.of("z"), dims=names.of("coordinate"))
    theta, log_jacobian = transported(transport, z, start)
    values, log_jacobian = theta * units, log_jacobian + np.log(units).sum()
    beta = values[:count]
    if not informative.all():
        beta = pt.zeros(len(informative))[np.flatnonzero(informative)].set(beta)
    if (constant := np.flatnonzero(~informative & np.isfinite(prior.rates))).size:
        scales = 1 / prior.rates[constant]
        beta = beta[constant].set(scales * pm.Flat(names.of("z_constant"), shape=len(constant)))
        log_jacobian += np.log(scales).sum()
    pm.Potential(names.of("log_jacobian"), log_jacobian)
    return pm.Deterministic(names.beta, beta, dims=names.of("feature")), values[count:]
