"""`fit` in steps, for those who want the PyMC model: build it, sample it, summarize the draws."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ewa_pymc.api.assemble import assemble
from ewa_pymc.api.draws import sample_by_nuts
from ewa_pymc.api.methods import fit_from_chains
from ewa_pymc.api.provenance import came_through
from ewa_pymc.data import checks
from ewa_pymc.data.dataset import read_data
from ewa_pymc.inference.diagnostics.chains import chain_statistics
from ewa_pymc.inference.diagnostics.judge import judge
from ewa_pymc.inference.diagnostics.verdict import warn_unless_ok
from ewa_pymc.inference.samplers.draws import plan_run
from ewa_pymc.inference.samplers.estimate import Estimate
from ewa_pymc.inference.samplers.nuts import nuts_options, run_nutpie
from ewa_pymc.inference.transport.build import transport_for_nuts
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.problem.standardized import standardized
from ewa_pymc.results.fit import Fit
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.selection.cell import Cell
from ewa_pymc.selection.settle import settle

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

_GENERAL_TUNE = 1000
_MOST_OFFSET_ROUNDS = 5


class _Origin(NamedTuple):
    """What `build_model` leaves on a model."""

    cell: Cell
    transport: Transport | None
    variables: frozenset[str]
    start: dict[str, Any]  # where the enclosing model's variables put the offset at its mode


def _own_transport(model: "pm.Model") -> Transport | None:
    """The model's transport, if the model is still exactly the posterior that it was built for."""
    origin = getattr(model, "ewa_origin", None)
    unchanged = origin is not None and origin.variables == set(model.named_vars)
    return origin.transport if origin is not None and unchanged else None


@serial_blas()
def build_model(
    X: Any,
    y: Any,
    lam: float | str | None = None,
    temperature: float | str | None = None,
    sigma: float | None = None,
    *,
    reparameterize: bool = True,
    standardize: bool = True,
    fit_intercept: bool = True,
    penalty_factor: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    offset: Any = None,
) -> "pm.Model":
    """Build π_T as a PyMC model: ``beta`` by ``feature``, and a potential that holds −V(β)/T.

    The model works with `sample` and with ``pm.sample``, and can be extended in a ``with`` block.
    Called inside a ``with pm.Model()`` block, it adds its variables to that model and returns it.

    Parameters
    ----------
    X, y, lam, temperature, sigma
        As in `fit`, with the same defaults. The temperature must be positive.
    reparameterize : bool
        If True, the free variable is ``z``, which is nearly standard normal, and ``beta`` is a
        function of it. If False, ``beta`` itself is free; NUTS then fails at T ≈ 1/p.
    standardize, fit_intercept, penalty_factor, sample_weight, groups
        As in `fit`.
    offset : array-like or tensor of shape (n,), optional
        Subtracted from y in V. It may depend on the enclosing model's variables, such as group
        intercepts; their priors are not tempered. `Fit.predict` does not add it.

    Returns
    -------
    pymc.Model
    """
    import pymc as pm
    from pytensor.graph import Variable

    from ewa_pymc.model.graph import add_posterior
    from ewa_pymc.model.offset import SymbolicOffset

    data = read_data(X, y, sample_weight, penalty_factor, groups)
    enclosing = pm.Model.get_context(error_if_none=False)

    def settled(reference: Any) -> Cell:
        shifted = replace(data, y=data.y - reference)
        problem = standardized(shifted, standardize=standardize, fit_intercept=fit_intercept)
        cell = settle(problem, lam, temperature, sigma)
        if cell.approximation is None:
            raise ValueError("temperature must be positive to build a model; fit handles T = 0.")
        return cell

    shift, start = None, {}
    if not isinstance(offset, Variable):
        cell = settled(
            0 if offset is None else checks.vector("offset", offset, len(data.y), "rows")
        )
    elif enclosing is None or not enclosing.free_RVs:
        raise ValueError("A symbolic offset needs build_model to be called inside its own model.")
    else:
        symbolic = SymbolicOffset(enclosing, offset, len(data.y))
        cell = settled(symbolic.value)
        for _ in range(
            _MOST_OFFSET_ROUNDS
        ):  # the default settings and the mode depend on each other
            before = cell.target
            symbolic.move_to_mode(before)
            cell = settled(symbolic.value)
            if np.allclose((before.lam, before.tau), (cell.target.lam, cell.target.tau), 1e-3, 0):
                break
        shift, start = offset - symbolic.value, symbolic.point

    transport = None
    if reparameterize and cell.approximation is not None:
        transport = transport_for_nuts(cell.approximation, offset=shift is not None)
    model = pm.Model() if enclosing is None else enclosing
    theirs = set(model.named_vars)
    add_posterior(model, cell.target, transport, shift)
    model.ewa_origin = _Origin(cell, transport, frozenset(model.named_vars) - theirs, start)
    return model


@serial_blas()
def sample(
    model: "pm.Model",
    draws: int | None = None,
    *,
    tune: int | None = None,
    chains: int | None = None,
    seed: Any = None,
    progressbar: bool = True,
    **sampler_options: Any,
) -> "xr.DataTree":
    """Sample a model by NUTS. Ctrl-C raises; it never leaves a partial result.

    A reparameterised model that is still as `build_model` made it runs on a density that is
    already compiled. Any other is compiled first, which takes some seconds.

    Parameters
    ----------
    model : pymc.Model
    draws, chains : int, optional
        1000 draws in each of 4 chains by default.
    tune : int, optional
        Tuning draws for each chain: 150 by default, or 1000 for a model that must be compiled.
    seed : int or numpy.random.Generator, optional
    progressbar : bool
    **sampler_options
        For ``nutpie.sample``, such as ``target_accept``. Unknown ones raise a TypeError.

    Returns
    -------
    xarray.DataTree
        ``posterior["beta"]`` is in the user's units, by chain, draw and feature.
    """
    import nutpie
    import pymc as pm

    if not isinstance(model, pm.Model):
        raise ValueError(f"model must be a PyMC model, not {type(model).__name__}.")
    run = plan_run(draws, chains, seed, progressbar)
    if (transport := _own_transport(model)) is not None:
        approximation = model.ewa_origin.cell.approximation
        return sample_by_nuts(
            model.ewa_origin.cell.target, approximation, transport, run, tune, sampler_options
        )
    origin = getattr(model, "ewa_origin", None)
    if origin is not None and origin.transport is not None:
        sampler_options = nuts_options(origin.transport) | sampler_options
    start = {} if origin is None else {k: pm.math.as_tensor(v) for k, v in origin.start.items()}
    # When cold, PyMC's jitter would put an offset hundreds of sds from the posterior.
    jittered = {rv for rv in model.free_RVs if model.rvs_to_values[rv].name not in start}
    compiled = nutpie.compile_pymc_model(model, initial_points=start, jitter_rvs=jittered)
    return run_nutpie(compiled, run, _GENERAL_TUNE if tune is None else tune, sampler_options)


def _plain_estimate(beta: "xr.DataArray") -> Estimate:
    draws = beta.transpose("chain", "draw", "feature").to_numpy()
    sd = draws.std(axis=(0, 1), ddof=1)
    mcse = sd / np.sqrt(chain_statistics(draws).ess_mean)
    return Estimate(draws.mean(axis=(0, 1)), sd, mcse, (draws > 0).mean(axis=(0, 1)))


def _require_beta(model: "pm.Model", idata: Any) -> None:
    posterior = getattr(idata, "children", {}).get("posterior", {})
    if "beta" not in posterior:
        raise ValueError("idata must be a DataTree whose posterior holds beta.")
    features = tuple(posterior["beta"].indexes.get("feature", ()))
    if features != model.ewa_origin.cell.target.problem.data.schema.features:
        raise ValueError("idata holds other features than the model: it is from another model.")


@serial_blas()
def summarize(model: "pm.Model", idata: "xr.DataTree") -> Fit:
    """Turn a model's draws into the result that `fit` gives.

    Parameters
    ----------
    model : pymc.Model
        From `build_model`. If you extended it, the moments are those of your model, while `lasso`
        and the risk estimates still describe the one that was built.
    idata : xarray.DataTree
        From `sample` or ``pm.sample``.

    Returns
    -------
    Fit

    Warns
    -----
    ConvergenceWarning
        If the verdict is not ok.
    """
    if not hasattr(model, "ewa_origin"):
        raise ValueError("model must come from build_model.")
    cell, transport = model.ewa_origin.cell, _own_transport(model)
    _require_beta(model, idata)
    if transport is not None and came_through(
        cell.target, transport, cell.approximation, idata["posterior"]
    ):
        result = fit_from_chains(cell, transport, idata)
    else:
        estimate = _plain_estimate(idata["posterior"].to_dataset()["beta"])
        result = assemble(cell, "nuts", estimate, judge(idata), idata)
    warn_unless_ok(result.diagnostics)
    return result
