"""`path`: the aggregate over a grid of λ and T."""

from itertools import product
from typing import Any

import numpy as np

from ewa_pymc.api.fitting.methods import METHODS
from ewa_pymc.api.inputs import pose
from ewa_pymc.api.path.cells import BY_CELL, BY_FEATURE, Plan, cell_record
from ewa_pymc.api.path.grid import default_lams, default_temperatures, given_values
from ewa_pymc.data import checks
from ewa_pymc.inference.diagnostics.verdict import Diagnostics, warn_unless_ok
from ewa_pymc.inference.samplers.draws import plan_run
from ewa_pymc.losses.loss import RowLoss
from ewa_pymc.results.study import LASSO_NAMES, Study
from ewa_pymc.runtime.jobs import check_n_jobs, workers
from ewa_pymc.runtime.progress import progress_when_slow
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.search import RiskCurve
from ewa_pymc.selection.settings import noise_scale, search


def _study(plan: Plan, lams: Array, temperatures: Array, records: list[dict[str, Any]]) -> Study:
    """Label records that run over λ within T. The first row is T = 0, asked for or not."""
    regression, schema = plan.regression, plan.data.schema
    meaningless = ["sure", "H"] * (not regression.loss.is_quadratic)
    meaningless += ["loo_mse"] * (not isinstance(regression.loss, RowLoss))
    variables: dict[str, Any] = {}
    for name in (*BY_FEATURE, *BY_CELL, "ok", "reason", "method"):
        if name in meaningless:
            continue
        values = np.array([record.pop(name) for record in records])
        values = values.reshape(-1, len(lams), *values.shape[1:])
        dims = ("temperature", "lam", "feature")[: 3 if name in BY_FEATURE else 2]
        variables[name] = dims, values[-len(temperatures) :]
        if name in LASSO_NAMES:
            variables[LASSO_NAMES[name]] = dims[1:], values[0]
    variables["scale"] = "feature", regression.design.expand(regression.design.scales)
    coords = {"temperature": temperatures, "lam": lams, "feature": list(schema.features)}
    attrs = {
        "sigma": plan.sigma,
        "n": regression.n,
        "prob": plan.prob,
        "family": regression.loss.name,
    }
    return Study(
        variables, coords, attrs | ({"notes": " ".join(schema.notes)} if schema.notes else {})
    )


def _warn_of_failures(study: Study) -> None:
    failed = np.argwhere(~study["ok"].to_numpy())
    if len(failed):
        first = study.isel(temperature=failed[0, 0], lam=failed[0, 1])
        reason = (
            f"{len(failed)} of {study['ok'].size} cells failed their verdict; see study.ok and "
            f"study.reason. At λ = {first['lam'].item():.3g}, "
            f"T = {first['temperature'].item():.3g}: {first['reason'].item()}"
        )
        warn_unless_ok(Diagnostics((reason,)))


@serial_blas()
def path(
    X: Any,
    y: Any,
    lams: Any = None,
    temperatures: Any = None,
    *,
    sigma: float | None = None,
    method: str = "importance",
    prob: float = 0.9,
    standardize: bool = True,
    fit_intercept: bool = True,
    penalty_factor: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    family: str | None = None,
    offset: Any = None,
    impute: bool = False,
    seed: Any = None,
    draws: int | None = None,
    n_jobs: int | None = None,
    progressbar: bool = True,
) -> Study:
    """Fit the aggregate at each λ and T, to see how much either matters.

    Parameters
    ----------
    X, y
        As in `fit`.
    lams : array-like, optional
        By default the grid on which `fit` searches, eight to a decade, as far as it would go at any
        of the temperatures.
    temperatures : array-like, optional
        By default 0, and four in even ratios from 1/p to 1.
    sigma : float, optional
        One σ serves every cell, so that T means the same throughout. By default, that of `fit`.
    method : {"importance", "ep", "nuts"}
        What gives the mean and the spread. The risks always come from refits by EP.
    prob : float
        The probability inside each credible spread.
    standardize, fit_intercept, penalty_factor, sample_weight, groups, family, offset, impute
        As in `fit`.
    seed : int or numpy.random.Generator, optional
        With a seed, the result depends on neither the grid's order nor the number of workers.
    draws : int, optional
        For each cell: effective importance draws, or NUTS draws in each of 4 chains. 1000 by
        default.
    n_jobs : int, optional
        joblib's workers. Under ``joblib.parallel_config(backend="dask")`` they are the cluster's.
    progressbar : bool

    Returns
    -------
    Study
        With λ and T in rising order.

    Warns
    -----
    ConvergenceWarning
        Once, if any cell is not `ok`. The other cells are unaffected.

    Examples
    --------
    >>> import ewa_pymc as ewa
    >>> X, y, _ = ewa.simulate(50, 80, 3, seed=0)
    >>> study = ewa.path(X, y, [0.1, 0.2, 0.4], [0.01, 1], method="ep", progressbar=False)
    >>> study.coef.shape
    (2, 3, 80)
    """
    checks.one_of("method", method, METHODS)
    if method == "ep" and draws is not None:
        raise ValueError("draws has no effect with method='ep'.")
    run, prob = plan_run(draws, None, seed, progressbar), checks.probability("prob", prob)
    check_n_jobs(n_jobs)
    lams = None if lams is None else given_values("lams", lams)
    if temperatures is not None:
        temperatures = given_values("temperatures", temperatures, or_zero=True)
    data, regression = pose(
        X,
        y,
        family=family,
        sigma=sigma,
        standardize=standardize,
        fit_intercept=fit_intercept,
        penalty_factor=penalty_factor,
        sample_weight=sample_weight,
        groups=groups,
        offset=offset,
        impute=impute,
    )
    temperatures = default_temperatures(regression) if temperatures is None else temperatures
    with_lasso = np.union1d(0.0, temperatures).tolist()
    refitted: dict[float, RiskCurve] = {}
    with progress_when_slow("Choosing the grid", run.progressbar):
        sigma, pilot, _ = noise_scale(regression, sigma)
        cv = pilot.cv
        if lams is None:
            if not cv.top:
                raise ValueError(
                    "lams cannot be chosen: no penalised column explains any of y. Pass lams."
                )
            searches = [search(pilot, temperature, sigma) for temperature in with_lasso]
            lams = default_lams(pilot, [curve for curve, _ in searches])
            refitted = {curve.temperature: curve for curve, cold in searches if cold is None}
        modes = {lam: cv.modes(lam) for lam in lams[::-1].tolist()}  # each starts the next

    tasks = [
        (lam, T, modes[lam], refitted[T].points.get(lam) if T in refitted else None)
        for T, lam in product(with_lasso, lams.tolist())
    ]
    entropy = int(run.rng.integers(2**63))
    plan = Plan(data, pilot.regression, cv.folds, sigma, method, run.draws, prob, entropy)
    with workers(cell_record, plan, n_jobs, "Cells of λ × T", run.progressbar) as solve:
        study = _study(plan, lams, temperatures, solve(tasks))
    _warn_of_failures(study)
    return study
