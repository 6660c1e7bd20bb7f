"""What `fit` promises beside the numbers: invariance, seeds, summaries, retries and errors."""

import subprocess
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from truth import regression

import ewa_pymc as ewa

X, Y = regression(25, 40)
METHODS = ["ep", "importance", "nuts"]


def fit(X=X, y=Y, method="ep", seed=0, **options):
    settings = {"lam": 0.2, "temperature": 0.05, "sigma": 1.0, "progressbar": False} | options
    return ewa.fit(X, y, method=method, seed=seed, **settings)


def assert_same_posterior(result, expected, columns=slice(None), scale=1.0):
    error = 4.5 * np.hypot(result.mcse * scale, expected.mcse[columns])
    gap = abs(result.coef * scale - expected.coef[columns])
    assert (gap < error + 1e-6 * expected.sd[columns]).all()
    np.testing.assert_allclose(result.lasso * scale, expected.lasso[columns], atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_shifts_scales_and_order_change_only_what_they_should(method):
    plain = fit(method=method)
    shift, scale, order = np.zeros(40), np.ones(40), np.random.default_rng(0).permutation(40)
    shift[0], scale[1] = 100, 1e-8
    changed = fit((X * scale + shift)[:, order], Y + 1e6, method)
    assert_same_posterior(changed, plain, order, scale[order])
    first = changed.coef[order == 0][0]
    assert changed.intercept == pytest.approx(1e6 - 100 * first, abs=1e-6)
    predictions = changed.predict((X * scale + shift)[:, order]) - 1e6
    np.testing.assert_allclose(predictions, X[:, order] @ (changed.coef * scale[order]), atol=1e-7)


def test_defaults_follow_shifts_scales_and_order():
    order = np.random.default_rng(0).permutation(40)
    plain, changed = (
        ewa.fit(X, Y, method="ep"),
        ewa.fit(X[:, order] + 100, 1e3 * Y + 1e6, method="ep"),
    )
    assert plain.temperature == changed.temperature == 1 / 40
    assert changed.lam == pytest.approx(1e3 * plain.lam, rel=1e-6)
    assert_same_posterior(changed, plain, order, 1e-3)


@given(log_scale=st.floats(-6, 6), log_heat=st.floats(-3, 3), seed=st.integers(0, 99))
def test_the_posterior_depends_on_sigma_and_temperature_only_through_tau(log_scale, log_heat, seed):
    X, y = regression(12, 20, seed=seed)
    scale, heat = 10**log_scale, 10**log_heat
    changed = fit(
        X, scale * y, lam=0.2 * scale, temperature=0.05 * heat, sigma=scale / np.sqrt(heat)
    )
    assert_same_posterior(changed, fit(X, y), scale=1 / scale)


@pytest.mark.parametrize("method", ["importance", "nuts"])
def test_a_seed_fixes_the_draws_whatever_the_cores(method, monkeypatch):
    def draws(seed, cores):
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", cores)
        return fit(method=method, seed=seed).idata["posterior"]["beta"]

    first = draws(1, 1)
    assert first.sizes == {"chain": 4, "draw": 1000, "feature": 40}
    np.testing.assert_array_equal(first, draws(1, 3))
    assert not np.array_equal(first, draws(2, 1))


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_column_reports_its_prior(method):
    result, without = fit(np.c_[X, np.full(25, 0.1)], method=method), fit(method=method)
    np.testing.assert_array_equal(result.coef, np.r_[without.coef, 0])
    prior_scale = 0.05 / 25 / 0.2
    assert result.sd[-1] == pytest.approx(np.sqrt(2) * prior_scale)
    standard_error = prior_scale * np.sqrt(0.05 * 0.95 / 4000) / 0.05
    np.testing.assert_allclose(
        result.credible_interval(0.9)[-1],
        prior_scale * np.log(10) * np.array([-1, 1]),
        atol=4 * standard_error,
    )


def test_a_summary_is_short_and_puts_the_largest_effects_first():
    wide, y = regression(30, 4000, rho=0)
    wide[:, 5] *= 1e-9  # a huge coefficient in these units, but no effect
    result = fit(wide, y, lam=0.4, temperature=1 / 4000)
    table = result.summary()
    assert len(table) == 20
    assert table.index[0] == "x0"
    assert "x5" not in table.index
    assert len(result.summary(None)) == 4000
    assert len(repr(result).splitlines()) < 20


def test_a_short_run_warns_at_the_callers_line():
    with pytest.warns(ewa.ConvergenceWarning, match="Too few effective draws") as caught:
        result = fit(method="nuts", draws=20)
    assert not result.diagnostics.ok
    assert caught[0].filename == __file__


def test_a_failed_nuts_run_is_retried_and_then_replaced():
    # With so small a limit on the energy error, trajectories diverge however they are tuned.
    result = fit(method="nuts", max_energy_error=1e-4, maxdepth=3, draws=250)
    assert (result.method, result.diagnostics.ok) == ("importance", True)
    assert len(result.diagnostics.history) == 2
    assert all("diverged" in attempt for attempt in result.diagnostics.history)
    assert "replaced" in repr(result)


def test_ep_says_when_it_has_not_converged(monkeypatch):
    monkeypatch.setattr("ewa_pymc.inference.ep.propagation._MOST_ITERATIONS", 1)
    with pytest.warns(ewa.ConvergenceWarning, match="did not converge"):
        assert not fit().diagnostics.ok


def test_blas_gets_its_threads_back():
    from threadpoolctl import threadpool_info, threadpool_limits

    fit()
    with threadpool_limits(2, user_api="blas"):
        fit(method="importance")
        assert {i["num_threads"] for i in threadpool_info() if i["user_api"] == "blas"} == {2}


def with_entry(array, value):
    changed = array.copy()
    changed.flat[3] = value
    return changed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": with_entry(X, np.nan)}, r"X .*NaN"),
        ({"X": with_entry(X, np.inf)}, r"X .*infinit"),
        ({"y": with_entry(Y, np.nan)}, r"y .*NaN"),
        ({"y": Y[1:]}, r"y has 24 .* 25 rows"),
        ({"X": X[:, 0]}, r"X must be two-dimensional"),
        ({"X": np.ones((25, 2))}, r"X has no column that varies"),
        ({"lam": 0}, r"lam must be positive"),
        ({"lam": np.nan}, r"lam must be"),
        ({"temperature": -1}, r"temperature must be zero or positive"),
        ({"sigma": 0}, r"sigma must be positive"),
        ({"method": "gibbs"}, r"method must be one of"),
        ({"penalty_factor": -np.ones(40)}, r"penalty_factor must not be negative"),
        ({"penalty_factor": np.zeros(40)}, r"penalty_factor is 0 for 40 columns of rank 24"),
        ({"seed": -1}, r"seed must be"),
        ({"method": "nuts", "draws": 2.5}, r"draws must be a whole number"),
        ({"method": "nuts", "tune": -1}, r"tune must be a whole number"),
        ({"draws": 100}, r"draws has no effect"),
        ({"method": "importance", "target_accept": 0.9}, r"target_accept has no effect"),
    ],
)
def test_bad_input_names_the_argument_and_the_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(**arguments)


def test_a_new_process_compiles_nothing_and_loads_no_more_than_it_needs():
    with warnings.catch_warnings(action="ignore"):
        for method in METHODS:
            fit(method=method)  # fills the cache on disk
    script = """
import sys
import numpy as np
from numba.core import event
import ewa_pymc as ewa

rng = np.random.default_rng(0)
with event.install_recorder("numba:run_pass") as passes:
    ewa.fit(rng.random((9, 4)), rng.random(9), method="ep")
    assert not {"pandas", "matplotlib", "pymc", "xarray"} & set(sys.modules)
    for n, p, lam, temperature in [(12, 30, 0.1, 0.01), (40, 7, 0.03, 1.0)]:
        for method in ("nuts", "importance"):
            ewa.fit(rng.random((n, p)), rng.random(n), lam, temperature, 1.0, method)
print(len(passes.buffer))
"""
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert run.stdout.split()[-1:] == ["0"], run.stderr


@pytest.mark.parametrize("temperature", [1e-2, 1e-8, 1e-13])
def test_more_free_copies_than_rows_still_give_the_lasso_in_the_limit(temperature):
    base, _ = regression(8, 4)
    copies, y = np.repeat(base, 10, axis=1), base @ [1.0, -2, 3, 1]
    with warnings.catch_warnings(action="ignore", category=ewa.ConvergenceWarning):
        result = fit(copies, y, lam=0.01, temperature=temperature, sigma=1e-3)
    np.testing.assert_allclose(result.predict(copies), copies @ result.lasso, atol=1e-3)
