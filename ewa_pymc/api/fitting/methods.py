"""Each method's way from a solution to an answer, and what a sampler falls back on."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ewa_pymc.api.fitting.assemble import Answer
from ewa_pymc.api.fitting.draws import coordinate_names, posterior_group
from ewa_pymc.data.dataset import Data
from ewa_pymc.data.limits import require_memory
from ewa_pymc.inference.diagnostics.judge import judge, judge_approximation, judge_weights
from ewa_pymc.inference.diagnostics.verdict import LEAST_ESS, Diagnostics
from ewa_pymc.inference.ep.propagation import Approximation
from ewa_pymc.inference.samplers.draws import Run
from ewa_pymc.inference.samplers.importance import importance_sample
from ewa_pymc.inference.samplers.nuts import (
    TUNE,
    estimate_from_chains,
    sample_transported,
    transported_draws,
)
from ewa_pymc.inference.solution import Solution
from ewa_pymc.inference.transport.build import transport_for_nuts
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.results.moments import from_estimate, without_draws

if TYPE_CHECKING:
    import xarray as xr

METHODS = ("nuts", "importance", "ep")
_CAREFUL_ACCEPTANCE = 0.998
_SHORT_PATIENCE = 12  # importance draws for each effective one, where something else can take over


@dataclass(frozen=True)
class Task:
    """A solved posterior, and how much to sample from it."""

    data: Data
    solution: Solution
    run: Run
    tune: int | None = None
    options: dict[str, Any] = field(default_factory=dict)  # for nutpie

    @property
    def ep(self) -> Approximation:
        assert self.solution.ep is not None
        return self.solution.ep

    @property
    def names(self) -> list[str]:
        return coordinate_names(self.data, self.solution.posterior)

    def require_memory(self) -> None:
        require_memory(len(self.data.X), self.data.X.shape[1], self.run.draws * self.run.chains)


def by_ep(task: Task) -> Answer:
    """EP's own moments; the Lasso at T = 0."""
    moments = without_draws(task.data, task.solution)
    if task.solution.ep is None:
        return Answer("lasso", moments, Diagnostics())
    return Answer("ep", moments, judge_approximation(task.ep, task.names))


def by_importance(task: Task, *, patient: bool = True) -> Answer:
    """Draw to an effective size of draws × chains, and lay that many out for ArviZ."""
    import xarray as xr

    task.require_memory()
    run, posterior, size = task.run, task.solution.posterior, task.run.draws * task.run.chains
    sample = importance_sample(
        task.ep,
        size,
        size,
        run.rng,
        most_draws=None if patient else size * _SHORT_PATIENCE,
        progressbar=run.progressbar,
        trusted=lambda log_weights: judge_weights(log_weights).ok,
    )
    groups = {
        "posterior": posterior_group(task.data, posterior, sample.draws, run.chains, run.rng),
        "importance": xr.Dataset({"log_weight": ("proposal", sample.log_weights)}),
    }
    moments = from_estimate(task.data, posterior, sample.estimate)
    verdict = judge_weights(sample.log_weights)
    return Answer("importance", moments, verdict, xr.DataTree.from_dict(groups))


def draw_chains(task: Task, transport: Transport) -> "xr.DataTree":
    """NUTS on z, with `beta` and the `intercept` beside it."""
    task.require_memory()
    idata = sample_transported(transport, task.names, task.run, task.tune, task.options)
    theta = transported_draws(transport, idata["posterior"]["z"].to_numpy())
    draws = posterior_group(
        task.data, task.solution.posterior, theta, task.run.chains, task.run.rng
    )
    idata["posterior"] = idata["posterior"].to_dataset().assign(draws)
    return idata


def from_chains(
    data: Data, solution: Solution, transport: Transport, idata: "xr.DataTree"
) -> Answer:
    """The answer from NUTS draws of the transported posterior."""
    diagnostics = judge(idata)
    z = idata["posterior"]["z"].transpose("chain", "draw", ...)
    estimate = estimate_from_chains(transport, z.to_numpy(), correct=diagnostics.ok)
    idata = idata.copy()  # z has served, and would double what a fit holds and saves
    idata["posterior"] = idata["posterior"].to_dataset().drop_dims([z.dims[-1]])
    return Answer("nuts", from_estimate(data, solution.posterior, estimate), diagnostics, idata)


def _by_nuts(task: Task, *, careful: bool = False) -> Answer:
    if careful:
        acceptance = max(task.options.get("target_accept", 0), _CAREFUL_ACCEPTANCE)
        options = task.options | {"target_accept": acceptance}
        task = replace(task, tune=3 * max(task.tune or 0, TUNE), options=options)
    transport = transport_for_nuts(task.ep)
    return from_chains(task.data, task.solution, transport, draw_chains(task, transport))


def answer(task: Task, method: str) -> Answer:
    """The answer by `method` or, while the verdict fails, by the next attempt. It does not warn."""
    if method == "ep" or task.solution.ep is None:
        return by_ep(task)
    attempts = [
        ("NUTS took over from the importance draws.", lambda: _by_nuts(task)),
        (
            "NUTS was run again with longer tuning and smaller steps.",
            lambda: _by_nuts(task, careful=True),
        ),
        ("Importance draws replaced the second NUTS run.", lambda: by_importance(task)),
    ]
    if method == "importance":
        attempts = [("", lambda: by_importance(task, patient=False)), *attempts[:-1]]
    if task.run.draws * task.run.chains < 2 * LEAST_ESS:  # no retry adds draws
        attempts = attempts[:1]
    found, history = attempts[0][1](), []
    for change, attempt in attempts[1:]:
        if found.diagnostics.ok:
            break
        history.append(f"{change} The fault: {' '.join(found.diagnostics.reasons)}")
        del found  # its draws may be large
        found = attempt()
    return found._replace(diagnostics=replace(found.diagnostics, history=tuple(history)))
