"""`path`: the aggregate over a grid of λ and T."""

from itertools import product
from typing import Any

import numpy as np

from ewa_pymc.api.methods import METHODS
from ewa_pymc.api.path.cells import BY_CELL, BY_FEATURE, Plan, cell_record
from ewa_pymc.api.path.grid import default_lams, default_temperatures, further_lams, given_values
from ewa_pymc.data import checks
from ewa_pymc.data.dataset import read_data
from ewa_pymc.inference.diagnostics.verdict import Diagnostics, warn_unless_ok
from ewa_pymc.inference.lasso import lasso
from ewa_pymc.inference.samplers.draws import plan_run
from ewa_pymc.problem.standardized import Problem, standardized
from ewa_pymc.results.study import LASSO_NAMES, Study
from ewa_pymc.runtime.jobs import check_n_jobs, workers
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.cell import solve_cell
from ewa_pymc.selection.settle import default_sigma


def _tasks(problem: Problem, lams: Array, temperatures: Array) -> list[tuple[float, float, Array]]:
    """Each cell's λ, T and Lasso. Each Lasso is started from the sparser one above it."""
    tasks, mode = [], None
    for lam in lams[::-1].tolist():
        mode = lasso(problem, lam, mode)
        tasks += [(lam, temperature, mode) for temperature in temperatures.tolist()]
    return tasks


def _study(plan: Plan, lams: Array, temperatures: Array, records: list[dict[str, Any]]) -> Study:
    """Label records that run over λ within T. The first row is T = 0, asked for or not."""
    problem = plan.origin.target.problem
    variables: dict[str, Any] = {}
    for name in (*BY_FEATURE, *BY_CELL, "ok", "reason", "method"):
        values = np.array([record.pop(name) for record in records])
        values = values.reshape(-1, len(lams), *values.shape[1:])
        dims = ("temperature", "lam", "feature")[: 3 if name in BY_FEATURE else 2]
        variables[name] = dims, values[-len(temperatures) :]
        if name in LASSO_NAMES:
            variables[LASSO_NAMES[name]] = dims[1:], values[0]
    variables["scale"] = "feature", problem.expand(problem.scales)
    coords = {
        "temperature": temperatures,
        "lam": lams,
        "feature": list(problem.data.schema.features),
    }
    attrs = {"sigma": plan.sigma, "n": problem.n, "prob": plan.prob}
    notes = " ".join(problem.data.schema.notes)
    return Study(variables, coords, attrs | ({"notes": notes} if notes else {}))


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
        By default, 25 in even ratios down from the largest useful λ, and more at either end for
        as long as the leave-one-out error still falls there at some T.
    temperatures : array-like, optional
        By default 0, and four in even ratios from 1/p to 1.
    sigma : float, optional
        One σ serves every cell, so that T means the same throughout. By default, that of `fit`.
    method : {"importance", "ep", "nuts"}
        What gives the mean and the spread. The risks always come from EP.
    prob : float
        The probability inside each credible spread.
    standardize, fit_intercept, penalty_factor, sample_weight, groups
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
    data = read_data(X, y, sample_weight, penalty_factor, groups)
    problem = standardized(data, standardize=standardize, fit_intercept=fit_intercept)
    if temperatures is None:
        temperatures = default_temperatures(problem)
    temperatures = given_values("temperatures", temperatures, or_zero=True)
    if sigma is None:
        sigma = default_sigma(problem)
    sigma = checks.positive("sigma", sigma)

    extend, with_lasso = lams is None, np.union1d(0.0, temperatures)
    pending = default_lams(problem) if extend else lams
    origin = solve_cell(problem, pending[-1], 0.0, sigma)
    plan = Plan(origin, sigma, method, run.draws, prob, int(run.rng.integers(2**63)))
    lams = np.empty(0)
    found: dict[tuple[float, float], dict[str, Any]] = {}
    with workers(cell_record, plan, n_jobs, "Cells of λ × T", run.progressbar) as solve:
        while pending.size:
            tasks, lams = _tasks(problem, pending, with_lasso), np.union1d(lams, pending)
            found.update(zip([task[:2] for task in tasks], solve(tasks), strict=True))
            records = [found[lam, T] for T, lam in product(with_lasso, lams)]
            table = np.array([(record["loo_mse"], record["df"]) for record in records])
            risks, df = table.T.reshape(2, -1, len(lams))
            pending = further_lams(problem, lams, risks, df) if extend else np.empty(0)
    study = _study(plan, lams, temperatures, records)
    _warn_of_failures(study)
    return study
