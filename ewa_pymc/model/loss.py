"""The loss's half of the PyMC graph: Σ w·ℓ(y, η), for β in the user's units."""

import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ewa_pymc.inference.posterior import Posterior
from ewa_pymc.losses.regression import Regression


def _standardised(regression: Regression, beta: Any) -> Any:
    design = regression.design
    informative = beta if design.informative.all() else beta[np.flatnonzero(design.informative)]
    return informative * design.scales


def _compressed_loss(regression: Regression, coef: Any) -> Any:
    """A quadratic loss on at most p rows, and the constant that the others add."""
    working, null = regression.exact_working, regression.offset + regression.first_intercept
    outside = regression.loss.expansion(null, regression.weights).value
    outside -= working.response @ working.response / 2
    return pt.sum((working.response - coef @ pt.as_tensor(working.columns)) ** 2) / 2 + outside


def add_loss(posterior: Posterior, beta: Any, level: Any, shift: Any) -> Any:
    """The loss, after adding any `intercept` to the model.

    `level` is the intercept of the centred columns, if the transport draws it. `shift` is what a
    symbolic offset adds to the regression's own, or None.
    """
    regression, means = posterior.regression, posterior.regression.design.means
    coef = _standardised(regression, beta)
    if regression.loss.is_quadratic and shift is None:
        return _compressed_loss(regression, coef)
    offset = regression.offset + (0 if shift is None else shift)
    eta = offset + coef @ pt.as_tensor(regression.design.columns)
    if not regression.has_intercept:
        return regression.loss.symbolic(eta, regression.weights)
    if not regression.samples_intercept:
        # Given the rest, the intercept is normal about the mean residual. The loss holds that term.
        level = (regression.loss.y - offset) @ (regression.weights / regression.n)
        level += math.sqrt(posterior.tau) * pm.Flat("z_intercept")
    if level is None:
        level = pm.Flat("intercept") + beta @ means
    else:
        pm.Deterministic("intercept", level - beta @ means)
    return regression.loss.symbolic(eta + level, regression.weights)
