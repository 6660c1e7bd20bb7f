"""Estimates without a penalty, and their standard errors, for more rows than columns.

For the Gaussian loss they are least squares. For another they are one Newton step from the
cross-validated Lasso (Xia, Nan and Li 2023), which is finite also where the classes separate.
"""

import numpy as np

from ewa_pymc.intervals.sandwich import left_out_residuals, sandwich
from ewa_pymc.losses.least_squares import RowSites, WorkingProblem, working_problem
from ewa_pymc.losses.loss import RowLoss
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.noise import Pilot

_RANK = 1e-11  # of the largest singular value
_UNDETERMINED = 1e-5  # the length of a coefficient's part in the directions that X does not span


def scoring_problem(regression: Regression, eta: Array) -> WorkingProblem:
    """The least-squares problem of a Fisher scoring step from η, without the intercept."""
    loss, weights, design = regression.loss, regression.weights, regression.design
    slope, information = loss.expansion(eta, weights).slope, loss.information(eta, weights)
    sites = RowSites.through(eta - regression.offset, slope, information, weights)
    return working_problem(design.columns, sites, centred=design.centred, intercept=False)


def working_residuals(regression: Regression, working: WorkingProblem, coef: Array) -> Array:
    """Of each original row, weighted as in the working problem."""
    precision, centre = working.sites
    residuals = centre - coef @ regression.design.columns
    level = np.average(residuals, weights=precision) * regression.design.centred
    return np.sqrt(precision) * (residuals - level)


def with_intercept(regression: Regression, working: WorkingProblem, basis: Array) -> Array:
    """A basis of the hat matrix, with the direction that centring took out."""
    roots = np.sqrt(working.sites.precision / working.sites.precision.sum())
    return np.vstack([basis, roots]) if regression.design.centred else basis


def unpenalised(pilot: Pilot) -> tuple[Array, Array, Array]:
    """The standardised estimates, their standard errors, and the degrees of freedom."""
    regression, loss = pilot.regression, pilot.regression.loss
    coef, eta = np.zeros(regression.p), regression.offset
    if not loss.is_quadratic:
        fits = pilot.cv.modes(pilot.curve.best_lam)
        coef, eta = fits.coefs[-1], fits.etas[-1]
    working = scoring_problem(regression, eta)
    left, values, right = np.linalg.svd(working.columns, full_matrices=False)
    spanned = values > _RANK * values[0]
    inverse, basis = left[:, spanned] / values[spanned], working.on_rows(right[spanned])

    # A loss that is no sum over rows has less information than its sites.
    information = np.eye(len(basis))
    if not isinstance(loss, RowLoss):
        directions = basis / np.sqrt(working.sites.precision)
        information = loss.times_hessian(directions, eta, regression.weights) @ directions.T
        inverse = inverse @ np.linalg.pinv(information, hermitian=True)
    contrasts, residuals = inverse @ basis, working_residuals(regression, working, coef)
    centre, lengths = coef + contrasts @ residuals, np.vecdot(inverse, inverse)

    residuals -= (basis @ residuals) @ basis
    basis, spare = with_intercept(regression, working, basis), regression.n - len(basis)
    spare -= regression.design.centred
    left_out = left_out_residuals(residuals, basis, regression.units)
    variance, dof = sandwich(contrasts, left_out, regression.units)
    dof = np.minimum(dof, max(spare, 1))
    if not loss.has_sigma:  # the mean then gives each row's variance
        known = contrasts**2 @ regression.weights
        grouped = regression.unit_count < regression.n
        variance, dof = (np.maximum(variance, known), dof) if grouped else (known, np.inf * dof)
    variance *= np.vecdot(inverse @ information, inverse) / lengths
    undetermined = np.linalg.norm(left[:, ~spanned], axis=1) > _UNDETERMINED
    return centre, np.where(undetermined | (spare < 1), np.inf, np.sqrt(variance)), dof
