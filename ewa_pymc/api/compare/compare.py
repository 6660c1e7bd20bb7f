"""`compare`: the aggregate beside OLS, ℓ0, ℓq and the Lasso, each tuned, on the same folds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ewa_pymc.api.average import judge_blend
from ewa_pymc.api.compare import rivals
from ewa_pymc.data import checks
from ewa_pymc.data.dataset import read_data
from ewa_pymc.inference.diagnostics.judge import judge_approximation
from ewa_pymc.inference.diagnostics.verdict import Diagnostics, warn_unless_ok
from ewa_pymc.inference.lasso import largest_useful_lam
from ewa_pymc.inference.samplers.draws import plan_run
from ewa_pymc.problem.standardized import Problem, standardized
from ewa_pymc.runtime.jobs import check_n_jobs, workers
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.blend import blend
from ewa_pymc.selection.observations import mean_square
from ewa_pymc.selection.settle import choose

if TYPE_CHECKING:
    import pandas as pd

_INNER_FOLDS = 5


class _Rival(NamedTuple):
    label: str
    settings: Callable[[Problem], Array]
    path: Callable[[Problem, Array], Array]


_RIVALS = {
    "ols": _Rival("least squares, of least norm", lambda _: np.zeros(1), rivals.least_squares),
    "l0": _Rival("best subset, by enumeration", rivals.subset_sizes, rivals.best_subsets),
    "l0.5": _Rival("ℓ½ penalty, a local minimum", rivals.root_penalties, rivals.root_path),
    "lasso": _Rival("ℓ1 penalty", rivals.lasso_penalties, rivals.lasso_path),
    "l1.5": _Rival("ℓ1.5 penalty", rivals.bridge_penalties, rivals.bridge_path),
    "ridge": _Rival("ℓ2 penalty", rivals.ridge_penalties, rivals.ridge_path),
}
_GREEDY = _Rival(
    "heuristic: orthogonal matching pursuit", rivals.subset_sizes, rivals.greedy_subsets
)
_AGGREGATES = {
    "ewa": "aggregate at T = 1/p",
    "ewa_loo": "aggregate, T by leave-one-out",
    "ewa_average": "aggregates averaged over λ and T",
}
ESTIMATORS = (*_RIVALS, *_AGGREGATES)


class _Outcome(NamedTuple):
    residuals: Array
    nonzero: int
    seconds: float
    ok: bool


def _rival(name: str, p: int) -> _Rival:
    return _GREEDY if name == "l0" and p > rivals.MOST_ENUMERATED else _RIVALS[name]


def _units(problem: Problem) -> Array:
    """What is never split between folds: each row's group, or the row itself."""
    groups = problem.data.groups
    return np.arange(len(problem.data.y)) if groups is None else groups


def _deal(problem: Problem, folds: int, rng: np.random.Generator) -> list[Array]:
    """A mask of rows for each fold. There are fewer folds if there are too few units."""
    units = _units(problem)
    shuffled = rng.permutation(np.unique(units))
    return [np.isin(units, shuffled[k::folds]) for k in range(min(folds, len(shuffled)))]


def _on_rows(problem: Problem, rows: Array) -> Problem:
    """The problem that these rows pose, with its own centring and scaling."""
    data = problem.data
    groups = None if data.groups is None else np.unique(data.groups[rows], return_inverse=True)[1]
    part = replace(
        data, X=data.X[rows], y=data.y[rows], row_weights=data.row_weights[rows], groups=groups
    )
    return standardized(part, fit_intercept=problem.fit_intercept)


def _residuals(whole: Problem, rows: Array, trained: Problem, coefs: Array) -> Array:
    centred = whole.data.X[rows] - trained.x_mean
    return whole.data.y[rows] - trained.y_mean - trained.to_user(coefs) @ centred.T


def _tuned(rival: _Rival, problem: Problem, rng: np.random.Generator) -> Array:
    """The coefficients at the setting with the least cross-validated error."""
    settings = rival.settings(problem)
    errors = np.zeros(len(settings))
    for rows in _deal(problem, _INNER_FOLDS, rng) if len(settings) > 1 else ():
        rest = _on_rows(problem, ~rows)
        misses = _residuals(problem, rows, rest, rival.path(rest, settings))
        errors += misses**2 @ problem.data.row_weights[rows]
    return rival.path(problem, settings[: np.argmin(errors) + 1])[-1]


def _coefficients(name: str, problem: Problem, seed: int) -> tuple[Array, bool]:
    if largest_useful_lam(problem) == 0:  # nothing to explain, so all agree
        return np.zeros(len(problem.columns)), True
    if name in _RIVALS:
        rival = _rival(name, len(problem.informative))
        return _tuned(rival, problem, np.random.default_rng(seed)), True
    if name == "ewa_average":
        mixture = blend(problem, None)
        return mixture.coef[problem.informative] * problem.scales, judge_blend(mixture).ok
    cell = choose(problem, None, "loo" if name == "ewa_loo" else None, None)
    return cell.coef, cell.approximation is None or judge_approximation(
        cell.approximation, cell.target.problem.informative_features
    ).ok


@cache
def _warm_up(name: str) -> None:
    """Import and compile once in each process, so that no fold's time includes it."""
    X = np.random.default_rng(0).standard_normal((24, 4))
    _coefficients(name, standardized(read_data(X[:, 1:], X[:, 0] + X[:, 1])), 0)


def _outcome(problem: Problem, name: str, rows: Array, seed: int) -> _Outcome:
    _warm_up(name)
    start, trained = perf_counter(), _on_rows(problem, ~rows)
    coef, ok = _coefficients(name, trained, seed)
    seconds = perf_counter() - start
    return _Outcome(
        _residuals(problem, rows, trained, coef), int(np.count_nonzero(coef)), seconds, ok
    )


@serial_blas()
def compare(
    X: Any,
    y: Any,
    estimators: Sequence[str] | None = None,
    *,
    folds: int = 5,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    groups: Any = None,
    seed: Any = None,
    n_jobs: int | None = None,
    progressbar: bool = True,
) -> "pd.DataFrame":
    """Cross-validate the aggregate and its rivals on the same folds.

    Scaling and tuning see only each fold's training rows. The rivals are tuned by five inner
    folds, and the aggregate as `fit` does it with ``method="ep"``.

    Parameters
    ----------
    X, y
        As in `fit`.
    estimators : sequence of str, optional
        By default all of "ols", "l0", "l0.5", "lasso", "l1.5", "ridge", "ewa", "ewa_loo", which has
        ``temperature="loo"``, and "ewa_average", which is `average`. "l0" is exact up to 15
        columns, and a heuristic above.
    folds : int
    fit_intercept, sample_weight, groups
        As in `fit`. A group, or a weighted row, is never split between folds.
    seed : int or numpy.random.Generator, optional
    n_jobs : int, optional
        joblib's workers.
    progressbar : bool

    Returns
    -------
    pandas.DataFrame
        By estimator: the held-out ``mse`` and its standard error ``se``; ``excess_se``, that of
        its difference from the least ``mse``; the mean count of ``nonzero`` coefficients; the mean
        ``seconds`` to tune and fit once; and a ``description``.
    """
    import pandas as pd

    names = [estimators] if isinstance(estimators, str) else estimators
    names = ESTIMATORS if names is None else names
    names = list(dict.fromkeys(checks.one_of("estimators", name, ESTIMATORS) for name in names))
    if not names:
        raise ValueError("estimators is empty.")
    folds, rng = checks.count("folds", folds, 2), plan_run(None, None, seed, False).rng
    check_n_jobs(n_jobs)
    data = read_data(X, y, sample_weight, None, groups)
    problem = standardized(data, fit_intercept=fit_intercept)
    if not data.row_weights.all():
        problem = _on_rows(problem, data.row_weights > 0)
    count = len(np.unique(_units(problem)))
    if folds > count or count - -(-count // folds) < (3 if groups is None else 2):
        what = "rows" if groups is None else "groups"
        raise ValueError(f"{count} {what} are too few for {folds} folds with tuning inside each.")

    masks = _deal(problem, folds, rng)
    splits = list(zip(masks, rng.integers(2**63, size=folds).tolist(), strict=True))
    with workers(_outcome, problem, n_jobs, "Estimators × folds", progressbar) as run:
        outcomes = run([(name, *split) for name in names for split in splits])
    if failed := sum(not outcome.ok for outcome in outcomes):
        warn_unless_ok(
            Diagnostics((f"Expectation propagation did not converge in {failed} fits.",))
        )

    order = np.argsort(np.concatenate([np.flatnonzero(mask) for mask in masks]))
    by_name = {name: outcomes[k * folds : (k + 1) * folds] for k, name in enumerate(names)}
    residuals = {
        name: np.concatenate([outcome.residuals for outcome in found])[order]
        for name, found in by_name.items()
    }
    best = min(residuals.values(), key=lambda misses: mean_square(problem, misses)[0])
    rows = {}
    for name, found in by_name.items():
        mse, se = mean_square(problem, residuals[name])
        # A shift leaves the standard error as it is, and lets the differences pass as squares.
        excess = residuals[name] ** 2 - best**2
        rows[name] = {
            "mse": mse,
            "se": se,
            "excess_se": mean_square(problem, np.sqrt(excess - excess.min()))[1],
            "nonzero": np.mean([outcome.nonzero for outcome in found]),
            "seconds": np.mean([outcome.seconds for outcome in found]),
            "description": _rival(name, data.X.shape[1]).label
            if name in _RIVALS
            else _AGGREGATES[name],
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("estimator")
