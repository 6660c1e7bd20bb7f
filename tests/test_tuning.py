"""The choice of λ, T and σ."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Lasso, LassoCV, LinearRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from truth import regression

import ewa_pymc as ewa
from ewa_pymc.inference.ep import propagation as ep
from ewa_pymc.selection import cell


def fit(X, y, *settings, **named):
    return ewa.fit(X, y, *settings, method="ep", **named)


def largest_lam(X, y):
    return abs(X.T @ y).max() / len(y)


def test_the_default_predicts_as_well_as_a_cross_validated_lasso():
    logs = []
    for seed in range(12):
        X, y, beta = ewa.simulate(60, 100, 5, seed=seed)
        rival = LassoCV(alphas=30, eps=0.01, max_iter=10_000).fit(X, y)
        ours, theirs = (1 + np.sum((coef - beta) ** 2) for coef in (fit(X, y).coef, rival.coef_))
        logs.append(np.log(ours / theirs))
    assert np.mean(logs) < 2 * np.std(logs) / np.sqrt(len(logs)) < 0.1


@pytest.mark.parametrize("temperature", [None, 0, "loo"])
def test_rows_that_alone_carry_a_rare_marker_do_not_decide_lam(temperature):
    logs = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = 1.0 * (rng.random((560, 200)) < 0.04)
        y = X[:, :8] @ rng.normal(0, 5, 8) + rng.standard_normal(560)
        rival = make_pipeline(StandardScaler(), LassoCV(alphas=30, eps=0.01, max_iter=10_000))
        fits = fit(X[:60], y[:60], None, temperature), rival.fit(X[:60], y[:60])
        ours, theirs = (np.mean((each.predict(X[60:]) - y[60:]) ** 2) for each in fits)
        logs.append(np.log(ours / theirs))
    assert np.mean(logs) < 2 * np.std(logs) / np.sqrt(len(logs)) < 0.25


def test_the_fit_says_how_it_was_chosen():
    X, y = regression()
    result = fit(X, y)
    lams, risks, errors = result.risk_curve.T
    assert (np.diff(lams) < 0).all()
    assert lams[-1] < result.lam < lams[0]
    assert np.interp(-result.lam, -lams, risks) < risks.min() + errors[risks.argmin()]
    assert result.temperature == 1 / 50
    rss = np.sum((y - result.predict(X)) ** 2)
    assert result.sigma == pytest.approx(np.sqrt(rss / (30 - result.df)), rel=2e-3)
    assert "leave-one-out" in result.chosen["lam"]
    assert fit(X, y, "loo").lam == result.lam

    again = fit(X, y, result.lam, result.temperature, result.sigma)
    assert again.coef == pytest.approx(result.coef, abs=1e-4)
    assert set(again.chosen.values()) == {"Given."}
    assert again.risk_curve.shape == (0, 3)


def test_one_standard_error_rule():
    X, y = regression(n=80)
    result = fit(X, y, "1se")
    lams, risks, errors = result.risk_curve.T
    limit = (risks + errors)[risks.argmin()]
    assert result.lam > fit(X, y).lam
    assert risks[lams == result.lam] <= limit < risks[lams > result.lam].min()


def test_the_theorems_lam():
    X, y = regression()
    per_sigma = 2 * np.sqrt(2 * np.log(50 / 0.05) / 30)
    assert fit(X, y, "theory", sigma=0.7).lam == pytest.approx(0.7 * per_sigma)
    assert fit(3 * X, y, "theory", sigma=1, standardize=False).lam == pytest.approx(3 * per_sigma)
    result = fit(X, y, "theory")
    assert (result.sigma, result.lam) == pytest.approx(fit(X, y).sigma * np.array([1, per_sigma]))


def test_the_chosen_temperature_is_cold_when_sparse_and_warm_when_dense():
    X, y, _ = ewa.simulate(60, 150, 3, seed=0)
    assert fit(X, y, temperature="loo").temperature < 0.05
    gains = []
    for seed in range(6):
        X, y, beta = ewa.simulate(60, 80, 80, seed=seed, signal=0.2)
        chosen, cold = fit(X, y, temperature="loo"), fit(X, y)
        gains.append(np.sum((cold.coef - beta) ** 2) - np.sum((chosen.coef - beta) ** 2))
    assert np.mean(gains) > 2 * np.std(gains) / np.sqrt(len(gains))


def test_the_temperature_can_be_chosen_at_a_given_lam():
    X, y, _ = ewa.simulate(60, 80, 3, seed=0)
    for lam in (0.05, 0.5):
        risks = {T: fit(X, y, lam, T, 1.0).loo_mse for T in np.geomspace(1 / 80, 1, 4)}
        assert fit(X, y, lam, "loo", 1.0).loo_mse == pytest.approx(min(risks.values()), rel=0.05)


def test_a_hot_search_goes_above_the_lassos_largest_lam():
    X, y = regression()
    assert fit(X, y, temperature=300).lam > 2 * largest_lam(X, y)


def test_the_search_reaches_columns_that_only_work_together():
    X, noise = np.split(np.random.default_rng(0).standard_normal((400, 31)), [30], axis=1)
    X[:, 1] = X[:, 0] + 1e-3 * X[:, 1]
    y = X[:, 2] + 1e3 * (X[:, 1] - X[:, 0]) + 0.3 * noise[:, 0]
    assert fit(X, y).sigma == pytest.approx(0.3, rel=0.15)


@settings(max_examples=12)
@given(st.integers(0, 99), st.sampled_from([4, 40]), st.sampled_from([None, 0, "loo"]))
def test_units_and_column_order_do_not_matter(seed, p, temperature):
    X, y = regression(n=25, p=p, seed=seed)
    rng = np.random.default_rng(seed)
    order, scales, stretch = rng.permutation(p), 10 ** rng.uniform(-4, 4, p), 10 ** rng.normal(0, 4)
    plain = fit(X, y, None, temperature)
    moved = fit(((X + 50) * scales)[:, order], stretch * (y - 70), None, temperature)
    back, units = np.argsort(order), scales / stretch
    assert (moved.lam, moved.sigma) == pytest.approx((stretch * plain.lam, stretch * plain.sigma))
    assert moved.coef[back] * units == pytest.approx(plain.coef, abs=1e-5)
    assert moved.sensitivity[back] * units == pytest.approx(plain.sensitivity, abs=1e-3)
    assert moved.conf_int()[back] * units[:, None] == pytest.approx(plain.conf_int(), abs=1e-4)


@pytest.mark.parametrize("p", [5, 35, 80])
@pytest.mark.parametrize("grouped", [False, True])
def test_integer_weights_are_repeated_rows(p, grouped):
    X, y = regression(p=p)
    weights = np.random.default_rng(0).integers(0, 4, 30)
    rows, groups = np.repeat(np.arange(30), weights), np.arange(30) // 2
    weighted = fit(X, y, "1se", sample_weight=weights, groups=groups if grouped else None)
    repeated = fit(X[rows], y[rows], "1se", groups=groups[rows] if grouped else None)
    for name in ("lam", "sigma", "df", "loo_mse", "loo_se", "sure", "coef", "risk_curve"):
        assert getattr(weighted, name) == pytest.approx(getattr(repeated, name), 1e-4, 1e-7), name
    assert weighted.conf_int() == pytest.approx(repeated.conf_int(), abs=1e-4)
    assert weighted.predict_interval(X) == pytest.approx(repeated.predict_interval(X), abs=1e-4)


@pytest.mark.parametrize(("weight", "p"), [(1 / 30, 20), (1 / 30, 50), (2, 50), (100, 50)])
def test_equal_weights_choose_the_unweighted_lasso(weight, p):
    X, y = regression(p=p)
    weighted, plain = fit(X, y, None, 0, sample_weight=np.full(30, weight)), fit(X, y, None, 0)
    for name in ("lam", "sigma", "loo_mse", "loo_se"):
        assert getattr(weighted, name) == pytest.approx(getattr(plain, name)), name
    assert weighted.conf_int() == pytest.approx(plain.conf_int(), abs=1e-4)
    assert weighted.predict_interval(X) == pytest.approx(plain.predict_interval(X))


def test_groups_are_held_out_with_scaling_learnt_inside_each_fold():
    X, y = regression(n=36, p=8)
    groups = np.arange(36) % 6
    X[groups == 0] *= 5
    pipeline = make_pipeline(StandardScaler(), Lasso(0.2, tol=1e-12, max_iter=10_000))
    held_out = cross_val_predict(pipeline, X, y, groups=groups, cv=LeaveOneGroupOut())
    assert fit(X, y, 0.2, 0, groups=groups).loo_mse == pytest.approx(np.mean((y - held_out) ** 2))


def test_groups_keep_replicates_from_flattering_the_fit():
    X, y, beta = ewa.simulate(30, 60, 2, seed=0, signal=0.7)
    groups = np.repeat(np.arange(30), 3)
    X, y = X[groups] + 0.01 * np.random.default_rng(0).standard_normal((90, 60)), y[groups]
    grouped, naive = fit(X, y, groups=groups), fit(X, y)
    assert naive.loo_mse < 0.1
    assert grouped.loo_mse == pytest.approx(
        1 + np.sum((grouped.coef - beta) ** 2), abs=2.5 * grouped.loo_se
    )
    assert np.linalg.norm(grouped.coef - beta) < np.linalg.norm(naive.coef - beta)
    assert "groups" in grouped.chosen["lam"]


def test_an_unpenalised_column_may_rest_on_one_group():
    X, y = regression(p=5)
    groups = np.arange(30) % 5
    result = fit(np.c_[X, groups == 0], y, penalty_factor=[1, 1, 1, 1, 1, 0], groups=groups)
    assert result.loo_mse < y.var()


@pytest.mark.parametrize("lam", [None, 1e-6])
def test_sigma_is_sane_when_columns_far_outnumber_rows(lam):
    sigmas = [fit(*ewa.simulate(50, 1000, 2, seed=seed)[:2], lam).sigma for seed in range(5)]
    assert 0.4 < min(sigmas) <= max(sigmas) < 1.6


@pytest.mark.parametrize(("p", "signals", "sigma"), [(60, 40, 0.1), (200, 12, 0.05)])
def test_with_little_noise_a_fit_that_nearly_interpolates_may_win(p, signals, sigma):
    ratios = []
    for seed in range(8):
        X, y, _ = ewa.simulate(350, p, signals, seed=seed, sigma=sigma)
        lasso = make_pipeline(StandardScaler(), LassoCV(alphas=30, max_iter=10**6, tol=1e-4))
        ours, theirs = (
            np.mean((model.predict(X[50:]) - y[50:]) ** 2)
            for model in (fit(X[:50], y[:50]), lasso.fit(X[:50], y[:50]))
        )
        ratios.append(ours / theirs)
    assert np.exp(np.mean(np.log(ratios))) < 1.1


def test_pure_noise_is_not_interpolated():
    for seed in range(5):
        X, y, _ = ewa.simulate(30, 500, 0, seed=seed)
        assert fit(X, y).df < 20


@pytest.mark.parametrize(("n", "p"), [(40, 100), (40, 5), (600, 5)])
def test_a_response_without_noise_is_recovered(n, p):
    X, y, beta = ewa.simulate(n, p, 3, seed=0, sigma=0)
    result = fit(X, y)
    assert result.coef == pytest.approx(beta, abs=1e-4)
    assert 0 < result.sigma < 1e-4


def test_no_penalty_is_least_squares():
    X, y = regression(p=4)
    result, ols = fit(X, y, penalty_factor=np.zeros(4)), LinearRegression().fit(X, y)
    assert result.coef == pytest.approx(ols.coef_, rel=1e-6)
    assert result.sigma == pytest.approx(np.sqrt(np.sum((y - ols.predict(X)) ** 2) / 25), rel=1e-3)
    assert result.sensitivity == pytest.approx(0, abs=1e-6)


def test_one_column():
    X, y = regression(n=60, p=1, signals=1)
    result = fit(X, y)
    assert result.coef == pytest.approx(X.T @ y / 60, abs=1 / np.sqrt(60))  # a standard error
    assert result.sigma == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("p", [1, 2, 20])
@pytest.mark.parametrize("temperature", [None, 0, "loo"])
def test_three_rows(p, temperature):
    X, y = regression(n=3, p=p, signals=1)
    result = fit(X, y, None, temperature)
    assert np.mean((y - result.predict(X)) ** 2) <= y.var() * (1 + 1e-9)
    assert 0 < result.sigma < 2 * y.std()
    assert np.isfinite([result.loo_mse, result.loo_se, *result.conf_int().ravel()]).all()


def test_a_constant_response_given_sigma():
    X = regression()[0]
    assert fit(X, np.full(30, 0.1), sigma=1).predict(X) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lam": "best"}, "lam must be a number or 'loo' or '1se' or 'theory'"),
        ({"temperature": "1se"}, "temperature must be a number or 'loo'"),
        ({"groups": [1, 1, 1, 1]}, "at least two groups"),
        ({"penalty_factor": [0, 0, 0]}, "no noise to estimate"),
        ({"y": [2.0] * 4}, "y is constant"),
    ],
)
def test_what_cannot_be_chosen_is_refused(settings, message):
    X, y = regression(n=4, p=3)
    with pytest.raises(ValueError, match=message):
        fit(**{"X": X, "y": y} | settings)


@pytest.mark.parametrize(("n", "p"), [(100, 1000), (3000, 50)])
def test_the_work_of_a_search_is_bounded(n, p, monkeypatch):
    calls = []
    for module, name in ((ep, "solve_gaussian"), (cell, "_quadratic_forms")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, f=real: calls.append(f.__name__) or f(*a))
    fit(*ewa.simulate(n, p, 5, rho=0.5, seed=0)[:2])
    assert 10 < calls.count("solve_gaussian") < 100
    assert calls.count("_quadratic_forms") == (n > p)
