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
    reach = np.sort(abs(y - held_out) / sizes)[rank - 1] * (1 + 1 / 39)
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
