"""The average over λ and T."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, RidgeCV
from truth import orthonormal, orthonormal_moments, regression

import ewa_pymc as ewa
from ewa_pymc.data.dataset import read_data
from ewa_pymc.inference.ep import propagation as ep
from ewa_pymc.problem.standardized import standardized
from ewa_pymc.selection.background import Mixed, with_background
from ewa_pymc.selection.cell import solve_cell


@pytest.mark.parametrize("background", [0, 0.2, 0.6])
def test_it_is_the_weighted_sum_of_the_members_it_lists(background):
    X, y = orthonormal(p=5)
    result, expected = ewa.average(X, y, sigma=1.0, background=background), 0
    members, rest = result.members.query("weight > 1e-4"), 1 - background
    for temperature, lam, relaxed, _, _, weight in members.itertuples(index=False):
        coef, above = (
            orthonormal_moments(X, y, v / rest, temperature / rest, 1.0)[0]
            for v in (lam, lam / 0.75)
        )
        expected += weight * (coef + 3 * relaxed * (coef - above))
    assert result.members["weight"].sum() == pytest.approx(1)
    assert 0.05 < members.query("relaxed")["weight"].sum() < 0.95
    least_squares = X.T @ y / len(y)
    assert result.coef == pytest.approx(rest * expected + background * least_squares, abs=0.005)


def mixed_cell(X, y, lam, temperature, variance=0.01, **data):
    problem = Mixed.of(standardized(read_data(X, y, **data)), variance)
    return solve_cell(problem, lam, temperature, 1.0, tolerance=1e-9)


@pytest.mark.parametrize("p", [8, 60])
def test_the_background_alone_is_a_ridge_fit_that_spends_its_share(p):
    X, y = regression(30, p)
    X = (X - X.mean(0)) / X.std(0)
    problem = with_background(standardized(read_data(X, y)), 0.3)
    cell = solve_cell(problem, 1e3, 0.0, 1.0)
    ridge = RidgeCV([1 / problem.variance], store_cv_results=True).fit(X, y)
    assert problem.to_user(cell.coef) == pytest.approx(ridge.coef_)
    assert cell.quick_residuals**2 == pytest.approx(ridge.cv_results_[:, 0])
    assert cell.training_mse == pytest.approx(np.mean((y - ridge.predict(X)) ** 2))
    assert cell.df - 1 == pytest.approx(problem.background_df) == 0.3 * min(p, 29)


@pytest.mark.parametrize(("p", "temperature"), [(8, 1.0), (40, 0.1), (40, 0.0)])
def test_leverages_beside_a_background_match_finite_differences(p, temperature):
    X, y = regression(20, p)
    factors = np.r_[0, 3, np.ones(p - 2)]
    cell = mixed_cell(X, y, 0.2, temperature, penalty_factor=factors)
    moved = (
        mixed_cell(X, y + d, 0.2, temperature, penalty_factor=factors) for d in 1e-5 * np.eye(20)
    )
    slopes = np.diag([other.residuals - cell.residuals for other in moved]) / 1e-5
    assert cell.df > cell.target.problem.background_df + 2.5
    assert cell.leverage == pytest.approx(1 - slopes, abs=0.01)


def test_held_out_groups_are_refitted_with_the_background():
    X, y = regression(24, 40)
    groups = np.arange(24) % 3
    residuals = mixed_cell(X, y, 0.2, 0.0, groups=groups).quick_residuals[groups == 0]
    rest = mixed_cell(X[groups > 0], y[groups > 0], 0.2, 0.0)
    coef = rest.target.problem.to_user(rest.coef)
    expected = (y - X @ coef - rest.target.problem.intercept(coef))[groups == 0]
    assert residuals == pytest.approx(expected)


def test_a_fold_may_lose_its_only_penalised_column():
    X, y = regression(p=1, signals=1)
    X = np.c_[X, np.eye(30)[0]]
    result = ewa.average(X, y, groups=np.arange(30) % 5, penalty_factor=[0, 1])
    assert result.coef[0] == pytest.approx(LinearRegression().fit(X, y).coef_[0], abs=0.1)


def test_the_background_pays_where_columns_share_factors():
    logs = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        factors = rng.standard_normal((560, 3))
        X = factors @ rng.standard_normal((3, 200)) + 2 * rng.standard_normal((560, 200))
        y = factors.sum(axis=1) + X[:, :3].sum(axis=1) / 2 + rng.standard_normal(560)
        results = (ewa.average(X[:60], y[:60], background=share) for share in (0.2, 0))
        mixed, plain = (np.mean((result.predict(X[60:]) - y[60:]) ** 2) for result in results)
        logs.append(np.log(mixed / plain))
    assert np.mean(logs) + 2 * np.std(logs, ddof=1) / np.sqrt(len(logs)) < 0


def test_it_undoes_the_shrinkage_of_signals_that_stand_out():
    X, y, beta = ewa.simulate(80, 400, 3, seed=0, signal=3)
    least_squares = LinearRegression().fit(X[:, beta != 0], y).coef_
    averaged, single = (
        abs(result.coef[beta != 0] - least_squares).max()
        for result in (ewa.average(X, y), ewa.fit(X, y, method="ep"))
    )
    assert averaged < 0.25 * single


@pytest.mark.parametrize(("p", "signals", "most"), [(400, 4, 0.85), (100, 40, 1.0)])
def test_it_predicts_better_than_the_default_fit(p, signals, most):
    logs = []
    for seed in range(12):
        X, y, _ = ewa.simulate(560, p, signals, seed=seed)
        results = ewa.average(X[:60], y[:60]), ewa.fit(X[:60], y[:60], method="ep")
        ours, single = (np.mean((result.predict(X[60:]) - y[60:]) ** 2) for result in results)
        logs.append(np.log(ours / single))
    assert np.mean(logs) + np.std(logs, ddof=1) / np.sqrt(len(logs)) < np.log(most)


@settings(max_examples=10)
@given(seed=st.integers(0, 999), p=st.integers(1, 60))
def test_units_and_column_order_do_not_matter(seed, p):
    X, y = regression(25, p, signals=1, seed=seed)
    rng = np.random.default_rng(seed)
    order, units = rng.permutation(p), 10 ** rng.uniform(-3, 3, p)
    moved = (X * units + 7)[:, order]
    expected = 100 * ewa.average(X, y).predict(X) - 3
    assert ewa.average(moved, 100 * y - 3).predict(moved) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("p", [5, 50])
def test_integer_weights_are_repeated_rows(p):
    X, y = regression(p=p)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = ewa.average(X.repeat(counts, axis=0), y.repeat(counts))
    assert ewa.average(X, y, sample_weight=counts).coef == pytest.approx(repeated.coef, abs=1e-5)


def test_groups_keep_replicates_from_being_learnt_by_heart():
    X, y, _ = ewa.simulate(540, 100, 3, seed=0)
    groups = np.repeat(np.arange(40), 2)
    twice = X[groups] + 0.01 * np.random.default_rng(0).standard_normal((80, 100))
    grouped, naive = (
        np.mean((ewa.average(twice, y[groups], groups=labels).predict(X[40:]) - y[40:]) ** 2)
        for labels in (groups, None)
    )
    assert grouped < 0.85 * naive


def test_without_a_penalty_it_is_least_squares():
    X, y = regression(p=4)
    result = ewa.average(X + 1, y, penalty_factor=np.zeros(4), fit_intercept=False)
    assert result.coef == pytest.approx(np.linalg.lstsq(X + 1, y)[0], rel=1e-5)
    assert result.intercept == 0


def test_without_standardising_a_small_column_is_penalised_more():
    X, y = regression()
    X[:, 0] /= 1000
    assert abs(ewa.average(X, y, standardize=False).coef[0]) < 1 < 500 < ewa.average(X, y).coef[0]


@pytest.mark.parametrize(("n", "p"), [(40, 5), (40, 100)])
def test_a_response_without_noise_is_recovered(n, p):
    X, _, beta = ewa.simulate(n, p, 3, seed=0)
    assert ewa.average(X, X @ beta).coef == pytest.approx(beta, abs=1e-3)


def test_a_frame_is_predicted_by_name():
    X, y = regression(p=3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(site=np.resize(["x", "y"], 30), one=1.0)
    result = ewa.average(frame, y)
    assert result.predict(frame.iloc[:, ::-1]) == pytest.approx(result.predict(frame))
    assert dict(zip(result.features, result.coef, strict=True))["one"] == 0
    assert f"{len(result.members)} fits" in repr(result)


def test_it_warns_if_its_members_did_not_converge(monkeypatch):
    monkeypatch.setattr(ep, "_MOST_ITERATIONS", 1)
    with pytest.warns(ewa.ConvergenceWarning, match="of the weight"):
        assert not ewa.average(*regression()).diagnostics.ok


@pytest.mark.parametrize(
    ("name", "value"),
    [("sigma", 0), ("background", -0.1), ("background", 1)]
    + [("neighbours", value) for value in (-1, 1.5, 101)],
)
def test_settings_are_checked(name, value):
    with pytest.raises(ValueError, match=name):
        ewa.average(*regression(), **{name: value})
