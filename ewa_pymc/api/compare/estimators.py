"""The estimators that `compare` knows. Each tunes and fits itself on the rows that it is given."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ewa_pymc.api.averaging.halves import fit_halves
from ewa_pymc.api.compare import elastic_net, least_squares
from ewa_pymc.api.compare.least_squares import Problem
from ewa_pymc.api.compare.tuning import tuned
from ewa_pymc.data import checks
from ewa_pymc.data.design import Coefficients
from ewa_pymc.inference.lasso.newton import lasso
from ewa_pymc.losses.families import FamilyError
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.noise import Pilot, estimate_sigma
from ewa_pymc.selection.settings import choose

type Fitted = tuple[Coefficients, bool]  # standardised, and whether its verdict is ok


class Estimator(NamedTuple):
    description: str
    fit: Callable[[Regression], Fitted]
    gaussian_only: bool = False


def scaled_pilot(regression: Regression) -> Pilot:
    """The cross-validated Lasso. Its regression has σ set, where the loss depends on σ."""
    is_scale_free = regression.at_sigma(1.0) is regression
    return Pilot(regression) if is_scale_free else estimate_sigma(regression)[1]


def _problem(regression: Regression) -> Problem:
    working = regression.exact_working
    return Problem(working.columns, working.response, regression.n)


def _gaussian(
    description: str, settings: Callable[[Problem], Array], path: Callable[[Problem, Array], Array]
) -> Estimator:
    def rules(regression: Regression, values: Array) -> list[Coefficients]:
        intercept = elastic_net.null_model(regression)[0].intercept  # the columns are centred
        return [Coefficients(intercept, coef) for coef in path(_problem(regression), values)]

    def fit(regression: Regression) -> Fitted:
        return tuned(regression, settings(_problem(regression)), rules), True

    return Estimator(description, fit, gaussian_only=True)


def _lasso(regression: Regression) -> Fitted:
    pilot = scaled_pilot(regression)
    lam = pilot.curve.best_lam
    return lasso(pilot.regression, lam, pilot.cv.modes(lam).rule(-1)), True


def _penalised(penalties: Callable[[Regression], Array], regression: Regression) -> Fitted:
    regression = scaled_pilot(regression).regression
    # As for the Lasso: on wide data the weakest penalties are slow to fit, and only interpolate.
    is_wide = regression.unit_count < 2 * regression.p
    path = elastic_net.elastic_net_path
    return tuned(regression, penalties(regression), path, stops_early=is_wide), True


def _aggregate(temperature: str | None, regression: Regression) -> Fitted:
    solution = choose(regression, None, temperature, None).solution
    return solution.mean, solution.converged


def _average(regression: Regression) -> Fitted:
    halves = fit_halves(regression)
    return halves.rule, halves.diagnostics.ok


_ESTIMATORS = {
    "ols": _gaussian(
        "least squares, of least norm", lambda _: np.zeros(1), least_squares.least_squares
    ),
    "l0": _gaussian(
        "best subset, by enumeration", least_squares.subset_sizes, least_squares.best_subsets
    ),
    "l0.5": _gaussian(
        "ℓ½ penalty, a local minimum", least_squares.root_penalties, least_squares.root_path
    ),
    "lasso": Estimator("ℓ1 penalty", _lasso),
    "elastic_net": Estimator(
        "ℓ1 and ℓ2 penalties, in equal parts",
        partial(_penalised, elastic_net.elastic_net_penalties),
    ),
    "l1.5": _gaussian("ℓ1.5 penalty", least_squares.bridge_penalties, least_squares.bridge_path),
    "ridge": Estimator("ℓ2 penalty", partial(_penalised, elastic_net.ridge_penalties)),
    "pls": _gaussian(
        "partial least squares", least_squares.component_counts, least_squares.partial_least_squares
    ),
    "ewa": Estimator("aggregate at T = 1/p", partial(_aggregate, None)),
    "ewa_loo": Estimator("aggregate, T by cross-validation", partial(_aggregate, "loo")),
    "ewa_average": Estimator("average of aggregates", _average),
}
_GREEDY = _gaussian(
    "heuristic: orthogonal matching pursuit",
    least_squares.subset_sizes,
    least_squares.greedy_subsets,
)


def estimator_named(name: str, p: int) -> Estimator:
    """The one that serves for p columns."""
    return _GREEDY if name == "l0" and p > least_squares.MOST_ENUMERATED else _ESTIMATORS[name]


def checked_names(given: Sequence[str] | None, regression: Regression) -> list[str]:
    """The names that the user gave, once each; by default, all that exist for the family."""
    loss = regression.loss
    possible = [n for n, each in _ESTIMATORS.items() if loss.is_quadratic or not each.gaussian_only]
    if given is None:
        return possible
    names = [given] if isinstance(given, str) else list(given)
    if not names:
        raise ValueError("estimators is empty.")
    for name in names:
        if checks.one_of("estimators", name, tuple(_ESTIMATORS)) not in possible:
            raise FamilyError(
                f"{name!r} has no meaning for family={loss.name!r}: it minimises squared error, "
                f"not the {loss.risk_name}. Choose from {', '.join(possible)}."
            )
    return list(dict.fromkeys(names))
