"""The PyMC graph: `beta`, a potential that holds −V(β)/T and, by default, the transport."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.model.offset import project
from ewa_pymc.model.op import transported
from ewa_pymc.problem.target import Target


def _criterion(target: Target, beta: Any, response: Any, outside_rss: Any) -> Any:
    """V(β) = ‖y − Xβ‖²/(2σ²) + (λn/σ²) Σ f_j|β_j|, for β in the user's units."""
    problem = target.problem
    factors = problem.expand(
        problem.factors * problem.scales, problem.data.penalty_factors[~problem.informative]
    )
    residual = response - pt.as_tensor(problem.expand(problem.columns.T * problem.scales)) @ beta
    penalty = pt.sum(target.lam * problem.n * factors * pt.abs(beta))
    return ((pt.sum(residual**2) + outside_rss) / 2 + penalty) / target.sigma**2


def _transported_beta(model: pm.Model, target: Target, transport: Transport, start: Any) -> Any:
    problem = target.problem
    model.add_coord("coordinate", problem.informative_features)
    theta, log_jacobian = transported(transport, pm.Flat("z", dims="coordinate"), start)
    units = problem.expand(target.unit / problem.scales, target.prior_scales)
    if constants := len(target.prior_scales):
        position = np.argsort(np.argsort(~problem.informative, kind="stable"))
        theta = pt.concatenate([theta, pm.Flat("z_constant", shape=constants)])[position]
    pm.Potential("log_jacobian", log_jacobian + np.log(units).sum())
    return pm.Deterministic("beta", theta * units, dims="feature")


def add_posterior(
    model: pm.Model, target: Target, transport: Transport | None, shift: Any = None
) -> None:
    """Add π_T to `model`: in z if given a transport, or else literally.

    `shift`, a tensor over the user's rows, is subtracted from y.
    """
    problem = target.problem
    inside, outside_rss = np.zeros_like(problem.response), problem.outside_rss
    if shift is not None:
        inside, weighted = project(problem, shift)
        if problem.rotation is not None:
            outside = project(problem, problem.data.y)[1] - weighted
            outside_rss = pt.sum(
                (outside - pt.dot(problem.rotation, problem.response - inside)) ** 2
            )
    with model:
        model.add_coord("feature", problem.data.schema.features)
        if transport is None:
            beta = pm.Flat("beta", dims="feature")
        else:
            beta = _transported_beta(model, target, transport, -inside / target.unit)
        criterion = _criterion(target, beta, pt.as_tensor(problem.response - inside), outside_rss)
        pm.Potential("tempered_criterion", -criterion / target.temperature)
