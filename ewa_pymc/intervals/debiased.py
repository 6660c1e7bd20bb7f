"""Debiased estimates and their errors, for fewer than two rows a column.

As in the debiased Lasso (Zhang and Zhang 2014), coefficient j is estimated by regressing y on x_j
with no penalty on β_j, while the others are held by a prior. Here that is EP's cavity mean m_j/a_j
under a light Laplace prior at T = 1, whose own left-out residuals measure both the noise and what
shrinkage leaves of the others. Beside a strong signal that it nearly copies, a column errs by far
more than that. So each one's bias is estimated too, as if the cross-validated Lasso were the truth,
and the prior is lightened until the biases are on average no larger than the noise.

A loss that is not quadratic is expanded at the held-out predictions, since at its own fit a
classifier's residuals have all but vanished.
"""

import math

import numpy as np

from ewa_pymc.inference.ep.propagation import cavities_at, expectation_propagation
from ewa_pymc.intervals.sandwich import left_out_residuals, sandwich
from ewa_pymc.intervals.unpenalised import scoring_problem, with_intercept, working_residuals
from ewa_pymc.losses.least_squares import LeastSquares, WorkingProblem
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.noise import Pilot

# In standard errors σ/√n. At 2, strongly correlated designs undercover.
_PRIOR_SCALES = (4, 8, 16, 32, 64)
_TOLERANCE = 1e-2  # posterior sds
_LEAST_NOISE = 1e-6  # of the working response


def _under_prior(
    regression: Regression, working: WorkingProblem, truth: Array, noise: float, scale: float
) -> tuple[Array, Array, Array, Array]:
    """The estimates, their variances, their biases if `truth` held, and the degrees of freedom."""
    columns, norms = working.columns, working.norms
    b = (regression.design.factors > 0) * np.sqrt(norms) / scale
    problem = LeastSquares(columns, working.response / noise, b, norms)
    ep = expectation_propagation(problem, cavities_at(problem, truth / noise), _TOLERANCE)
    maker = ep.gaussian.residual_maker()
    estimate = ep.m / ep.a * noise
    contrasts = columns @ maker * (1 / ep.a + 1 / ep.site_precision)[:, None]  # so that c_jᵀx_j = 1
    # Without a prior of its own, a column's contrast is lost to rounding. Its row of the inverse
    # is proportional to it.
    if (free := b == 0).any():
        whole = np.linalg.inv(
            np.eye(len(maker)) + (columns[~free].T / ep.site_precision[~free]) @ columns[~free]
        )
        contrasts[free] = np.linalg.solve(
            columns[free] @ whole @ columns[free].T, columns[free] @ whole
        )
    bias = estimate - truth - contrasts @ (working.response - truth @ columns)

    shares, directions = np.linalg.eigh(np.eye(len(maker)) - maker)
    basis = working.on_rows((directions * np.sqrt(shares.clip(0, 1))).T)
    residuals = working_residuals(regression, working, ep.gaussian.mean * noise)
    left_out = left_out_residuals(
        residuals, with_intercept(regression, working, basis), regression.units
    )
    variance, dof = sandwich(working.on_rows(contrasts), left_out, regression.units)
    return estimate, variance, bias, dof


def debiased(pilot: Pilot) -> tuple[Array, Array, Array]:
    """The standardised estimates, their root mean square errors, and the degrees of freedom."""
    regression, eta = pilot.regression, pilot.curve.best.eta
    truth = pilot.cv.modes(pilot.curve.best_lam).coefs[-1]
    working = scoring_problem(regression, eta)
    precision, centre = working.sites
    noise = math.sqrt(np.mean(precision * (centre + regression.offset - eta) ** 2))
    noise = max(noise, _LEAST_NOISE * math.sqrt(np.mean(working.response**2))) or 1.0
    for scale in _PRIOR_SCALES:
        estimate, variance, bias, dof = _under_prior(regression, working, truth, noise, scale)
        if not variance.all() or np.mean(bias**2 / variance) < 1:
            break
    return estimate, np.sqrt(variance + bias**2), dof
