"""Each method's way from a cell to a fit, and what NUTS falls back on."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ewa_pymc.api.assemble import assemble, deterministic_estimate, in_user_units
from ewa_pymc.api.draws import sample_by_importance, sample_by_nuts
from ewa_pymc.inference.diagnostics.judge import judge, judge_approximation, judge_weights
from ewa_pymc.inference.diagnostics.verdict import LEAST_ESS, Diagnostics
from ewa_pymc.inference.samplers.draws import Run
from ewa_pymc.inference.samplers.nuts import TUNE, estimate_from_chains
from ewa_pymc.inference.transport.build import transport_for_nuts
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.results.fit import Fit
from ewa_pymc.selection.cell import Cell

if TYPE_CHECKING:
    import xarray as xr

METHODS = ("nuts", "importance", "ep")
_CAREFUL_ACCEPTANCE = 0.998


def fit_from_chains(cell: Cell, transport: Transport, idata: "xr.DataTree") -> Fit:
    """The fit from NUTS draws of the transported posterior."""
    assert cell.approximation is not None
    diagnostics = judge(idata)
    z = idata["posterior"]["z"].transpose("chain", "draw", ...).to_numpy()
    estimate = estimate_from_chains(cell.approximation, transport, z, correct=diagnostics.ok)
    idata = idata.copy()  # z has served, and would double what a fit holds and saves
    idata["posterior"] = idata["posterior"].to_dataset().drop_dims("coordinate")
    return assemble(cell, "nuts", in_user_units(cell.target, estimate), diagnostics, idata)


def _by_importance(cell: Cell, run: Run) -> Fit:
    assert cell.approximation is not None
    estimate, idata = sample_by_importance(
        cell.target, cell.approximation, run, lambda log_weights: judge_weights(log_weights).ok
    )
    return assemble(cell, "importance", in_user_units(cell.target, estimate), judge(idata), idata)


def _by_nuts(cell: Cell, run: Run, tune: int | None, options: dict[str, Any]) -> Fit:
    ep = cell.approximation
    assert ep is not None
    transport = transport_for_nuts(ep)

    def attempt(tune: int | None, options: dict[str, Any]) -> Fit:
        return fit_from_chains(
            cell, transport, sample_by_nuts(cell.target, ep, transport, run, tune, options)
        )

    fit = attempt(tune, options)
    if fit.diagnostics.ok or run.draws * run.chains < 2 * LEAST_ESS:  # no retry adds draws
        return fit
    history = ["NUTS was run again with longer tuning and smaller steps. " + _faults(fit)]
    acceptance = max(options.get("target_accept", 0), _CAREFUL_ACCEPTANCE)
    del fit  # its draws may be large
    fit = attempt(3 * max(tune or 0, TUNE), options | {"target_accept": acceptance})
    if not fit.diagnostics.ok:
        history.append("Importance draws replaced the second NUTS run. " + _faults(fit))
        del fit
        fit = _by_importance(cell, run)
    return replace(fit, diagnostics=replace(fit.diagnostics, history=tuple(history)))


def _faults(fit: Fit) -> str:
    return "Its fault: " + " ".join(fit.diagnostics.reasons)


def fit_cell(cell: Cell, method: str, run: Run, tune: int | None, options: dict[str, Any]) -> Fit:
    """The fit by `method`; the Lasso at T = 0. A failed verdict is recorded but not warned of."""
    if cell.approximation is None:
        return assemble(cell, "lasso", deterministic_estimate(cell), Diagnostics())
    if method == "ep":
        diagnostics = judge_approximation(
            cell.approximation, cell.target.problem.informative_features
        )
        return assemble(cell, "ep", deterministic_estimate(cell), diagnostics)
    if method == "importance":
        return _by_importance(cell, run)
    return _by_nuts(cell, run, tune, options)
