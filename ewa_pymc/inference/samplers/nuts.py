"""NUTS, by nutpie: on any compiled model, and on the transported posterior with no compilation.

Hoffman and Gelman (2014), "The No-U-Turn sampler: adaptively setting path lengths in Hamiltonian
Monte Carlo".
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.inference.samplers.draws import Run
from ewa_pymc.inference.samplers.estimate import Estimate, estimate_from
from ewa_pymc.inference.samplers.options import check_each_option
from ewa_pymc.inference.samplers.sums import BINS, Sums, bin_width, pooled, sum_batch
from ewa_pymc.inference.transport.batch import BATCH, push_batch, tails_at, write_draws
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.runtime.threads import available_cores, map_on_cores, serial_blas
from ewa_pymc.runtime.types import Array

if TYPE_CHECKING:
    import xarray as xr

TUNE = 150  # the transported posterior has little left to learn
_SHARP = 3.0  # as in `bounds`, where a constraint begins to count


def run_nutpie(compiled: Any, run: Run, tune: int, options: dict[str, Any]) -> "xr.DataTree":
    """Sample to the end or raise. Left to itself, nutpie returns a partial trace on Ctrl-C."""
    import nutpie

    check_each_option(options)
    cores = min(options.get("cores") or run.chains, run.chains, available_cores())
    settings: dict[str, Any] = {"save_warmup": False} | options | {"cores": cores}
    with serial_blas():
        sampler = nutpie.sample(
            compiled,
            draws=run.draws,
            tune=checks.count("tune", tune, 1),
            chains=run.chains,
            seed=int(run.rng.integers(2**63)),
            progress_bar=run.progressbar,
            blocking=False,
            **settings,
        )
        try:
            idata = sampler.wait()
        except BaseException:
            sampler.cancel()
            raise
    for stats in ("sample_stats", "warmup_sample_stats"):
        if stats in idata.children:  # netCDF cannot hold this mix of text and None
            idata[stats] = (
                idata[stats].to_dataset().drop_vars("divergence_message", errors="ignore")
            )
    return idata


def nuts_options(transport: Transport) -> dict[str, Any]:
    """The settings that suit a posterior so near to a standard normal."""
    return {
        # This integrator solves the normal part exactly, so a draw takes about three steps.
        "exact_normal_trajectory": True,
        # With no error to hold it back the step would grow to π, which only sends z to −z.
        "max_step_size": 1.5,
        # Few trajectories meet a sign constraint, so the average acceptance says little about them.
        "target_accept": 0.95 if transport.sharpness.max() > _SHARP else 0.8,
    }


def sample_transported(
    transport: Transport, names: list[str], run: Run, tune: int | None, options: dict[str, Any]
) -> "xr.DataTree":
    """NUTS on z, whose coordinates have these names."""
    from ewa_pymc.inference.samplers.native import native_model

    options = nuts_options(transport) | options
    return run_nutpie(native_model(transport, names), run, TUNE if tune is None else tune, options)


def transported_draws(transport: Transport, z: Array) -> Array:
    """θ by (draw, coordinate), from draws of z by (chain, draw, coordinate)."""
    z = z.reshape(-1, z.shape[-1])
    theta = np.empty(z.shape)

    def write(low: int) -> None:
        delta = push_batch(transport, tails_at(transport, z[low : low + BATCH])).delta
        chosen = np.arange(delta.shape[1])
        write_draws(transport, delta, chosen, theta, low + chosen)

    map_on_cores(write, range(0, len(z), BATCH))
    return theta


def estimate_from_chains(transport: Transport, z: Array, *, correct: bool) -> Estimate:
    """The moments of draws of z, shaped (chain, draw, coordinate), in the target's units."""
    z = z.reshape(-1, z.shape[-1])
    width = bin_width(len(z))

    def sums_from(low: int) -> Sums:
        batch = push_batch(transport, tails_at(transport, z[low : low + BATCH]))
        unweighted = batch._replace(log_weights=np.zeros_like(batch.log_weights))
        return sum_batch(transport.mapping, unweighted, width)

    parts, count = map_on_cores(sums_from, range(0, len(z), BATCH)), -(-len(z) // width)
    # A bin is a stretch of a chain, so that the bins' spread allows for autocorrelation.
    sums = pooled(parts, np.arange(count) * min(count, BINS) // count)
    with serial_blas():
        return estimate_from(transport, sums, len(z), correct=correct)
