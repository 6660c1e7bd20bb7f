"""`sample`: NUTS on a PyMC model."""

from typing import TYPE_CHECKING, Any

from ewa_pymc.api.fitting.draws import (
    mark_left_out,
)
from ewa_pymc.api.fitting.methods import Task, draw_chains
from ewa_pymc.api.modelling.origin import is_unchanged, origin_of
from ewa_pymc.inference.samplers.draws import plan_run
from ewa_pymc.inference.samplers.nuts import nuts_options, run_nutpie
from ewa_pymc.inference.samplers.options import check_sampler_options
from ewa_pymc.runtime.threads import serial_blas

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


_GENERAL_TUNE = 1000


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

    check_sampler_options(sampler_options)
    origin, run = origin_of(model), plan_run(draws, chains, seed, progressbar)
    if origin and origin.transport is not None and is_unchanged(model, origin):
        task = Task(origin.data, origin.choice.solution, run, tune, sampler_options)
        idata = draw_chains(task, origin.transport)
        group = idata["posterior"].to_dataset()
        idata["posterior"] = group.rename({name: origin.prefix + str(name) for name in group})
        return idata
    if origin is not None and origin.transport is not None:
        sampler_options = nuts_options(origin.transport) | sampler_options
    start = {} if origin is None else {k: pm.math.as_tensor(v) for k, v in origin.start.items()}
    # When cold, PyMC's jitter would put an offset hundreds of sds from the posterior.
    jittered = {rv for rv in model.free_RVs if model.rvs_to_values[rv].name not in start}
    compiled = nutpie.compile_pymc_model(model, initial_points=start, jitter_rvs=jittered)
    idata = run_nutpie(compiled, run, _GENERAL_TUNE if tune is None else tune, sampler_options)
    if (
        origin is not None
        and (beta := idata["posterior"].data_vars.get(origin.prefix + "beta")) is not None
    ):
        mark_left_out(origin.data, beta)
    return idata
