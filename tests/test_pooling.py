"""Columns pooled with their neighbours, for the average."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Lasso
from truth import regression

import ewa_pymc as ewa
from ewa_pymc.data.dataset import read_data
from ewa_pymc.problem.standardized import standardized
from ewa_pymc.selection import pooling
from ewa_pymc.selection.background import Mixed
from ewa_pymc.selection.cell import solve_cell


def noisy_measures(n, things, each, noise, seed=0):
    """Columns that measure some things, in either direction, and a y that depends on three."""
    rng = np.random.default_rng(seed)
    truth = rng.standard_normal((n, things))
    X = truth.repeat(each, axis=1) + noise * rng.standard_normal((n, things * each))
    y = truth[:, :3].sum(axis=1) + rng.standard_normal(n) / 2
    return X * rng.choice([-1, 1], things * each), y


def pools_of(X, y, neighbours=4, **data):
    return pooling.pooled(standardized(read_data(X, y, **data)), neighbours)


@pytest.mark.parametrize(("n", "things"), [(30, 50), (80, 4), (30, 1)])
def test_a_cell_is_scikit_learns_lasso_on_pools_made_by_hand(n, things):
    X, y = noisy_measures(n, things, 3, 0.7)
    scaled, r = (X - X.mean(0)) / X.std(0), np.corrcoef(X.T)
    near = abs(r) >= np.sort(abs(r))[:, -5:][:, :1]
    real = abs(r) > max(np.tanh(np.sqrt(4 * np.log(3 * things) / (n - 3))), 0.3)
    weights = near * real * r * abs(r) ** 3
    pools = scaled @ weights.T
    pools /= pools.std(0)
    expected = Lasso(0.1, tol=1e-14, max_iter=10**6).fit(pools, y)
    problem = pools_of(X, y)
    coef = problem.to_user(solve_cell(problem, 0.1, 0.0, 1.0).coef)
    assert expected.coef_.any()
    assert X @ coef + problem.intercept(coef) == pytest.approx(expected.predict(pools), abs=1e-6)


@given(seed=st.integers(0, 999), p=st.integers(2, 40), neighbours=st.integers(1, 6))
def test_ties_between_markers_do_not_depend_on_their_order(seed, p, neighbours):
    rng = np.random.default_rng(seed)
    X, order = rng.permuted(np.tile([0, 1], (p, 4)), axis=1).repeat(8, axis=1).T, rng.permutation(p)
    given_order, moved = (
        pools_of(columns, np.arange(64), neighbours) for columns in (X, X[:, order])
    )
    gram = given_order.columns @ given_order.columns.T
    assert moved.columns @ moved.columns.T == pytest.approx(gram[np.ix_(order, order)], abs=1e-9)


def test_a_pool_is_no_way_round_a_penalty():
    X, y = noisy_measures(60, 25, 4, 0.5)
    factors = np.r_[1e6, 0, np.ones(98)]
    result = ewa.average(X, y, penalty_factor=factors)
    assert result.members.query("pooled")["weight"].sum() > 0.1
    assert abs(result.coef[0]) < 1e-5
    shares = pools_of(X, y, penalty_factor=factors).shares.toarray()
    assert np.count_nonzero(shares[1]) == np.count_nonzero(shares[:, 1]) == 1


def test_a_search_within_a_window_finds_near_copies(monkeypatch):
    X, y = noisy_measures(30, 600, 2, 0.01)
    expected = pools_of(X, y, 1).columns
    monkeypatch.setattr(pooling, "_WINDOW", 500)
    assert pools_of(X, y, 1).columns == pytest.approx(expected)


def test_held_out_groups_have_no_part_in_their_pools():
    X, y = noisy_measures(24, 10, 4, 0.7)
    groups = np.arange(24) % 3
    whole, rest = (
        solve_cell(Mixed.of(problem, 0.01), 0.2, 0.0, 1.0)
        for problem in (pools_of(X, y, groups=groups), pools_of(X[groups > 0], y[groups > 0]))
    )
    coef = rest.target.problem.to_user(rest.coef)
    expected = y - X @ coef - rest.target.problem.intercept(coef)
    assert whole.quick_residuals[groups == 0] == pytest.approx(expected[groups == 0])


@pytest.mark.parametrize(("n", "p"), [(2000, 5), (40, 300)])
def test_unrelated_columns_are_not_fitted_twice(n, p):
    assert not ewa.average(*regression(n, p, rho=0)).members["pooled"].any()


def test_pools_pay_where_columns_are_noisy_measures():
    logs = []
    for seed in range(12):
        X, y = noisy_measures(560, 40, 5, 0.7, seed)
        results = (ewa.average(X[:60], y[:60], neighbours=count) for count in (4, 0))
        pooled, plain = (np.mean((result.predict(X[60:]) - y[60:]) ** 2) for result in results)
        logs.append(np.log(pooled / plain))
    assert np.mean(logs) + 2 * np.std(logs, ddof=1) / np.sqrt(len(logs)) < np.log(0.95)
