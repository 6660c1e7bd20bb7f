"""The average of the aggregate over supports and the aggregate at T = 1."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from truth import regression

import ewa_pymc as ewa
from ewa_pymc.api.averaging.halves import fit_halves
from ewa_pymc.api.inputs import pose
from ewa_pymc.inference.ep import propagation

FAMILIES = ["gaussian", "binomial", "poisson", "cox", "huber"]


def draw(family, n, p, seed=0):
    """X, y and an offset. The first two coefficients are 1 and −1."""
    rng = np.random.default_rng(seed)
    X, offset = rng.normal(size=(n, p)), rng.normal(size=n) / 3
    eta = offset + X[:, 0] - X[:, 1]
    y = {
        "gaussian": eta + rng.normal(size=n),
        "huber": eta + rng.standard_t(2, n) / 2,
        "binomial": eta > rng.logistic(size=n),
        "poisson": rng.poisson(np.exp(1 + eta)),
        "cox": np.column_stack([rng.exponential(np.exp(-eta)), rng.random(n) < 0.8]),
    }
    return X, y[family], offset


def test_it_is_the_mean_of_its_halves_of_which_one_is_the_fit_at_temperature_one():
    X, y = regression()
    result, warm = ewa.average(X, y), ewa.fit(X, y, temperature=1, method="ep")
    assert result.warm_coef == pytest.approx(warm.coef, abs=1e-9)
    assert (result.lam, result.sigma) == (warm.lam, warm.sigma)
    assert result.coef == pytest.approx((result.warm_coef + result.supports_coef) / 2)
    assert result.predict(X).mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("family", FAMILIES)
def test_with_many_rows_it_nears_the_unpenalised_fit(family):
    X, y, offset = draw(family, 600, 6)
    result, design = ewa.average(X, y, family=family, offset=offset), sm.add_constant(X[:, :2])
    if family == "cox":
        reference = sm.PHReg(y[:, 0], X[:, :2], y[:, 1], offset=offset).fit()
    elif family == "huber":
        reference = sm.RLM(y - offset, design).fit()
    else:
        kind = getattr(sm.families, family.capitalize())()
        reference = sm.GLM(1.0 * y, design, kind, offset=offset).fit()
    for coef in (result.supports_coef, result.coef):
        assert (abs(coef[:2] - reference.params[-2:]) < reference.bse[-2:]).all()
    assert result.diagnostics.ok


@pytest.mark.parametrize("family", FAMILIES)
def test_a_saved_average_predicts_the_same_and_beats_the_null_model(family, tmp_path):
    X, y, offset = draw(family, 90, 40)
    result = ewa.average(X, y, family=family, offset=offset)
    result.save(tmp_path / "average.nc")
    for copy in (ewa.load(tmp_path / "average.nc"), pickle.loads(pickle.dumps(result))):
        assert isinstance(copy, ewa.Average)
        assert np.array_equal(copy.predict(X, offset), result.predict(X, offset))
        assert repr(copy) == repr(result)
    ours, null = result.performance().iloc[0]
    assert ours < null
    assert "null model" in repr(result)


def test_it_predicts_better_than_the_default_fit_where_many_columns_matter():
    logs = []
    for seed in range(8):
        X, y, _ = ewa.simulate(560, 100, 40, seed=seed)
        results = ewa.average(X[:60], y[:60]), ewa.fit(X[:60], y[:60], method="ep")
        ours, single = (np.mean((each.predict(X[60:]) - y[60:]) ** 2) for each in results)
        logs.append(np.log(ours / single))
    assert np.mean(logs) + np.std(logs, ddof=1) / np.sqrt(len(logs)) < 0


def test_the_supports_half_undoes_the_shrinkage_of_signals_that_stand_out():
    X, y, beta = ewa.simulate(80, 400, 3, seed=0, signal=3)
    reference = sm.OLS(y, sm.add_constant(X[:, beta != 0])).fit()
    gaps = ewa.average(X, y).supports_coef[beta != 0] - reference.params[1:]
    assert (abs(gaps) < reference.bse[1:]).all()


def test_classes_that_lie_far_apart_get_bold_probabilities_from_both_halves():
    rng = np.random.default_rng(0)
    y = np.arange(230) % 2
    X = rng.normal(size=(230, 600)) + np.outer(y - 0.5, rng.normal(size=600))
    result = ewa.average(X[:30], y[:30])  # Bayes's rule would never be in doubt
    assert np.mean(abs(result.predict(X[30:]) - y[30:])) < 0.01
    assert np.median((2 * y[30:] - 1) * (X[30:] @ result.supports_coef)) > 3


@pytest.mark.parametrize("signals", [0, 4])
def test_the_held_out_error_and_the_intervals_hold_on_new_rows(signals):
    found = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(560, 120))
        y = X[:, :signals].sum(axis=1) + rng.normal(size=560)
        result = ewa.average(X[:60], y[:60])
        low, high = result.predict_interval(X[60:]).T
        error = np.mean((result.predict(X[60:]) - y[60:]) ** 2)
        found.append([result.loo_mse / error, np.mean((low <= y[60:]) & (y[60:] <= high))])
    errors = np.std(found, axis=0, ddof=1) / np.sqrt(len(found))
    assert (abs(np.mean(found, axis=0) - [1, 0.9]) < 3 * errors).all()


def test_it_is_repeatable_and_the_rule_is_the_same():
    X, y = regression()
    _, posed = pose(X, y)
    halves = fit_halves(posed)
    first, second = ewa.average(X, y), ewa.average(X, y)
    assert np.array_equal(first.coef, second.coef)
    assert first.loo_loss == second.loo_loss
    assert halves.diagnostics.ok
    assert posed.design.to_original(halves.rule).coef == pytest.approx(first.coef)


@settings(max_examples=4)
@given(seed=st.integers(0, 999), p=st.integers(1, 60))
def test_units_and_column_order_matter_only_by_monte_carlo_error(seed, p):
    X, y = regression(25, p, signals=1, seed=seed)
    rng = np.random.default_rng(seed)
    moved = (X * 10 ** rng.uniform(-3, 3, p) + 7)[:, rng.permutation(p)]
    first, second = ewa.average(X, y), ewa.average(moved, 100 * y - 3)
    gaps = (second.predict(moved) + 3) / 100 - first.predict(X)
    error = np.hypot(*(each.diagnostics.statistics["fitted_error"] for each in (first, second)))
    assert np.sqrt(np.mean(gaps**2)) < (4 * error + 1e-6) * np.sqrt(first.loo_mse)


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_a_wild_value_is_clipped_and_flagged(container):
    X, y = regression(p=5, signals=5)
    result, rows = ewa.average(X, y), np.zeros((4, 5))
    low, high = X[:, 0].min(), X[:, 0].max()
    rows[:, 0] = high + 0.9 * (high - low), high + 1.1 * (high - low), 1e6, -1e6
    assert result.extrapolates(container(rows)).tolist() == [False, True, True, True]
    with pytest.warns(ewa.ExtrapolationWarning, match="3 of 4 rows"):
        predicted = result.predict(container(rows))
    limited = rows[:, 0].clip(2 * low - high, 2 * high - low)
    assert predicted == pytest.approx(result.intercept + result.coef[0] * limited)


def test_ordinary_rows_of_many_skewed_columns_are_neither_clipped_nor_flagged():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(460, 1000))
    X[:, 0] = rng.uniform(size=460)
    result, new = ewa.average(X[:60], 10 * X[:60, 0] + rng.normal(size=60)), X[60:]
    low, high = X[:60].min(axis=0), X[:60].max(axis=0)
    assert (new > 2 * high - low).any(axis=1).mean() > 0.9
    flagged = result.extrapolates(new)
    assert flagged.mean() < 0.05
    usual = new[~flagged]
    assert result.predict(usual) == pytest.approx(result.intercept + usual @ result.coef)
    usual[:, 0] = 2.1 * high[0]  # the column that matters has the narrow margin
    assert result.extrapolates(usual).all()


def test_a_held_out_row_is_clipped_by_the_other_rows_ranges():
    X, y, _ = draw("gaussian", 60, 5)
    X[0, 0] = 1e4
    assert abs(ewa.average(X, y).held_out()["predicted"][0]) < 20


def test_a_fold_in_which_no_column_varies_is_predicted_by_the_other_rows_mean():
    X, y = np.eye(10, 1), np.r_[30, np.arange(9.0)]
    assert ewa.average(X, y).held_out()["predicted"][0] == pytest.approx(4)


def test_groups_keep_replicates_from_flattering_the_held_out_error():
    X, y, _ = ewa.simulate(40, 100, 20, seed=0)
    groups, rng = np.repeat(np.arange(40), 2), np.random.default_rng(0)
    X, y = X[groups] + 0.05 * rng.normal(size=(80, 100)), y[groups] + 0.1 * rng.normal(size=80)
    assert ewa.average(X, y, groups=groups).loo_mse > 3 * ewa.average(X, y).loo_mse


def test_only_the_ratios_of_weights_count_and_a_light_row_counts_little():
    X, y = regression(p=5)
    weights = np.r_[1e-8, np.ones(29)]
    spoilt = [ewa.average(X, y + 50 * (weights < 1), sample_weight=k * weights) for k in (1, 8)]
    assert spoilt[0].coef == pytest.approx(spoilt[1].coef)
    assert spoilt[0].coef == pytest.approx(ewa.average(X[1:], y[1:]).coef, abs=0.1)


def test_without_a_penalty_it_is_least_squares():
    X, y = regression(p=4)
    result = ewa.average(X + 1, y, penalty_factor=np.zeros(4), fit_intercept=False)
    assert result.coef == pytest.approx(np.linalg.lstsq(X + 1, y)[0], rel=1e-5)
    assert result.intercept == 0
    assert np.isfinite(result.loo_loss)


@pytest.mark.parametrize("factor", [0, 1e-15])
def test_one_favoured_column_does_not_crowd_out_the_others(factor):
    X, y, _ = draw("gaussian", 100, 50)
    result = ewa.average(X, y, penalty_factor=np.r_[np.ones(48), np.inf, factor])
    assert result.supports_coef[:2] == pytest.approx([1, -1], abs=0.3)
    assert result.coef[48] == 0


def test_a_fold_may_lose_its_only_penalised_column():
    X, y = regression(p=1, signals=1)
    result = ewa.average(np.c_[X, np.eye(30)[0]], y, penalty_factor=[0, 1])
    assert result.loo_mse < y.var()


def test_a_fold_may_hold_the_only_response_that_differs():
    assert np.isfinite(ewa.average(regression()[0], 2.5 * np.eye(30)[0]).loo_mse)


def test_without_standardising_a_small_column_is_penalised_more():
    X, y, _ = draw("gaussian", 30, 50)
    X[:, 0] /= 1000
    assert abs(ewa.average(X, y, standardize=False).coef[0]) < 0.6 * ewa.average(X, y).coef[0]


@pytest.mark.parametrize("p", [5, 100])
def test_a_response_without_noise_is_recovered(p):
    X, _, beta = ewa.simulate(40, p, 3, seed=0)
    result = ewa.average(X, X @ beta)
    assert result.coef == pytest.approx(beta, abs=0.02)
    assert result.diagnostics.ok


def test_a_frame_with_gaps_is_predicted_by_name():
    X, y = regression(p=3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(site=np.resize(["x", "y"], 30), one=1.0)
    frame.loc[3, "a"] = np.nan
    result = ewa.average(frame, y, impute=True)
    assert result.predict(frame.iloc[:, ::-1]) == pytest.approx(result.predict(frame))
    assert result.summary(None).loc["one", "coef"] == 0


def test_it_warns_if_expectation_propagation_did_not_converge(monkeypatch):
    monkeypatch.setattr(propagation, "_MOST_ITERATIONS", 1)
    with pytest.warns(ewa.ConvergenceWarning, match="did not converge"):
        assert not ewa.average(*regression()).diagnostics.ok


def test_sigma_is_checked():
    X, y = regression()
    assert ewa.average(X, y, sigma=2).sigma == 2
    with pytest.raises(ValueError, match="sigma"):
        ewa.average(X, y, sigma=0)
    with pytest.raises(ValueError, match="sigma has no meaning"):
        ewa.average(X, y > 0, sigma=2, family="binomial")
