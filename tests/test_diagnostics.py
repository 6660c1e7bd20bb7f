"""The verdict: ArviZ's own values, each fault caught, and no false alarm."""

import arviz as az
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import ewa_pymc as ewa
from ewa_pymc.inference.diagnostics.chains import chain_statistics


def autoregressive(shape, rho, seed=0):
    noise = np.random.default_rng(seed).standard_normal(shape)
    return lfilter([1], [1, -rho], noise, axis=1)


def trace(beta, **stats):
    names = {"feature": [f"gene{j}" for j in range(beta.shape[2])]}
    groups = {"posterior": xr.Dataset({"beta": (("chain", "draw", "feature"), beta)}, names)}
    groups["sample_stats"] = xr.Dataset({k: (("chain", "draw"), v) for k, v in stats.items()})
    return xr.DataTree.from_dict(groups)


def failure(idata):
    with pytest.warns(ewa.ConvergenceWarning):
        verdict = ewa.diagnose(idata)
    assert not verdict.ok
    return " ".join(verdict.reasons)


@given(
    chains=st.integers(2, 5),
    length=st.integers(8, 300),
    rho=st.floats(-0.8, 0.999),
    repeats=st.booleans(),
    seed=st.integers(0, 999),
)
def test_statistics_equal_arvizs(chains, length, rho, repeats, seed):
    draws = np.exp(0.3 * autoregressive((chains, length, 3), rho, seed))
    if repeats:  # as rejected proposals leave
        draws[:, 1::3] = draws[:, :-1:3]
    found, data = chain_statistics(draws), trace(draws)["posterior"].to_dataset()
    np.testing.assert_allclose(found.rhat, az.rhat(data)["beta"], rtol=1e-9)
    np.testing.assert_allclose(found.ess_bulk, az.ess(data)["beta"], rtol=1e-9)
    tail = az.ess(data, method="tail", prob=(0.05, 0.95))["beta"]
    np.testing.assert_allclose(found.ess_tail, tail, rtol=1e-9)
    mcse = draws.std(axis=(0, 1), ddof=1) / np.sqrt(found.ess_mean)
    np.testing.assert_allclose(mcse, az.mcse(data)["beta"], rtol=1e-9)


def test_the_worst_of_4000_good_coefficients_is_no_alarm():
    verdict = ewa.diagnose(trace(autoregressive((4, 1000, 4000), 0.55)))
    assert verdict.statistics["rhat_max"] > 1.01
    assert verdict.ok


@pytest.mark.parametrize(("shift", "scale"), [(1, 1), (0, 2)])
def test_one_stray_chain_is_caught_and_named(shift, scale):
    draws = autoregressive((4, 1000, 200), 0)
    draws[2, :, 77] = shift + scale * draws[2, :, 77]
    assert "R-hat is too high for 1 of 200 coefficients, worst gene77" in failure(trace(draws))


def test_slow_mixing_is_caught():
    reasons = failure(trace(autoregressive((4, 1000, 2), 0.95)))
    assert all(words in reasons for words in ("bulk ESS", "tail ESS", "Monte Carlo error"))


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_frozen_or_broken_chains_are_caught(value):
    draws = autoregressive((4, 500, 2), 0)
    draws[..., 1] = value
    assert failure(trace(draws))


@pytest.mark.parametrize(
    ("stats", "words"),
    [
        ({"diverging": np.arange(4000).reshape(4, -1) == 9}, "diverged"),
        ({"maxdepth_reached": np.ones((4, 1000), bool)}, "tree depth"),
        ({"reached_max_treedepth": np.ones((4, 1000), bool)}, "tree depth"),
        ({"energy": autoregressive((4, 1000), 0.95)}, "E-BFMI"),
    ],
)
def test_each_trajectory_fault_is_caught(stats, words):
    assert words in failure(trace(autoregressive((4, 1000, 2), 0), **stats))


def weighted(weights):
    idata = trace(autoregressive((4, 10, 1), 0))
    idata["importance"] = xr.Dataset({"log_weight": ("proposal", np.log(weights))})
    return idata


def test_weights_need_both_an_effective_size_and_a_light_tail():
    rng = np.random.default_rng(0)
    assert ewa.diagnose(weighted(np.ones(4000))).ok
    assert ewa.diagnose(weighted(rng.lognormal(0, 0.5, 4000))).ok
    assert ewa.diagnose(weighted(1 + 1e-6 * rng.pareto(0.9, 4000))).ok
    few = np.where(np.arange(4000) < 300, rng.uniform(1, 2, 4000), 1e-9)
    assert "weights' ESS" in failure(weighted(few))
    heavy = failure(weighted(1 + 0.02 * rng.pareto(1.0, 4000)))
    assert "Pareto k̂" in heavy
    assert "weights' ESS" not in heavy
