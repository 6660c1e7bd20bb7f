"""Each way to get the posterior, run to completion in its own process.

Imports are inside the functions, because a first call has to pay for its own.
"""

import logging
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.measure import mean_seconds, peak_megabytes, timed
from benchmarks.problems import Case

PRECISION = 0.005  # sds of Monte Carlo error
_PROPOSALS = 20_000
_SECONDS = 4.0  # for which the importance and Gibbs samplers are timed


class Outcome(NamedTuple):
    """`sampling` has set-up and tuning, but no import, compilation or diagnostics."""

    ess: float
    sampling: float
    first_call: float
    next_call: float
    megabytes: float
    converged: bool
    mean: np.ndarray
    to_precision: float  # seconds until every coefficient's error is under PRECISION
    draws: int
    diagnosing: float = np.nan


def _first_fit(case: Case, method: str) -> tuple:
    def call():
        import ewa_pymc as ewa

        return ewa.fit(*case.arguments, method, seed=1, progressbar=False)

    return call, timed(call)[1], peak_megabytes()


def first_fit_seconds(case: Case) -> float:
    return _first_fit(case, "nuts")[1]


def settled(case: Case):
    from ewa_pymc.data.dataset import read_data
    from ewa_pymc.problem.standardized import standardized
    from ewa_pymc.selection.cell import solve_cell

    return solve_cell(standardized(read_data(case.X, case.y)), *case.arguments[2:])


def nuts(case: Case) -> Outcome:
    call, first, megabytes = _first_fit(case, "nuts")
    from ewa_pymc.inference.diagnostics.judge import judge
    from ewa_pymc.inference.samplers.draws import plan_run
    from ewa_pymc.inference.samplers.nuts import sample_transported
    from ewa_pymc.inference.transport.build import transport_for_nuts
    from ewa_pymc.runtime.threads import serial_blas

    @serial_blas()
    def sample():
        ep, run = settled(case).approximation, plan_run(None, None, 1, False)
        return sample_transported(ep, transport_for_nuts(ep), run, None, {})

    (fit, again), (idata, seconds) = timed(call), timed(sample)
    verdict, diagnosing = timed(lambda: judge(idata))
    to_precision = again * max(1, (np.max(fit.mcse / fit.sd) / PRECISION) ** 2)
    ess = verdict.statistics["ess_bulk_min"]
    return Outcome(
        ess, seconds, first, again, megabytes, verdict.ok, fit.coef, to_precision, 4000, diagnosing
    )


def importance(case: Case) -> Outcome:
    call, first, megabytes = _first_fit(case, "importance")
    from ewa_pymc.inference.diagnostics.judge import judge_weights
    from ewa_pymc.inference.samplers.importance import importance_sample
    from ewa_pymc.runtime.threads import serial_blas

    @serial_blas()
    def sample(wanted: int, keep: int = 0, most: int | None = None):
        ep, rng = settled(case).approximation, np.random.default_rng(1)
        return importance_sample(ep, wanted, keep, rng, most_draws=most)

    full = partial(sample, 10**9, 4000, _PROPOSALS)
    verdict = judge_weights(full().log_weights)
    wanted = 620  # the floor under the error, 3/draws, allows no fewer
    while (error := np.max((found := sample(wanted).estimate).mcse / found.sd)) > PRECISION:
        wanted = int(wanted * np.clip((error / PRECISION) ** 2, 1.2, 2))
    fit, again = timed(call)
    return Outcome(
        ess=verdict.statistics["ess"],
        sampling=mean_seconds(full, _SECONDS),
        first_call=first,
        next_call=again,
        megabytes=megabytes,
        converged=verdict.ok,
        mean=fit.coef,
        to_precision=mean_seconds(partial(sample, wanted), _SECONDS / 4),
        draws=_PROPOSALS,
    )


def _of_chains(idata, sampling: float, first: float, again: float, megabytes: float) -> Outcome:
    from ewa_pymc.inference.diagnostics.judge import judge

    verdict, beta = judge(idata), idata["posterior"]["beta"].to_numpy()
    ess = verdict.statistics["ess_bulk_min"]
    to_precision = sampling / ess / PRECISION**2
    mean, draws = beta.mean(axis=(0, 1)), beta.shape[0] * beta.shape[1]
    return Outcome(ess, sampling, first, again, megabytes, verdict.ok, mean, to_precision, draws)


def literal_model(case: Case):
    """The textbook model, as a user of PyMC would write it."""
    import pymc as pm

    with pm.Model() as model:
        beta = pm.Flat("beta", shape=case.X.shape[1])
        loss = pm.math.sum((case.y - case.X @ beta) ** 2) / 2
        penalty = case.lam * len(case.y) * pm.math.sum(abs(beta))
        pm.Potential("criterion", -(loss + penalty) / (case.sigma**2 * case.temperature))
    return model


def literal(adaptation: str, case: Case, budget: float) -> Outcome:
    """`pm.sample`, with fewer than its 1000 + 1000 draws where they would overrun `budget`."""

    def call(length: int):
        import pymc as pm

        logging.getLogger("pymc").setLevel(logging.ERROR)
        options = {} if adaptation == "diag" else {"nuts": {"adaptation": adaptation}}
        with literal_model(case), warnings.catch_warnings(action="ignore"):
            return pm.sample(
                length, tune=length, chains=4, random_seed=1, progressbar=False, **options
            )

    def overhead() -> float:
        idata, seconds = timed(partial(call, 2))
        return seconds - idata["posterior"].attrs["sampling_time"]

    first, again, length = overhead(), overhead(), 63  # a repeated call compiles again
    while True:  # in steps, since the cost of a draw changes with the length of the tuning
        idata = call(length)
        sampling = idata["posterior"].attrs["sampling_time"]
        longer = int(min(1000, 4 * length, length * budget / sampling))
        if longer < min(1.5 * length, 1000) or length == 1000:
            return _of_chains(idata, sampling, first + sampling, again + sampling, peak_megabytes())
        length = longer


def gibbs(name: str, case: Case) -> Outcome:
    """A chain on each core, from the exact Lasso, which is not timed. 5% is burn-in."""

    def load():
        from benchmarks import gibbs

        cell = settled(case._replace(temperature=0))
        target = type(cell.target)(cell.target.problem, *case.arguments[2:])
        return getattr(gibbs, name), target, cell.lasso / target.unit

    (sampler, target, mode), loading = timed(load)
    import xarray as xr

    from ewa_pymc.runtime.threads import available_cores, map_on_cores

    def run(length: int, thin: int) -> np.ndarray:
        draws = np.empty((available_cores(), length, len(mode)))

        def chain(seed: int) -> None:
            rng = np.random.Generator(np.random.SFC64(seed))
            sampler(target.problem.columns, target.y, target.b, mode.copy(), draws[seed], thin, rng)

        map_on_cores(chain, range(len(draws)))
        return draws[:, length // 20 :]

    def outcome(length: int, thin: int) -> Outcome:
        draws, seconds = timed(partial(run, length, thin))
        draws *= target.unit
        megabytes = peak_megabytes()
        if seconds < _SECONDS / 2:
            seconds = mean_seconds(partial(run, length, thin), _SECONDS)
        posterior = xr.Dataset({"beta": (("chain", "draw", "j"), draws)})
        idata = xr.DataTree.from_dict({"posterior": posterior})
        return _of_chains(idata, seconds, loading + seconds, seconds, megabytes)

    loading += timed(partial(run, 1, 1))[1]
    sweeps = int(_SECONDS / (timed(partial(run, 20, 1))[1] / 20))
    length = int(np.clip(min(sweeps, 2e7 / len(mode)), 100, 20_000))
    result = outcome(length, 1)
    # Thinning would understate a fast chain's ESS, and a short run a slow one's.
    return result if result.converged or sweeps < 2 * length else outcome(length, sweeps // length)
