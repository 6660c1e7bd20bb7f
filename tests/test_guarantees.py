import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import ewa_pymc as ewa


def bounds(X, beta, sigma=1.0, *arguments, **options):
    return ewa.oracle_bounds(
        X, beta, sigma, *arguments, **{"seed": 0, "progressbar": False} | options
    )


def test_the_bounds_hold_with_18_and_fail_with_10_as_often_as_theory_says():
    p, runs = 200, 400
    X, _, beta = ewa.simulate(p, p, 1, design="orthonormal", signal=2, seed=0)
    table = bounds(X, beta, kappa=1, runs=runs)
    assert table["lasso_holds"].mean() >= 0.95
    assert table["ewa_holds"].mean() >= 0.95
    assert ((table["H"] > 0) & (table["H"] <= table["H_bound"])).all()

    # The Lasso's one error is λ plus a normal, in units of σ/√n.
    log = math.log(p / 0.05)
    expected = norm.sf(math.sqrt(10 * log) - math.sqrt(8 * log))
    failed = (table["lasso_loss"] > table["lasso_bound"] * 10 / 18).mean()
    assert failed == pytest.approx(expected, abs=4 * math.sqrt(expected * (1 - expected) / runs))
    assert failed > 0.05


def test_losses_have_their_closed_form_when_rows_are_compressed():
    X, _, beta = ewa.simulate(300, 10, 2, design="orthonormal", signal=3, seed=0)
    table = bounds(X * np.arange(1, 11), beta / np.arange(1, 11), 2.0, 0, runs=300, factor=10)
    lam = 2 * 2 * math.sqrt(2 * math.log(10 / 0.05) / 300)
    assert table.attrs == pytest.approx({"lam": lam, "kappa": 1})
    assert table["lasso_bound"][0] == pytest.approx(10 * 2 * 4 * math.log(10 / 0.05) / 300)
    loss = table["lasso_loss"]
    assert loss.mean() == pytest.approx(2 * (lam**2 + 4 / 300), abs=4 * loss.sem())
    assert (table["ewa_loss"] == loss).all()


def test_a_sparser_oracle_pays_for_what_it_leaves_out():
    X = ewa.simulate(50, 5, 0, design="orthonormal", seed=0).X
    table = bounds(X, [0.1, -3, 0, 0.2, 0], sparsity=1, runs=1)
    assert table["lasso_bound"][0] == pytest.approx(0.1**2 + 0.2**2 + 18 * math.log(100) / 50)
    assert table["ewa_bound"][0] == pytest.approx(table["lasso_bound"][0] + 2 * table["H"][0])


def test_kappa_is_the_least_eigenvalue_or_is_asked_for():
    X, _, beta = ewa.simulate(40, 6, 2, rho=0.7, seed=0)
    scaled = X / np.sqrt(np.mean(X**2, axis=0))
    least = np.linalg.eigvalsh(scaled.T @ scaled / 40)[0]
    assert bounds(X, beta, runs=1).attrs["kappa"] == pytest.approx(least)
    with pytest.raises(ValueError, match="kappa is needed"):
        bounds(X[:4], beta)


@given(st.integers(3, 20), st.integers(1, 30), st.floats(0, 0.9), st.floats(-5, 1))
def test_h_lies_between_zero_and_p_tau(n, p, rho, log_temperature):
    X, _, beta = ewa.simulate(n, p, 1, rho=rho, seed=n * p)
    table = bounds(X, beta, 0.5, 10**log_temperature, kappa=1, runs=2)
    assert table["H_bound"][0] == pytest.approx(p * 0.25 * 10**log_temperature / n)
    assert ((table["H"] >= 0) & (table["H"] <= table["H_bound"])).all()


def test_simulations_do_not_depend_on_the_workers():
    X, _, beta = ewa.simulate(30, 8, 2, seed=0)
    pd.testing.assert_frame_equal(bounds(X, beta, runs=6, n_jobs=2), bounds(X, beta, runs=6))


LAGS = abs(np.subtract.outer(range(7), range(7)))
SAME_BLOCK = np.equal.outer(np.arange(7) // 3, np.arange(7) // 3)


@pytest.mark.parametrize(
    ("options", "covariance"),
    [
        ({}, np.eye(7)),
        ({"rho": -0.6}, (-0.6) ** LAGS),
        ({"rho": 0.6, "design": "block", "block_size": 3}, 0.6 * SAME_BLOCK + 0.4 * np.eye(7)),
        ({"design": "orthonormal"}, np.eye(7)),
    ],
)
def test_designs_have_their_covariance(options, covariance):
    n = 20_000
    X, y, beta = ewa.simulate(n, 7, 3, seed=0, sigma=0.5, signal=4, **options)
    np.testing.assert_allclose(X.T @ X / n, covariance, atol=4 * math.sqrt(2 / n))
    assert np.std(y - X @ beta) == pytest.approx(0.5, rel=4 / math.sqrt(2 * n))
    assert np.count_nonzero(beta) == np.sum((abs(beta) >= 4) & (abs(beta) <= 8)) == 3


def test_a_real_design_is_standardised_and_loses_its_constant_columns():
    real = np.random.default_rng(0).exponential(size=(30, 4))
    X, y, beta = ewa.simulate(30, 4, 2, design=np.insert(real, 1, 0.1, axis=1), sigma=0, seed=0)
    np.testing.assert_allclose(X, (real - real.mean(0)) / real.std(0))
    np.testing.assert_array_equal(y, X @ beta)
    assert ewa.simulate(12, 3, 1, design=real).X.shape == (12, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sparsity": 7}, "sparsity must be at most"),
        ({"rho": 1.5}, "rho must lie"),
        ({"rho": -0.5, "design": "block"}, "rho must not be negative"),
        ({"rho": 0.5, "design": "orthonormal"}, "rho has no effect"),
        ({"block_size": 2}, "block_size has no effect"),
        ({"design": "orthonormal"}, "needs p ≤ n"),
        ({"design": "toeplitz"}, "design must be one of"),
        ({"design": np.eye(3)}, "at least 5 rows"),
        ({"design": np.eye(5)}, "only 5 columns"),
    ],
)
def test_simulate_names_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        ewa.simulate(**{"n": 5, "p": 6, "sparsity": 1} | options)
