"""`fit` in steps, for those who want the PyMC model: build it, sample it, summarize the draws."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ewa_pymc.api.fitting.assemble import Answer, assemble
from ewa_pymc.api.fitting.draws import (
    add_pointwise,
    coordinate_names,
    gaussian_intercepts,
    mark_left_out,
)
from ewa_pymc.api.fitting.methods import Task, draw_chains, from_chains
from ewa_pymc.api.fitting.result import Fit
from ewa_pymc.api.inputs import pose
from ewa_pymc.data.dataset import Data
from ewa_pymc.inference.diagnostics.chains import chain_statistics
from ewa_pymc.inference.diagnostics.judge import judge
from ewa_pymc.inference.diagnostics.verdict import warn_unless_ok
from ewa_pymc.inference.samplers.draws import plan_run
from ewa_pymc.inference.samplers.nuts import nuts_options, run_nutpie, transported_draws
from ewa_pymc.inference.samplers.options import check_sampler_options
from ewa_pymc.inference.transport.build import transport_for_nuts
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.losses.regression import Regression
from ewa_pymc.results.moments import Moments, user_units, without_draws
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.selection.settings import Choice, choose

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from ewa_pymc.model.offset import SymbolicOffset

_GENERAL_TUNE = 1000
_MOST_OFFSET_ROUNDS = 5
_EP_ERROR = 0.3  # posterior sds: twice the most by which EP's moments have been seen to err
_SETTLED = 0.02  # a relative change of λ and σ that is not worth another round


@dataclass
class _Origin:
    """What `build_model` leaves in a model."""

    data: Data
    choice: Choice
    transport: Transport | None
    prefix: str  # that a named model gives its variables
    start: dict[str, Any]  # where the enclosing model's variables put the offset at its mode
    variables: set[tuple[str, str]] = field(default_factory=set)


def _variables(model: "pm.Model") -> set[tuple[str, str]]:
    """All that makes up the density, and `beta`, by kind and name."""
    kinds = ("free_RVs", "observed_RVs", "potentials", "deterministics")
    return {(kind, variable.name) for kind in kinds for variable in getattr(model, kind)}


def _origin(model: Any) -> _Origin | None:
    """Also refuses a model that counts y twice."""
    import pymc as pm

    from ewa_pymc.model.origin import origins
    from ewa_pymc.model.posterior import refuse_repeated_response

    if not isinstance(model, pm.Model):
        raise ValueError(f"model must be a PyMC model, not {type(model).__name__}.")
    found = origins(model)
    for origin in found:
        refuse_repeated_response(model, origin.data.response.values, origin.data.kept)
    return found[0] if len(found) == 1 else None


def _is_unchanged(model: "pm.Model", origin: _Origin) -> bool:
    """Whether the model is still exactly the posterior that it was built for."""
    return origin.variables == _variables(model)


def _at_joint_mode(
    data: Data, regression: Regression, offset: "SymbolicOffset", settings: tuple[Any, ...]
) -> Choice:
    """The default settings depend on the offset, and its mode on them, so take turns."""
    choice = choose(regression, *settings)
    for _ in range(_MOST_OFFSET_ROUNDS):
        before = choice.solution.posterior
        offset.move_to_mode(choice.solution, data.kept)
        choice = choose(replace(regression, offset=offset.value[data.kept]), *settings)
        now = choice.solution.posterior
        if np.allclose((before.lam, before.sigma), (now.lam, now.sigma), _SETTLED, 0):
            break
    return choice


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
    family: str | None = None,
    offset: Any = None,
    impute: bool = False,
) -> "pm.Model":
    """Build π_T as a PyMC model: ``beta`` by ``feature``, and potentials that hold −V(β)/T.

    The model works with `sample` and with ``pm.sample``, and can be extended in a ``with`` block.
    Called inside a ``with pm.Model()`` block, it adds its variables to that model and returns it.
    The potentials hold y's loss, so an observed variable that repeats y is refused.

    Parameters
    ----------
    X, y, lam, temperature, sigma
        As in `fit`, with the same defaults. The temperature must be positive.
    reparameterize : bool
        If True, the free variable is ``z``, which is nearly standard normal, and ``beta`` is a
        function of it. If False, ``beta`` itself is free; NUTS then fails at T ≈ 1/p.
    standardize, fit_intercept, penalty_factor, sample_weight, groups, family, impute
        As in `fit`.
    offset : array-like or tensor of shape (n,), optional
        Part of the linear predictor. It may depend on the enclosing model's variables, such as
        group intercepts. Their priors are not tempered, so T is then 1 by default. Predictions
        need the new rows' offset.

    Returns
    -------
    pymc.Model
    """
    import pymc as pm
    from pytensor.graph import Variable

    from ewa_pymc.model.offset import SymbolicOffset
    from ewa_pymc.model.posterior import add_posterior, refuse_repeated_response

    if isinstance(temperature, int | float) and temperature == 0:
        raise ValueError("temperature must be positive to build a model; fit handles T = 0.")
    enclosing = pm.Model.get_context(error_if_none=False)
    is_symbolic = isinstance(offset, Variable)
    if is_symbolic and (enclosing is None or not enclosing.root.free_RVs):
        raise ValueError("A symbolic offset needs build_model to be called inside its own model.")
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
        offset=None if is_symbolic else offset,
        impute=impute,
    )
    model = pm.Model() if enclosing is None else enclosing
    refuse_repeated_response(model, data.response.values, data.kept)

    shift, start = None, {}
    if is_symbolic:
        symbolic = SymbolicOffset(model.root, offset, len(data.kept))
        regression = replace(regression, offset=symbolic.value[data.kept])
        # When cold, the loss would outweigh the priors of the user's variables p times over.
        settings = lam, 1.0 if temperature is None else temperature, sigma
        choice = _at_joint_mode(data, regression, symbolic, settings)
        if temperature is None:
            choice.reasons["temperature"] = "1, since the offset depends on the model's variables."
        data, start = replace(data, offset=symbolic.value[data.kept]), symbolic.point
        shift = offset[np.flatnonzero(data.kept)] - data.offset
    else:
        choice = choose(regression, lam, temperature, sigma)

    solution = choice.solution
    assert solution.ep is not None
    transport = transport_for_nuts(solution.ep, offset=is_symbolic) if reparameterize else None
    origin, theirs = _Origin(data, choice, transport, model.name_for(""), start), _variables(model)
    with model:
        add_posterior(
            data, solution, transport, coordinate_names(data, solution.posterior), shift, origin
        )
    origin.variables = set() if is_symbolic else _variables(model) - theirs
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

    check_sampler_options(sampler_options)
    origin, run = _origin(model), plan_run(draws, chains, seed, progressbar)
    if origin and origin.transport is not None and _is_unchanged(model, origin):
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


def _own_names(origin: _Origin, idata: Any) -> "xr.DataTree":
    """A copy of `idata` in which our variables lack a named model's prefix."""
    posterior = getattr(idata, "children", {}).get("posterior", {})
    if origin.prefix + "beta" not in posterior:
        raise ValueError("idata must be a DataTree whose posterior holds beta.")
    ours = ("beta", "intercept", "z", "z_constant", "z_intercept")
    idata, draws = idata.copy(), posterior.to_dataset()
    idata["posterior"] = draws.rename(
        {origin.prefix + name: name for name in ours if origin.prefix + name in draws}
    )
    if tuple(idata["posterior"]["beta"].indexes.get("feature", ())) != origin.data.schema.features:
        raise ValueError("idata holds other features than the model: it is from another model.")
    mark_left_out(origin.data, idata["posterior"].data_vars["beta"])
    return idata


def _came_through(origin: _Origin, draws: "xr.Dataset") -> bool:
    """Whether the draws have a z that the model's transport maps to their beta."""
    solution = origin.choice.solution
    if "z" not in draws or origin.transport is None or solution.ep is None:
        return False
    z, beta = (draws[name].isel(chain=0, draw=0).to_numpy() for name in ("z", "beta"))
    units, design = user_units(solution.posterior), solution.posterior.regression.design
    mapped = transported_draws(origin.transport, z[None, None])[0, : len(units)]
    gaps = beta[design.informative] / units - mapped
    return bool(np.all(gaps**2 <= 1e-4 * solution.ep.variance[: len(units)]))


def _require_same_posterior(drawn: Moments, approximate: Moments) -> None:
    slack = _EP_ERROR * approximate.sd + 5 * drawn.mcse
    if np.any(abs(np.array([drawn.coef - approximate.coef, drawn.sd - approximate.sd])) > slack):
        raise ValueError("idata was drawn from another model, or at other settings.")


def _plain_answer(idata: "xr.DataTree") -> Answer:
    posterior = idata["posterior"]
    draws = posterior["beta"].transpose("chain", "draw", "feature").to_numpy()
    sd = draws.std(axis=(0, 1), ddof=1)
    moments = Moments(
        intercept=float(posterior["intercept"].mean()) if "intercept" in posterior else 0.0,
        coef=draws.mean(axis=(0, 1)),
        sd=sd,
        mcse=sd / np.sqrt(chain_statistics(draws).ess_mean),
        prob_positive=np.where(sd > 0, (draws > 0).mean(axis=(0, 1)), 0.5),
    )
    return Answer("nuts", moments, judge(idata), idata)


@serial_blas()
def summarize(model: "pm.Model", idata: "xr.DataTree") -> Fit:
    """Turn a model's draws into the result that `fit` gives.

    Parameters
    ----------
    model : pymc.Model
        From `build_model`. If you extended it, the moments are those of your model, while `lasso`
        and the risk estimates still describe the one that was built.
    idata : xarray.DataTree
        From `sample` or ``pm.sample``. Draws that were not made through this model's transport get
        their plain mean.

    Returns
    -------
    Fit

    Warns
    -----
    ConvergenceWarning
        If the verdict is not ok.
    """
    if (origin := _origin(model)) is None:
        raise ValueError("model must come from one call of build_model.")
    idata, solution = _own_names(origin, idata), origin.choice.solution
    posterior, rng = solution.posterior, np.random.default_rng(0)
    if posterior.regression.has_intercept and "intercept" not in idata["posterior"]:
        beta = idata["posterior"]["beta"].transpose("chain", "draw", "feature").to_numpy()
        intercept = ("chain", "draw"), gaussian_intercepts(posterior, beta, rng)
        idata["posterior"] = idata["posterior"].to_dataset().assign(intercept=intercept)
    unchanged = _is_unchanged(model, origin)
    if (
        unchanged
        and origin.transport is not None
        and _came_through(origin, idata["posterior"].to_dataset())
    ):
        answer = from_chains(origin.data, solution, origin.transport, idata)
    else:
        answer = _plain_answer(idata)
        if unchanged and answer.diagnostics.ok:
            _require_same_posterior(answer.moments, without_draws(origin.data, solution))
    if unchanged and answer.idata is not None:
        add_pointwise(origin.data, posterior, answer.idata, rng)
    warn_unless_ok(answer.diagnostics)
    return assemble(origin.data, origin.choice, answer)
