"""NUTS, by nutpie: on any compiled model, and on the transported posterior with no compilation."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.inference.ep.propagation import Approximation
from ewa_pymc.inference.samplers.draws import Run
from ewa_pymc.inference.samplers.estimate import Estimate, estimate_from
from ewa_pymc.inference.samplers.sums import Sums, add_batch, comparable
from ewa_pymc.inference.transport.batch import Batch
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.inference.transport.scan import DELTA
from ewa_pymc.inference.transport.writer import Writer, write_replayed
from ewa_pymc.runtime.threads import available_cores, map_on_cores, serial_blas
from ewa_pymc.runtime.types import Array

if TYPE_CHECKING:
    import xarray as xr

TUNE = 150  # the transported posterior has little left to learn
_BATCH = 64
_SHARP = 4.0
# These would make nutpie return something other than a finished trace, or are ignored by it.
_UNSUPPORTED = ("blocking", "init_mean", "progress_bar", "return_raw_trace", "zarr_store")


def run_nutpie(compiled: Any, run: Run, tune: int, options: dict[str, Any]) -> "xr.DataTree":
    """Sample to the end or raise. Left to itself, nutpie returns a partial trace on Ctrl-C."""
    import nutpie

    if refused := [name for name in _UNSUPPORTED if name in options]:
        raise TypeError(f"The sampler option {refused[0]!r} is not supported.")
    settings: dict[str, Any] = {"cores": min(run.chains, available_cores()), "save_warmup": False}
    with serial_blas():
        try:
            sampler = nutpie.sample(
                compiled,
                draws=run.draws,
                tune=checks.count("tune", tune, 1),
                chains=run.chains,
                seed=int(run.rng.integers(2**63)),
                progress_bar=run.progressbar,
                blocking=False,
                **settings | options,
            )
        except AttributeError as error:
            raise TypeError(f"nutpie does not know this sampler option. {error}") from error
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
        # Few trajectories meet a cliff, so the average acceptance says little about them.
        "target_accept": 0.995 if transport.sharpness.max() > _SHARP else 0.8,
    }


def _replayer(approximation: Approximation, transport: Transport) -> Batch:
    return Batch(transport, _BATCH)


def sample_transported(
    transport: Transport, names: list[str], run: Run, tune: int | None, options: dict[str, Any]
) -> "xr.DataTree":
    """NUTS on z, whose coordinates have these names."""
    from ewa_pymc.inference.samplers.native import native_model

    options = nuts_options(transport) | options
    return run_nutpie(native_model(transport, names), run, TUNE if tune is None else tune, options)


def transported_draws(approximation: Approximation, transport: Transport, z: Array) -> Array:
    """θ by (draw, coordinate), from draws of z by (chain, draw, coordinate)."""
    z = z.reshape(-1, z.shape[-1])
    batch, beta = _replayer(approximation, transport), np.empty_like(z)
    writer = Writer.of(transport, np.ones(z.shape[1]))

    def write(low: int) -> None:
        tails = transport.tails(z[low : low + _BATCH])
        write_replayed(writer, tails, batch.replay(tails).tape[DELTA], beta[low : low + _BATCH])

    map_on_cores(write, range(0, len(z), _BATCH))
    return beta


def estimate_from_chains(
    approximation: Approximation, transport: Transport, z: Array, *, correct: bool
) -> Estimate:
    """The moments of draws of z, shaped (chain, draw, coordinate), in the target's units."""
    z = z.reshape(-1, z.shape[-1])
    batch, starts = _replayer(approximation, transport), range(0, len(z), _BATCH)
    bins_per_batch = 1 if len(starts) >= 32 else 4

    stretches = np.array_split(starts, min(len(starts), 128))
    sums = Sums.zeros(len(stretches) * bins_per_batch, transport)

    def scan(k: int) -> None:
        bins = slice(k * bins_per_batch, (k + 1) * bins_per_batch)
        for low in stretches[k]:
            log_weights = np.where(low + np.arange(_BATCH) < len(z), 0.0, -np.inf)
            trace = batch.replay(transport.tails(z[low : low + _BATCH]))
            add_batch(batch.transport.scan, trace, log_weights, sums, bins)

    map_on_cores(scan, range(len(stretches)))
    with serial_blas():
        return estimate_from(transport, comparable(sums, len(sums.weight)), len(z), correct=correct)
