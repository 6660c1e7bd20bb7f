"""Ridge and the elastic net for any family: argmin Σ w·ℓ/n + a‖β‖₁ + b‖β‖²/2.

scikit-learn solves the penalised least-squares problem of the loss's quadratic expansion. For the
Gaussian loss that is the answer; for the others it is one Newton step (Friedman, Hastie and
Tibshirani 2010). A path's settings are pairs (a, b), from the strongest penalty to the weakest.
"""

import math
import warnings
from collections.abc import Iterator

import numpy as np
import scipy.linalg

from ewa_pymc.data.design import Coefficients
from ewa_pymc.inference.lasso.newton import LassoSolver
from ewa_pymc.losses.least_squares import WorkingProblem, working_problem
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array

_SETTINGS = 30
_TOLERANCE = 1e-6  # of the objective: the last step's gain, and coordinate descent's duality gap
_MOST_STEPS = 100
_MOST_HALVINGS = 30


def null_model(regression: Regression) -> tuple[Coefficients, float]:
    """The fit with no column, and the λ below which the Lasso has one: 0 if it never does."""
    solver = LassoSolver(regression, np.ones((1, regression.n), bool))
    return solver.null.rule(0), solver.entering_lam()


def ridge_penalties(regression: Regression) -> Array:
    """From one that shrinks every direction to one that shrinks hardly any."""
    eta = regression.eta(null_model(regression)[0])
    roots = np.sqrt(regression.loss.expansion(eta, regression.weights).curvature)
    largest = scipy.linalg.svdvals(regression.design.columns * roots)[0] ** 2 / regression.n
    return np.outer(np.geomspace(1e2, 1e-7, _SETTINGS), [0, largest])


def elastic_net_penalties(regression: Regression) -> Array:
    """Equal parts of ℓ1 and ℓ2, down from the empty model.

    Where η has y's units, they are equal for a y of spread 1, so that the units do not matter.
    """
    (null, top), loss = null_model(regression), regression.loss
    spread = math.sqrt(loss.dispersion(regression.eta(null), regression.weights))
    unit = 1 if loss.ratio_name else spread
    return np.outer(np.geomspace(1, 1e-3, _SETTINGS), [top, top / unit])


def _least_squares(working: WorkingProblem, l1: float, l2: float, start: Array) -> Array:
    """argmin ‖response − columnsᵀβ‖²/2 + l1‖β‖₁ + l2‖β‖²/2."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import enet_path, ridge_regression

    X, y = np.asfortranarray(working.columns.T), working.response
    if not l1:
        return ridge_regression(X, y, l2, solver="cholesky", check_input=False)
    # On spectra the weakest penalties stall short of the tolerance. Held-out rows judge them as is.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return enet_path(
            X,
            y,
            l1_ratio=l1 / (l1 + l2),
            alphas=[(l1 + l2) / len(y)],
            coef_init=start.copy(),
            precompute=False,
            check_input=False,
            tol=_TOLERANCE,
        )[1][:, 0]


def _newton_step(regression: Regression, penalties: Array, rule: Coefficients) -> Coefficients:
    design, sites = regression.design, regression.taylor_sites(regression.eta(rule))
    if regression.loss.is_quadratic:
        working = regression.exact_working
    else:
        working = working_problem(design.columns, sites, centred=design.centred, intercept=False)
    l1, l2 = regression.n * penalties
    coef = _least_squares(working, l1, l2, rule.coef)
    level = np.average(sites.centre - coef @ design.columns, weights=sites.precision)
    return Coefficients(float(level) * regression.has_intercept, coef)


def _minimum(regression: Regression, penalties: Array, rule: Coefficients) -> Coefficients:
    def objective(rule: Coefficients) -> float:
        loss = regression.loss.expansion(regression.eta(rule), regression.weights).value
        return loss / regression.n + penalties @ [abs(rule.coef).sum(), rule.coef @ rule.coef / 2]

    value = objective(rule)
    for _ in range(_MOST_STEPS):
        new = _newton_step(regression, penalties, rule)
        for _ in range(_MOST_HALVINGS):
            if (gain := value - objective(new)) >= -_TOLERANCE * value:
                break
            new = new.midpoint(rule)
        rule, value = new, value - gain
        if regression.loss.is_quadratic or gain <= _TOLERANCE * value:
            break
    return rule


def elastic_net_path(regression: Regression, settings: Array) -> Iterator[Coefficients]:
    """The fit at each setting, computed when asked for. Each starts the next."""
    rule = null_model(regression)[0]
    for penalties in settings:
        yield (rule := _minimum(regression, penalties, rule))
