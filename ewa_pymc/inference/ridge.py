"""The least of Σ w·ℓ + Σ penalty_k·θ_k²/2, by Newton's method with step halving."""

import numpy as np

from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array

_MOST_STEPS, _MOST_HALVINGS = 50, 40
_TOLERANCE = 1e-8  # of the objective, promised by the next step


def ridge_eta(regression: Regression, columns: Array, penalties: Array) -> Array:
    """The fitted η, with its offset. `columns` is (k, n), and holds any intercept as a column."""
    loss, weights = regression.loss, regression.weights
    theta, eta = np.zeros(len(columns)), regression.offset + regression.first_intercept

    def objective(theta: Array, eta: Array) -> float:
        return float(loss.expansion(eta, weights).value + penalties @ theta**2 / 2)

    for _ in range(_MOST_STEPS if len(columns) else 0):
        gradient = columns @ loss.expansion(eta, weights).slope + penalties * theta
        hessian = loss.times_hessian(columns, eta, weights) @ columns.T + np.diag(penalties)
        step, value = -np.linalg.solve(hessian, gradient), objective(theta, eta)
        if -gradient @ step <= _TOLERANCE * value:
            break
        for _ in range(_MOST_HALVINGS):
            if objective(theta + step, eta + step @ columns) < value:
                break
            step /= 2
        theta, eta = theta + step, eta + step @ columns
    return eta
