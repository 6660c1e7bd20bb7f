"""`compare`: the aggregate beside its rivals, each tuned, on the same folds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ewa_pymc.api.compare.elastic_net import null_model
from ewa_pymc.api.compare.estimators import checked_names, estimator_named, scaled_pilot
from ewa_pymc.api.inputs import pose
from ewa_pymc.data import checks
from ewa_pymc.data.dataset import Data
from ewa_pymc.data.imputation import filled, learn_fills
from ewa_pymc.data.schema import learn_schema
from ewa_pymc.inference.diagnostics.verdict import warn_of_unconverged
from ewa_pymc.inference.samplers.draws import plan_run
from ewa_pymc.losses.regression import Regression, regression_of
from ewa_pymc.runtime.jobs import check_n_jobs, workers
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.cross_validation import score
from ewa_pymc.selection.folds import deal_folds, mean_and_error

if TYPE_CHECKING:
    import pandas as pd


class _Contest(NamedTuple):
    """What all the fits share."""

    regression: Regression
    gappy: Data | None  # with X's missing values still missing, if they are to be imputed

    def seen_without(self, fold: Array) -> Regression:
        """The regression of all the rows, with any gaps filled in from those outside `fold`."""
        if (data := self.gappy) is None:
            return self.regression
        X = np.where(np.isnan(data.X[~fold]).all(axis=0), 0, data.X)  # nothing to learn from
        fills = learn_fills(X[~fold], data.schema.sources, dict(data.schema.categories))
        data = replace(data, X=filled(X, fills.tolist()), groups=self.regression.units)
        return regression_of(data, fit_intercept=self.regression.design.centred)


class _Outcome(NamedTuple):
    eta: Array  # of all the rows
    nonzero: int
    seconds: float
    ok: bool


@cache
def _warm_up(name: str) -> None:
    """Import and compile once in each process, so that no fold's time includes it."""
    X = np.random.default_rng(0).standard_normal((24, 4))
    estimator_named(name, 3).fit(pose(X[:, 1:], X[:, 0] + X[:, 1])[1])


def _outcome(contest: _Contest, name: str, fold: Array) -> _Outcome:
    _warm_up(name)
    start, whole = perf_counter(), contest.seen_without(fold)
    part = whole.on(~fold)
    null, entering_lam = null_model(part)
    # With nothing to explain, all agree.
    estimator = estimator_named(name, contest.regression.p)
    rule, ok = estimator.fit(part) if entering_lam else (null, True)
    eta = whole.eta(part.design.to_original(rule))
    return _Outcome(eta, int(np.count_nonzero(rule.coef)), perf_counter() - start, ok)


def _dealt(regression: Regression, count: int, rng: np.random.Generator) -> Array:
    """Folds that each leave enough rows to tune on."""
    units, is_grouped = regression.unit_count, regression.unit_count < regression.n
    if count > units or units - -(-units // count) < (2 if is_grouped else 3):
        what = "groups" if is_grouped else "rows"
        raise ValueError(f"{units} {what} are too few for {count} folds with tuning inside each.")
    folds = deal_folds(regression, count, rng)
    for fold in folds:
        try:
            regression.loss.on(~fold).check()
        except ValueError as error:
            raise ValueError(
                f"Once one of the {count} folds is held out, the rest cannot be fitted. {error}"
            ) from error
    return folds


def _table(
    regression: Regression, folds: Array, outcomes: dict[str, list[_Outcome]]
) -> "pd.DataFrame":
    import pandas as pd

    loss, weights = regression.loss, regression.weights
    held_out, losses = {}, {name: np.empty(regression.n) for name in outcomes}
    for name, found in outcomes.items():
        held_out[name] = score(regression, folds, np.array([each.eta for each in found]))
        for fold, each in zip(folds, found, strict=True):
            losses[name][fold] = loss.held_out_losses(each.eta, weights, fold)
    best = losses[min(held_out, key=lambda name: held_out[name].risk)]
    rows = {
        name: {
            **dict.fromkeys(["loss", "mse"] if loss.is_quadratic else ["loss"], tested.risk),
            "se": tested.error,
            "excess_se": mean_and_error(regression, losses[name] - best)[1],
            **loss.scores(tested.eta, weights),
            "nonzero": np.mean([each.nonzero for each in outcomes[name]]),
            "seconds": np.mean([each.seconds for each in outcomes[name]]),
            "description": estimator_named(name, regression.p).description,
        }
        for name, tested in held_out.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("estimator")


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
    family: str | None = None,
    offset: Any = None,
    impute: bool = False,
    seed: Any = None,
    n_jobs: int | None = None,
    progressbar: bool = True,
) -> "pd.DataFrame":
    """Cross-validate the aggregate and its rivals on the same folds.

    Imputing, scaling and tuning see only each fold's training rows. The Lasso and the aggregate are
    tuned as `fit` does it with ``method="ep"``, and the other rivals by five inner folds.

    Parameters
    ----------
    X, y
        As in `fit`.
    estimators : sequence of str, optional
        By default all that exist for the family. Every family has "lasso", "elastic_net", "ridge",
        "ewa", "ewa_loo", which has ``temperature="loo"``, and "ewa_average", which is `average`.
        The Gaussian also has "ols", "l0", "l0.5", "l1.5" and "pls". "l0" is exact up to 15
        columns, and a heuristic above.
    folds : int
    fit_intercept, sample_weight, groups, family, offset, impute
        As in `fit`. Groups and replicates are never split between folds.
    seed : int or numpy.random.Generator, optional
        For dealing the folds.
    n_jobs : int, optional
        joblib's workers.
    progressbar : bool

    Returns
    -------
    pandas.DataFrame
        By estimator: the held-out ``loss``, which for the Gaussian family is also ``mse``, and its
        standard error ``se``; ``excess_se``, that of its difference from the least loss; the
        family's scores, as in `Fit.performance`; the mean count of ``nonzero`` coefficients; the
        mean ``seconds`` to tune and fit once; and a ``description``.
    """
    count, rng = checks.count("folds", folds, 2), plan_run(None, None, seed, False).rng
    check_n_jobs(n_jobs)
    data, regression = pose(
        X,
        y,
        family=family,
        fit_intercept=fit_intercept,
        sample_weight=sample_weight,
        groups=groups,
        offset=offset,
        impute=impute,
    )
    names, masks = checked_names(estimators, regression), _dealt(regression, count, rng)
    gappy = replace(data, X=learn_schema(X)[1][data.kept]) if impute else None
    contest = _Contest(regression, gappy)
    with workers(_outcome, contest, n_jobs, "Estimators × folds", progressbar) as run:
        outcomes = run([(name, fold) for name in names for fold in masks])
    warn_of_unconverged([outcome.ok for outcome in outcomes])
    by_name = {name: outcomes[k * count : (k + 1) * count] for k, name in enumerate(names)}
    # One knot for Huber's loss, from all the rows, so that every estimator is measured alike.
    return _table(scaled_pilot(regression).regression, masks, by_name)
