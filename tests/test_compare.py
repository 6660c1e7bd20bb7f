from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict

import ewa_pymc as ewa
from ewa_pymc.api.compare import rivals
from ewa_pymc.data.dataset import read_data
from ewa_pymc.problem.standardized import standardized

SHAPES = pytest.mark.parametrize("shape", [(60, 8), (30, 50)], ids=["tall", "wide"])


def compare(X, y, estimators=None, **options):
    return ewa.compare(X, y, estimators, **{"seed": 0, "progressbar": False} | options)


def posed(n, p, rho=0.5):
    """A problem, with the standardised X and centred y that it stands for."""
    X, y, beta = ewa.simulate(n, p, 3, rho=rho, seed=2, sigma=0.3)
    problem = standardized(read_data(X, 7 * y))
    return problem, (X - X.mean(0)) / X.std(0), 7 * (y - y.mean()), beta


@SHAPES
def test_least_squares_has_the_least_norm(shape):
    problem, X, y, _ = posed(*shape)
    found = rivals.least_squares(problem, np.zeros(1))[0]
    np.testing.assert_allclose(found, np.linalg.pinv(X, 1e-10) @ y, atol=1e-9)


def test_best_subsets_match_a_plain_search():
    problem, X, y, _ = posed(20, 7, rho=0.95)
    for size, coef in enumerate(rivals.best_subsets(problem, np.arange(8))):
        subsets = (X[:, list(subset)] for subset in combinations(range(7), size))
        least = min(np.sum((y - part @ np.linalg.pinv(part) @ y) ** 2) for part in subsets)
        assert np.count_nonzero(coef) == size
        assert np.sum((y - X @ coef) ** 2) == pytest.approx(least)


@SHAPES
def test_matching_pursuit_refits_its_support(shape):
    problem, X, y, beta = posed(*shape, rho=0)
    coefs = rivals.greedy_subsets(problem, rivals.subset_sizes(problem))
    assert not coefs[0].any()
    np.testing.assert_allclose(coefs[3][beta != 0], np.linalg.lstsq(X[:, beta != 0], y)[0])


@SHAPES
@pytest.mark.parametrize(
    ("q", "penalties", "path"),
    [
        (0.5, rivals.root_penalties, rivals.root_path),
        (1, rivals.lasso_penalties, rivals.lasso_path),
        (1.5, rivals.bridge_penalties, rivals.bridge_path),
        (2, rivals.ridge_penalties, rivals.ridge_path),
    ],
)
def test_penalised_paths_are_stationary_and_span_from_empty_to_full(shape, q, penalties, path):
    problem, X, y, beta = posed(*shape)
    alphas = penalties(problem)
    coefs = path(problem, alphas)
    for alpha, coef in zip(alphas, coefs, strict=True):
        active = coef != 0
        pull = alpha * q * np.sign(coef[active]) * abs(coef[active]) ** (q - 1)
        np.testing.assert_allclose(X.T[active] @ (y - X @ coef) / len(y), pull, atol=1e-4 * y.std())
    assert np.std(X @ coefs[0]) < 0.02 * y.std()
    assert np.std(y - X @ coefs[-1]) < 0.2 * y.std()
    if q < 1:
        assert any(((coef != 0) == (beta != 0)).all() for coef in coefs)


def test_the_table_ranks_estimators_as_a_sparse_truth_should():
    X, y, _ = ewa.simulate(60, 80, 3, seed=0)
    table = compare(X, y, folds=3)
    others = ["ols", "l0", "l0.5", "lasso", "l1.5", "ridge"]
    assert table.index.tolist() == [*others, "ewa", "ewa_loo", "ewa_average"]
    mse = table["mse"]
    assert mse[["l0", "l0.5", "lasso", "ewa"]].max() < 0.7 * mse[["ols", "ridge"]].min()
    assert mse.min() > 1 - 3 * table["se"][mse.idxmin()]  # the noise's variance
    assert table["nonzero"]["l0"] < table["nonzero"]["lasso"] < table["nonzero"]["ewa"] == 80
    assert "heuristic" in table["description"]["l0"]
    assert "enumeration" in compare(X[:, :6], y, "l0")["description"]["l0"]


def test_errors_match_scikit_learns_cross_validation():
    X, y, _ = ewa.simulate(24, 3, 2, seed=0)
    squares = (y - cross_val_predict(LinearRegression(), X, y, cv=LeaveOneOut())) ** 2
    row = compare(X, y, ["ols"], folds=24).loc["ols"]
    assert (row["mse"], row["se"]) == pytest.approx((squares.mean(), pd.Series(squares).sem()))

    groups, weights = np.arange(24) % 4, np.arange(24) % 3
    options = {"cv": LeaveOneGroupOut(), "groups": groups, "params": {"sample_weight": weights}}
    squares = (y - cross_val_predict(LinearRegression(), X, y, **options)) ** 2
    table = compare(X, y, ["ols"], folds=4, groups=groups, sample_weight=weights)
    assert table["mse"]["ols"] == pytest.approx(np.average(squares, weights=weights))


def test_groups_keep_replicates_from_leaking():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 40)).repeat(3, 0), rng.normal(size=20).repeat(3)
    assert compare(X, y, "ridge")["mse"].item() < 0.4 * y.var()
    table = compare(X, y, ["ridge", "ewa"], folds=4, groups=np.arange(60) // 3)
    assert (table["mse"] > 0.7 * y.var()).all()


def test_folds_depend_on_neither_the_workers_nor_the_other_estimators():
    X, y, _ = ewa.simulate(30, 10, 2, seed=0)
    both = compare(X, y, ["ridge", "lasso"], n_jobs=2)
    assert both["mse"]["lasso"] == pytest.approx(compare(X, y, "lasso")["mse"].item())
    assert 0 == both["excess_se"].min() < both["excess_se"].max() < both["se"].sum()


def test_a_constant_response_is_predicted_by_all():
    X = ewa.simulate(20, 4, 0, seed=0).X
    assert compare(X, np.full(20, 3.0), ["ols", "lasso", "ewa"])["mse"].max() < 1e-25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimators": ["scad"]}, "estimators must be one of"),
        ({"estimators": []}, "estimators is empty"),
        ({"folds": 1}, "folds must be"),
        ({"folds": 21}, "20 rows are too few"),
        ({"folds": 2, "groups": np.arange(20) % 2}, "2 groups are too few"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        compare(*ewa.simulate(20, 4, 1, seed=0)[:2], **options)
