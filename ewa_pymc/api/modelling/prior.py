"""`laplace_prior`: the transported prior alone, for a likelihood that the user writes."""

from dataclasses import replace
from typing import Any

import numpy as np

from ewa_pymc.api.fitting.draws import coordinate_names
from ewa_pymc.api.inputs import pose
from ewa_pymc.data import checks
from ewa_pymc.inference.ep.propagation import Approximation, expectation_propagation
from ewa_pymc.inference.posterior import Posterior
from ewa_pymc.inference.solution import Solution, solve
from ewa_pymc.inference.transport.build import transport_for_nuts
from ewa_pymc.losses.least_squares import LeastSquares, working_problem
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.selection.settings import choose, noise_scale


def _without_intercept(solution: Solution) -> Approximation:
    """EP's answer for the coefficients alone, since any intercept is the user's."""
    ep, working, regression = solution.ep, solution.working, solution.posterior.regression
    assert ep is not None
    assert working is not None
    if not regression.samples_intercept:
        return ep
    p, columns = regression.p, regression.design.columns
    working = working_problem(columns, working.sites, centred=True, intercept=False)
    y = working.response / solution.posterior.unit
    problem = LeastSquares(working.columns, y, ep.problem.b[:p], working.norms)
    return expectation_propagation(problem, (ep.a[:p], ep.m[:p]))


@serial_blas()
def laplace_prior(
    name: str,
    X: Any,
    y: Any,
    family: str | None = None,
    lam: float | None = None,
    *,
    standardize: bool = True,
    fit_intercept: bool = True,
    penalty_factor: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    offset: Any = None,
) -> Any:
    """Add coefficients with a Laplace prior to the enclosing PyMC model, and return them.

    The density is exactly ``∝ exp(−nλ Σ f_j s_j |β_j|)``, where s_j is column j's standard
    deviation. The free variable is a transport of β, under which NUTS converges where β itself
    would take hundreds of steps a draw. The likelihood and any intercept are yours to write; they
    sample best on centred columns.

    Parameters
    ----------
    name : str
        Of the coefficients. Their dimension and the other variables take it as a prefix.
    X, y, family
        As in `fit`. y and the family only choose λ, if it is not given, and shape the transport.
        Take the family that is most like your likelihood.
    lam : float, optional
        By default the prior is that of ``fit(X, y, temperature=1)``, so λ is that fit's ``lam``
        divided by its σ².
    standardize : bool
        If False, every s_j is 1.
    fit_intercept : bool
        Whether your likelihood has an intercept.
    penalty_factor, sample_weight, groups, offset
        As in `fit`. The last three, like y, only choose λ and shape the transport.

    Returns
    -------
    pytensor.tensor.TensorVariable of shape (p,)
        In X's units. As with any potential, prior predictive sampling cannot draw it.

    Examples
    --------
    >>> import pymc as pm
    >>> import ewa_pymc as ewa
    >>> X, y, _ = ewa.simulate(40, 60, 3, seed=0)
    >>> with pm.Model():
    ...     beta = ewa.laplace_prior("beta", X, y)
    ...     _ = pm.StudentT("y", 4, mu=X @ beta, sigma=pm.HalfNormal("sigma"), observed=y)
    """
    import pymc as pm

    from ewa_pymc.model.posterior import prior_of
    from ewa_pymc.model.prior import Names, transported_coefficients

    if not isinstance(name, str):
        raise ValueError(f"The first argument is the variable's name, not a {type(name).__name__}.")
    if pm.Model.get_context(error_if_none=False) is None:
        raise ValueError("laplace_prior must be called inside a `with pm.Model():` block.")
    lam = None if lam is None else checks.positive("lam", lam)
    data, regression = pose(
        X,
        y,
        family=family,
        standardize=standardize,
        fit_intercept=fit_intercept,
        penalty_factor=penalty_factor,
        sample_weight=sample_weight,
        groups=groups,
        offset=offset,
    )
    if lam is None:
        solution = choose(regression, None, 1.0, None).solution
        prior = prior_of(data, solution.posterior)
    else:
        sigma, pilot, _ = noise_scale(regression, None)
        posterior = Posterior(pilot.regression, lam, 1.0, 1.0)
        prior = prior_of(data, posterior)
        solution = solve(replace(posterior, lam=lam * sigma**2, sigma=sigma))

    ep, names, design = _without_intercept(solution), Names(name, f"{name}_"), regression.design
    beta, _ = transported_coefficients(
        names,
        prior,
        transport_for_nuts(ep),
        coordinate_names(data, solution.posterior)[: regression.p],
        solution.posterior.unit / design.scales,
        design.informative,
        np.zeros_like(ep.problem.y),
    )
    pm.Potential(names.of("prior"), prior.log_density(beta) + prior.log_constant)
    return beta
