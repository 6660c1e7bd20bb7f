"""The average over λ and T."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from truth import orthonormal, orthonormal_moments, regression

import ewa_pymc as ewa
from ewa_pymc.approximation import ep


def test_it_is_the_weighted_sum_of_the_members_it_lists():
    X, y = orthonormal(p=5)
    result, expected = ewa.average(X, y, sigma=1.0), 0
    members = result.members.query("weight > 1e-4")
    for temperature, lam, relaxed, _, weight in members.itertuples(index=False):
        coef, above = (orthonormal_moments(X, y, v, temperature, 1.0)[0] for v in (lam, lam / 0.75))
        expected += weight * (coef + 3 * relaxed * (coef - above))
    assert result.members["weight"].sum() == pytest.approx(1)
    assert 0.05 < members.query("relaxed")["weight"].sum() < 0.95
    assert result.coef == pytest.approx(expected, abs=0.005)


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


def test_sigma_is_checked():
    with pytest.raises(ValueError, match="sigma"):
        ewa.average(*regression(), sigma=0)
