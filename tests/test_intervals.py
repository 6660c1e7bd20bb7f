"""Prediction and confidence intervals."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from truth import regression

import ewa_pymc as ewa


def fit(X, y, *settings, **named):
    return ewa.fit(X, y, *settings, method="ep", **named)


def inside(bounds, values):
    return (bounds[:, 0] <= values) & (values <= bounds[:, 1])


def mean_and_error(values):
    return np.mean(values, axis=0), np.std(values, axis=0, ddof=1) / np.sqrt(len(values))


@pytest.fixture(scope="module")
def least_squares():
    X, y = regression(n=39, p=4)
    X = X * [1, 10, 0.1, 3] + 5
    residuals = y - cross_val_predict(LinearRegression(), X, y, cv=LeaveOneOut())
    return X, y, fit(X, y, penalty_factor=np.zeros(4)), residuals


@pytest.mark.parametrize(("prob", "rank"), [(0.5, 20), (0.9, 36), (0.91, 37), (0.975, 39)])
def test_a_prediction_interval_is_a_ranked_held_out_residual(least_squares, prob, rank):
    X, y, result, _ = least_squares
    held_out, predicted = result.held_out()["predicted"], result.predict(X[:3])
    sizes, new = (np.interp(at, *result.validation.value.spread) for at in (held_out, predicted))
    reach = np.sort(abs(y - held_out) / sizes)[rank - 1]
    expected = predicted[:, None] + np.outer(new, [-reach, reach])
    assert result.predict_interval(X[:3], prob) == pytest.approx(expected)


def test_too_few_rows_bound_no_prediction(least_squares):
    X, _, result, _ = least_squares
    assert result.predict_interval(X[:1], 0.98).tolist() == [[-np.inf, np.inf]]


@pytest.mark.parametrize("prob", [0, 1, 95, "high"])
def test_a_probability_is_checked(least_squares, prob):
    X, _, result, _ = least_squares
    with pytest.raises(ValueError, match="prob"):
        result.conf_int(prob)
    with pytest.raises(ValueError, match="prob"):
        result.predict_interval(X, prob)


def test_a_constant_column_has_no_confidence_bounds():
    X, y = regression(p=4)
    bounds = fit(np.c_[X, np.ones(30)], y, 0.1, 0.1, 1).conf_int()
    assert bounds[-1].tolist() == [-np.inf, np.inf]
    assert bounds[:-1] == pytest.approx(fit(X, y, 0.1, 0.1, 1).conf_int())


@pytest.mark.parametrize(
    "design",
    [{"p": 100}, {"p": 100, "rho": 0.9}, {"p": 10, "design": load_diabetes().data}],
    ids=["independent", "AR(0.9)", "diabetes"],
)
def test_intervals_cover(design):
    shares, rng = [], np.random.default_rng(0)
    for _ in range(50):
        X, y, beta = ewa.simulate(260, sparsity=4, seed=rng, **design)
        train, test = np.split(rng.permutation(260), [60])
        result = fit(X[train], y[train])
        predicted = inside(result.predict_interval(X[test]), y[test])
        covered, excludes_zero = inside(result.conf_int(), beta), ~inside(result.conf_int(), 0)
        parts = predicted, covered[beta != 0], covered[beta == 0], excludes_zero[beta != 0]
        shares.append([part.mean() for part in parts])
    (prediction, signals, zeros, power), error = mean_and_error(shares)
    assert 0.87 - 2 * error[0] < prediction < 0.93 + 2 * error[0]
    assert signals > 0.90
    assert zeros > 0.92
    assert power > 0.5  # or covering would be no feat


@pytest.mark.parametrize(("lam", "temperature"), [(5.0, None), (0.3, 0), (1e-3, 1)])
def test_confidence_intervals_cover_at_any_settings(lam, temperature):
    shares = []
    for seed in range(25):
        X, y, beta = ewa.simulate(60, 30, 4, rho=0.7, seed=seed)
        shares.append(inside(fit(X, y, lam, temperature).conf_int(), beta).mean())
    assert 0.92 < np.mean(shares) < 0.995


def test_confidence_intervals_allow_for_noise_that_a_group_shares():
    groups, beta, shares = np.repeat(np.arange(30), 5), np.array([1.0, -1, 0, 0, 0, 0]), []
    rng = np.random.default_rng(0)
    for _ in range(40):
        X = rng.standard_normal((30, 6))[groups] + 0.2 * rng.standard_normal((150, 6))
        y = X @ beta + rng.standard_normal(30)[groups] + 0.3 * rng.standard_normal(150)
        fits = (fit(X, y, 0.1, groups=labels) for labels in (groups, None))
        shares.append([inside(result.conf_int(), beta).mean() for result in fits])
    grouped, naive = np.mean(shares, axis=0)
    assert naive < 0.8
    assert 0.92 < grouped < 1


@pytest.mark.parametrize("truth", ["sparse", "smooth"])
def test_confidence_intervals_cover_on_spectra_with_little_noise(truth):
    grid, shares = np.linspace(0, 1, 300), []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        peaks = np.exp(-0.5 * ((grid - rng.random((25, 1))) / 0.05) ** 2)
        X = rng.standard_normal((50, 25)) @ peaks + 0.003 * rng.standard_normal((50, 300))
        beta = np.zeros(300)
        beta[rng.choice(300, 4, replace=False)] = rng.choice([-1.5, 1.5], 4)
        if truth == "smooth":
            beta = np.convolve(beta, np.ones(15) / 15, "same")
        covered = inside(fit(X, X @ beta + 0.05 * rng.standard_normal(50)).conf_int(), beta)
        shares.append([covered[beta != 0].mean(), covered[beta == 0].mean()])
    signals, zeros = np.mean(shares, axis=0)
    assert signals > 0.90
    assert zeros > 0.92
