"""The PyMC graph: `beta`, a potential that holds −V(β)/T and, by default, the transport."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from ewa_pymc.model.op import transported
from ewa_pymc.problem.target import Target
from ewa_pymc.transport.layout import Transport


def _criterion(target: Target, beta: Any) -> Any:
    """V(β) = ‖y − Xβ‖²/(2σ²) + (λn/σ²) Σ f_j|β_j|, for β in the user's units."""
    problem = target.problem
    factors = problem.expand(
        problem.factors * problem.scales, problem.data.penalty_factors[~problem.informative]
    )
    X = problem.expand(problem.columns.T * problem.scales).T
    X, y, penalties, outside, noise = (
        pytensor.shared(np.asarray(value, order="C"), borrow=True)
        for value in (
            X,
            problem.response,
            target.lam * problem.n * factors,
            problem.outside_rss,
            target.sigma**2,
        )
    )
    residual = y - beta @ X
    return ((pt.sum(residual**2) + outside) / 2 + pt.sum(penalties * pt.abs(beta))) / noise


def _transported_beta(target: Target, transport: Transport) -> Any:
    problem = target.problem
    pm.modelcontext(None).add_coord("coordinate", problem.informative_features)
    theta, log_jacobian = transported(transport, pm.Flat("z", dims="coordinate"))
    units = problem.expand(target.unit / problem.scales, target.prior_scales)
    if constants := len(target.prior_scales):
        position = np.argsort(np.argsort(~problem.informative, kind="stable"))
        theta = pt.concatenate([theta, pm.Flat("z_constant", shape=constants)])[position]
    shared_units = pytensor.shared(units)
    pm.Potential("log_jacobian", log_jacobian + pytensor.shared(np.log(units).sum()))
    return pm.Deterministic("beta", theta * shared_units, dims="feature")


def posterior_model(target: Target, transport: Transport | None) -> pm.Model:
    """The model of π_T: in z if given a transport, or else the literal one."""
    with pm.Model(coords={"feature": target.problem.data.schema.features}, model=None) as model:
        if transport is None:
            beta = pm.Flat("beta", dims="feature")
        else:
            beta = _transported_beta(target, transport)
        temperature = pytensor.shared(np.float64(target.temperature))
        pm.Potential("tempered_criterion", -_criterion(target, beta) / temperature)
    return model
