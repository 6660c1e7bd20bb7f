"""The checks behind each method's verdict. docs/diagnostics.md derives the thresholds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtri

from ewa_pymc.inference.diagnostics.chains import ChainStatistics, chain_statistics
from ewa_pymc.inference.diagnostics.verdict import (
    LEAST_ESS,
    MOST_NAMED,
    Diagnostics,
    warn_unless_ok,
)
from ewa_pymc.inference.ep.propagation import Approximation
from ewa_pymc.inference.samplers.importance import effective_size
from ewa_pymc.runtime.types import Array

if TYPE_CHECKING:
    import xarray as xr

LEFT_OUT = "left_out"  # an attribute of beta: the positions of the coefficients fixed at zero
_FALSE_ALARM = 1e-3  # the chance that any R-hat of a converged run passes its limit
_USUAL_RHAT_LIMIT = 1.01
_LEAST_BFMI = 0.3
_MOST_SATURATED = 0.01
_LARGEST_K = 0.7
_HARMLESS_SHARE = 1 / LEAST_ESS


def rhat_limits(ess: Array, chains: int) -> Array:
    """The R-hat that no coefficient of a converged run should pass, given its ESS.

    With M half chains, R-hat² − 1 is at most about (M/ESS)·χ²/(M − 1), on M − 1 degrees of freedom.
    Each coefficient has two R-hats, bulk and folded, and all share the false-alarm rate.
    """
    halves = 2 * chains
    quantile = chdtri(halves - 1, _FALSE_ALARM / (2 * len(ess))) / (halves - 1)
    limits = np.sqrt(1 + quantile * halves / np.maximum(ess, LEAST_ESS))
    return np.maximum(limits, _USUAL_RHAT_LIMIT)


def _name_worst(names: Sequence[str], values: Array, badness: Array, failed: Array) -> str:
    worst = [j for j in np.argsort(-badness)[:MOST_NAMED] if failed[j]]
    listed = ", ".join(f"{names[j]} ({values[j]:.4g})" for j in worst)
    return f"for {failed.sum()} of {len(names)} coefficients, worst {listed}"


def _coefficient_reasons(names: Sequence[str], found: ChainStatistics, chains: int) -> list[str]:
    reasons = []
    rhat = np.nan_to_num(found.rhat, nan=np.inf, posinf=np.inf)
    excess = rhat - rhat_limits(np.minimum(found.ess_bulk, found.ess_folded), chains)
    if (excess > 0).any():
        worst = _name_worst(names, rhat, excess, excess > 0)
        reasons.append(f"The chains disagree: R-hat is too high {worst}.")
    for what, ess in (("bulk", found.ess_bulk), ("tail", found.ess_tail)):
        if (ess < LEAST_ESS).any():
            worst = _name_worst(names, ess, -ess, ess < LEAST_ESS)
            reasons.append(f"Too few effective draws: {what} ESS is under {LEAST_ESS} {worst}.")
    if (failed := found.ess_mean < LEAST_ESS).any():
        worst = _name_worst(names, found.ess_mean**-0.5, -found.ess_mean, failed)
        reasons.append(f"The mean's Monte Carlo error is over {LEAST_ESS**-0.5:g} sd {worst}.")
    return reasons


def _trajectory_checks(stats: "xr.Dataset") -> tuple[list[str], dict[str, float]]:
    from arviz_stats.base import array_stats

    reasons, figures = [], {}
    if "diverging" in stats:
        figures["divergences"] = count = float(stats["diverging"].sum())
        if count:
            reasons.append(f"{count:.0f} draws diverged, so part of the posterior may be missed.")
    for name in {"maxdepth_reached", "reached_max_treedepth"} & set(stats):  # nutpie's, PyMC's
        figures["max_depth_share"] = share = float(stats[name].mean())
        if share > _MOST_SATURATED:
            reasons.append(f"{share:.0%} of trajectories were cut short at the largest tree depth.")
    if "energy" in stats:
        with np.errstate(invalid="ignore"):
            figures["bfmi_min"] = bfmi = float(array_stats.bfmi(stats["energy"].to_numpy()).min())
        if not bfmi >= _LEAST_BFMI:
            reasons.append(f"A chain explores energy too slowly: E-BFMI is {bfmi:.2f}.")
    return reasons, figures


def _labelled_draws(posterior: "xr.Dataset") -> list[tuple[list[str], Array]]:
    """Each variable's draws, flattened to (chain, draw, element), with the elements' names."""
    labelled = []
    for name, variable in posterior.items():
        if name in ("z", "z_constant") and "beta" in posterior:  # beta is a function of these
            continue
        draws = variable.transpose("chain", "draw", ...).to_numpy()
        draws = draws.reshape(*draws.shape[:2], -1)
        if name == "beta" and "feature" in variable.coords:
            names = [str(feature) for feature in variable["feature"].to_numpy()]
            judged = ~np.isin(np.arange(len(names)), variable.attrs.get(LEFT_OUT, []))
        else:
            several = draws.shape[2] > 1
            names = [f"{name}[{j}]" if several else str(name) for j in range(draws.shape[2])]
            judged = (draws != draws[:1, :1]).any(axis=(0, 1))  # a fixed quantity is no fault
        if not judged.all():
            names, draws = [names[j] for j in np.flatnonzero(judged)], draws[..., judged]
        if names:
            labelled.append((names, draws))
    return labelled


def judge_chains(idata: "xr.DataTree") -> Diagnostics:
    """The verdict on Markov chains."""
    posterior = idata["posterior"].to_dataset()
    labelled = _labelled_draws(posterior)
    if posterior.sizes["draw"] < 4 or not labelled:
        return Diagnostics(("There are too few distinct draws to judge.",))
    if not all(np.isfinite(draws).all() for _, draws in labelled):
        return Diagnostics(("Some draws are NaN or infinite.",))
    names = [name for group, _ in labelled for name in group]
    found = ChainStatistics(*np.hstack([chain_statistics(draws) for _, draws in labelled]))
    reasons = _coefficient_reasons(names, found, posterior.sizes["chain"])
    figures = {
        "rhat_max": float(found.rhat.max()),
        "ess_bulk_min": float(found.ess_bulk.min()),
        "ess_tail_min": float(found.ess_tail.min()),
        "mcse_max_sd": float(found.ess_mean.min() ** -0.5),
    }
    if "sample_stats" in idata.children:
        more_reasons, more_figures = _trajectory_checks(idata["sample_stats"].to_dataset())
        reasons, figures = reasons + more_reasons, figures | more_figures
    worst = np.argsort(np.minimum(found.ess_bulk, found.ess_tail))[:MOST_NAMED]
    return Diagnostics(tuple(reasons), figures, tuple(names[j] for j in worst))


def judge_weights(log_weights: Array) -> Diagnostics:
    """The verdict on importance weights."""
    from arviz_stats.base import array_stats

    weights = np.exp(log_weights - log_weights.max())
    ess = effective_size(weights)
    largest_share = float(1 / weights.sum())
    k = -np.inf  # a perfect proposal has constant weights, and no tail to fit
    if np.quantile(weights, 0.9) < 1 - 1e-4:
        k = float(array_stats.psislw(-np.maximum(log_weights, log_weights.max() - 700))[1])
    reasons = []
    if not ess >= LEAST_ESS:
        reasons.append(
            f"Too few effective draws: the weights' ESS is {ess:.0f} from {len(weights)} draws, "
            f"under {LEAST_ESS}."
        )
    # k̂ has no scale: it also fires on weights that all lie within a few percent of each other.
    if not k <= _LARGEST_K and largest_share > _HARMLESS_SHARE:
        reasons.append(
            f"A few draws carry too much weight: Pareto k̂ is {k:.2f}, over {_LARGEST_K}, and one "
            f"draw holds {largest_share:.1%} of the total."
        )
    figures = {"ess": ess, "draws": len(weights), "pareto_k": k, "weight_max": largest_share}
    return Diagnostics(tuple(reasons), figures)


def judge_approximation(approximation: Approximation, names: Sequence[str]) -> Diagnostics:
    """The verdict on EP: whether it reached its fixed point."""
    mismatch = approximation.mismatch
    worst = tuple(names[j] for j in np.argsort(-mismatch)[:MOST_NAMED])
    reason = (
        f"Expectation propagation did not converge in {approximation.iterations} iterations: its "
        f"moments still differ by {mismatch.max():.2g} sd, most for {', '.join(worst)}."
    )
    figures = {"iterations": approximation.iterations, "mismatch_max": float(mismatch.max())}
    return Diagnostics(() if approximation.converged else (reason,), figures, worst)


def judge(idata: "xr.DataTree") -> Diagnostics:
    """The verdict on either sampler's draws."""
    if "posterior" not in getattr(idata, "children", ()):
        raise ValueError("idata must be a DataTree with a posterior group, as sampling returns.")
    if "importance" in idata.children:
        return judge_weights(idata["importance"]["log_weight"].to_numpy())
    return judge_chains(idata)


def diagnose(idata: "xr.DataTree") -> Diagnostics:
    """Give one verdict on a set of draws.

    Chains are judged by rank-normalised R-hat, bulk and tail ESS, the mean's Monte Carlo error,
    divergences, tree depth and E-BFMI; importance draws by their weights' ESS and Pareto k̂.

    Parameters
    ----------
    idata : xarray.DataTree
        From `sample`, ``pm.sample`` or ``fit.idata``.

    Returns
    -------
    Diagnostics

    Warns
    -----
    ConvergenceWarning
        If the verdict is not ok.
    """
    diagnostics = judge(idata)
    warn_unless_ok(diagnostics)
    return diagnostics
