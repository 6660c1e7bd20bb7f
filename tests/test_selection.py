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
    best = risks.argmin()
    assert (result.lam, result.loo_loss, result.loo_se) == (lams[best], risks[best], errors[best])
    assert result.temperature == 1 / 50
    lasso = fit(X, y, None, 0)
    rss = np.sum((y - lasso.predict(X)) ** 2)
    assert result.sigma == pytest.approx(np.sqrt(rss / (30 - lasso.df)))
    assert "cross-validated" in result.chosen["lam"]
    assert fit(X, y, "loo").lam == result.lam

    again = fit(X, y, result.lam, result.temperature, result.sigma)
    assert again.coef == pytest.approx(result.coef, abs=1e-4)
    assert {again.chosen[name] for name in ("lam", "temperature", "sigma")} == {"Given."}
    assert again.loo_loss == pytest.approx(result.loo_loss, rel=1e-3)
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
    assert fit(X, y, temperature=3000).lam > 2 * largest_lam(X, y)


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


@pytest.mark.parametrize("p", [5, 50])
@pytest.mark.parametrize("size", [1e-300, 1 / 30, 2, 1e300])
def test_only_the_ratios_of_the_weights_count(p, size):
    X, y = regression(p=p)
    weights = np.random.default_rng(0).integers(0, 4, 30)
    kept = weights > 0
    scaled, plain = (
        fit(X, y, sample_weight=size * weights),
        fit(X[kept], y[kept], sample_weight=weights[kept]),
    )
    for name in ("lam", "sigma", "df", "loo_mse", "loo_se", "sure", "coef", "sd", "risk_curve"):
        assert getattr(scaled, name) == pytest.approx(getattr(plain, name), 1e-4, 1e-7), name
    assert scaled.predict_interval(X[kept]) == pytest.approx(
        plain.predict_interval(X[kept]), abs=1e-4
    )
    assert fit(X, y, sample_weight=np.full(30, size)).coef == pytest.approx(fit(X, y).coef)


def test_the_order_of_the_rows_does_not_matter():
    X, y = regression()
    order = np.random.default_rng(0).permutation(30)
    for response in (y, y > 0):
        assert fit(X[order], response[order]).risk_curve == pytest.approx(
            fit(X, response).risk_curve, 1e-4
        )


@pytest.mark.parametrize("temperature", [0, None, 1])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_held_out_loss_is_that_of_refits(temperature, family):
    X, y = regression(n=60, p=40)
    y = y if family == "gaussian" else 1.0 * (y > 0)
    groups, weights = np.arange(60) % 5, np.resize([1.0, 3, 2], 60)
    result = fit(X, y, None, temperature, groups=groups, sample_weight=weights)
    settings, predicted = (result.lam, result.temperature, result.sigma), np.empty(60)
    for out in groups == np.arange(5)[:, None]:
        refit = fit(X[~out], y[~out], *settings, sample_weight=weights[~out], family=family)
        predicted[out] = refit.predict(X[out])
    losses = (y - predicted) ** 2 if family == "gaussian" else -np.log(abs(1 - y - predicted))
    # At T = 1/p the Lasso's refits stand in for the aggregate's.
    # When warm, EP on the folds stops at 0.03 of a posterior sd.
    slack = {0: 0.002, None: 0.03, 1: 0.01}[temperature]
    assert result.loo_loss == pytest.approx(np.average(losses, weights=weights), rel=slack)


def test_near_interpolation_the_cold_aggregate_is_refitted_itself():
    X, y = regression(n=20, p=40)
    groups, predicted = np.arange(20) % 4, np.empty(20)
    for out in groups == np.arange(4)[:, None]:
        refit = fit(X[~out], y[~out], 1e-4, 1 / 40, 1.0)
        predicted[out] = X[out] @ refit.coef + refit.intercept
    risk = np.mean((y - predicted) ** 2)
    assert fit(X, y, 1e-4, 1 / 40, 1.0, groups=groups).loo_loss == pytest.approx(risk, rel=0.01)
    assert fit(X, y, 1e-4, 0, 1.0, groups=groups).loo_loss != pytest.approx(risk, rel=0.1)


@pytest.mark.parametrize("temperature", [0, 1 / 50, 1])
def test_a_path_has_the_same_best_lam_and_risk(temperature):
    X, y = regression()
    result = fit(X, y, None, temperature)
    best = ewa.path(X, y, None, [temperature], method="ep", progressbar=False).best()
    assert (best.lam, best.loo_loss) == pytest.approx((result.lam, result.loo_loss))


def test_nearly_as_many_columns_as_rows_do_no_harm():
    errors = []
    for seed in range(30):
        X, y, _ = ewa.simulate(20, 18, 0, seed=seed)
        errors.append(1 + np.sum(fit(X, y).coef ** 2))
    assert np.mean(np.array(errors) > 2) <= 0.1
    assert np.median(errors) < 1.1


def test_a_square_term_in_calendar_years_is_found():
    rng = np.random.default_rng(0)
    year = rng.uniform(1990, 2020, 100)
    X, y = np.c_[year, year**2], ((year - 2005) / 10) ** 2 + 0.3 * rng.standard_normal(100)
    least_squares = np.polynomial.Polynomial.fit(year, y, 2)(year)
    assert fit(X, y).predict(X) == pytest.approx(least_squares, abs=0.1)


@pytest.mark.parametrize(("factor", "limit"), [(1e-15, 0), (1e-8, 0), (1e12, np.inf)])
@pytest.mark.parametrize("temperature", [None, 1])
def test_an_extreme_penalty_factor_acts_as_its_limit(factor, limit, temperature):
    X, y = regression(n=50, p=70)
    column = np.arange(70) == (0 if limit == 0 else 69)
    near, at = (
        fit(X, y, None, temperature, penalty_factor=np.where(column, f, 1)) for f in (factor, limit)
    )
    assert near.loo_loss == pytest.approx(at.loo_loss, rel=0.03)  # the grids differ
    assert np.std(near.predict(X) - at.predict(X)) < 0.15


@pytest.mark.parametrize("method", ["ep", "importance", "nuts"])
def test_an_infinite_penalty_factor_leaves_the_column_out(method):
    X, y = regression(p=6)
    options = {"method": method, "seed": 0, "progressbar": False}
    result, without = (
        ewa.fit(X, y, penalty_factor={"x0": np.inf}, **options),
        ewa.fit(X[:, 1:], y, **options),
    )
    assert result.diagnostics.ok
    assert result.coef == pytest.approx(np.r_[0, without.coef])
    assert (result.sd[0], *result.credible_interval()[0]) == (0, 0, 0)


def test_replicates_are_held_out_together_without_being_told():
    X, y, _ = ewa.simulate(30, 60, 2, seed=0)
    rows = np.repeat(np.arange(30), 3)
    X, y = X[rows], y[rows] + 0.1 * np.random.default_rng(0).standard_normal(90)
    result = fit(X, y)
    assert result.risk_curve == pytest.approx(fit(X, y, groups=rows).risk_curve)
    assert "held out together" in result.schema.notes[0]
    assert fit(X, y, groups=np.arange(90)).loo_mse < 0.1 < 0.7 < result.loo_mse


@pytest.mark.parametrize("levels", [2, 5, 30])
def test_the_levels_of_a_factor_are_not_replicates(levels):
    rng, level = np.random.default_rng(0), np.arange(8 * levels) % levels
    X = 1.0 * (level[:, None] == np.arange(1, levels))
    result = fit(X, 3 * level + rng.standard_normal(len(level)))
    assert not result.schema.notes
    assert result.loo_mse < 2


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
    assert np.isfinite([result.loo_mse, result.loo_se]).all()
    assert not np.isnan(result.conf_int()).any()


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
