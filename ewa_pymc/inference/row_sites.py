"""Expectation propagation's update of the rows' sites, for a loss that is not quadratic.

Under the working problem, row i's η has the variance σ²T·h_i/ω_i, where h is its leverage and ω its
site's precision. Putting the row's true loss in the place of its site gives the tilted
distribution, and the new site is the one that reproduces that mean and variance (Minka 2001).
When cold this is the Taylor expansion at the mean. When warm, that can be off by several sds.
"""

import numpy as np

from ewa_pymc.inference.ep.gaussian import Gaussian
from ewa_pymc.inference.posterior import Posterior
from ewa_pymc.losses.least_squares import LEAST_CURVATURE, RowSites, WorkingProblem
from ewa_pymc.losses.loss import RowLoss
from ewa_pymc.runtime.types import Array

# The trapezoid rule in u, at sinh(u) sds from the mean: fine near it, and out to 27 sds, since a
# log-concave tail may be merely exponential. At EP's fixed point those are the tilted moments.
_U = np.linspace(-4, 4, 61)[:, None]
_NODES, _LOG_WEIGHTS = np.sinh(_U), np.log(np.cosh(_U))
_LEAST_VARIANCE = 0.01  # of the present one: the nodes resolve no less
_NARROW = 1e-6  # of the loss: if it changes by less over an sd, quadrature would be all rounding


def row_leverages(working: WorkingProblem, gaussian: Gaussian) -> Array:
    """The hat matrix's diagonal, over the original rows."""
    if working.rotation is None:
        return gaussian.leverages()
    maker = gaussian.residual_maker()
    return np.vecdot(working.rotation @ (np.eye(len(maker)) - maker), working.rotation)


def updated_sites(posterior: Posterior, sites: RowSites, eta: Array, leverage: Array) -> RowSites:
    """The sites that match each row's tilted moments. `eta` is the mean, with its offset.

    A loss that is no sum over rows gets its Taylor expansion.
    """
    regression, loss = posterior.regression, posterior.regression.loss
    taylor = regression.taylor_sites(eta)
    if not isinstance(loss, RowLoss):
        return taylor
    fitted, heat = eta - regression.offset, posterior.unit**2
    leverage = np.clip(leverage, 1e-12, 1 - 1e-12)  # a row may alone hold a coefficient
    sd = np.sqrt(heat * leverage / sites.precision)
    cavity, pull = sites.precision * (1 / leverage - 1), sites.precision * (sites.centre - fitted)

    steps = sd * _NODES
    values = regression.weights * loss.values(eta + steps)
    log_mass = _LOG_WEIGHTS - (values + steps * (pull + cavity * steps / 2)) / heat
    mass = np.exp(log_mass - log_mass.max(axis=0))
    mass /= mass.sum(axis=0)
    mean = np.sum(mass * steps, axis=0)
    variance = np.maximum(np.sum(mass * (steps - mean) ** 2, axis=0), _LEAST_VARIANCE * sd**2)
    precision = np.maximum(heat / variance - cavity, LEAST_CURVATURE * regression.weights)
    centre = fitted + ((cavity + precision) * mean + pull) / precision
    narrow = (heat * leverage < _NARROW**2 * (1 + values[len(_U) // 2])) | (leverage < _NARROW)
    return RowSites(*np.where(narrow, taylor, (precision, centre)))
