"""`summarize`: from a model's draws to the result that `fit` gives."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ewa_pymc.api.fitting.assemble import Answer, assemble
from ewa_pymc.api.fitting.draws import (
    add_pointwise,
    gaussian_intercepts,
    mark_left_out,
)
from ewa_pymc.api.fitting.methods import from_chains
from ewa_pymc.api.fitting.result import Fit
from ewa_pymc.api.modelling.origin import Origin, is_unchanged, origin_of
from ewa_pymc.inference.diagnostics.chains import chain_statistics
from ewa_pymc.inference.diagnostics.judge import judge
from ewa_pymc.inference.diagnostics.verdict import warn_unless_ok
from ewa_pymc.inference.samplers.nuts import transported_draws
from ewa_pymc.results.moments import Moments, user_units, without_draws
from ewa_pymc.runtime.threads import serial_blas

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


_EP_ERROR = 0.3  # posterior sds: twice the most by which EP's moments have been seen to err


def _own_names(origin: Origin, idata: Any) -> "xr.DataTree":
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


def _came_through(origin: Origin, draws: "xr.Dataset") -> bool:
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
    if (origin := origin_of(model)) is None:
        raise ValueError("model must come from one call of build_model.")
    idata, solution = _own_names(origin, idata), origin.choice.solution
    posterior, rng = solution.posterior, np.random.default_rng(0)
    if posterior.regression.has_intercept and "intercept" not in idata["posterior"]:
        beta = idata["posterior"]["beta"].transpose("chain", "draw", "feature").to_numpy()
        intercept = ("chain", "draw"), gaussian_intercepts(posterior, beta, rng)
        idata["posterior"] = idata["posterior"].to_dataset().assign(intercept=intercept)
    unchanged = is_unchanged(model, origin)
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
    return assemble(origin.data, origin.choice, answer, progressbar=True)
