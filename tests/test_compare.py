from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from responses import FAMILIES, simulated
from sklearn.cross_decomposition import PLSRegression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline

import ewa_pymc as ewa
from ewa_pymc.api.compare import elastic_net
from ewa_pymc.api.compare import least_squares as rivals
from ewa_pymc.api.inputs import pose

SHAPES = pytest.mark.parametrize("shape", [(60, 8), (30, 50)], ids=["tall", "wide"])


def compare(X, y, estimators=None, **options):
    return ewa.compare(X, y, estimators, **{"seed": 0, "progressbar": False} | options)


def posed(n, p, rho=0.5):
    """A problem, with the standardised X and centred y that it stands for."""
    X, y, beta = ewa.simulate(n, p, 3, rho=rho, seed=2, sigma=0.3)
    working = pose(X, 7 * y)[1].exact_working
    problem = rivals.Problem(working.columns, working.response, n)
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
        (1.5, rivals.bridge_penalties, rivals.bridge_path),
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


@SHAPES
def test_pls_is_scikit_learns_at_each_count(shape):
    problem, X, y, _ = posed(*shape)
    coefs = rivals.partial_least_squares(problem, rivals.component_counts(problem))
    assert not coefs[0].any()
    for count in (1, 2, 6):
        expected = PLSRegression(count, scale=False).fit(X, y).coef_[0]
        np.testing.assert_allclose(coefs[count], expected, atol=1e-8)


@SHAPES
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "penalties", [elastic_net.ridge_penalties, elastic_net.elastic_net_penalties]
)
def test_ridge_and_the_elastic_net_meet_their_optimality_conditions(shape, family, penalties):
    X, y, offset = simulated(family, *shape)
    weights = np.resize([0.5, 1.5], len(X))
    regression = pose(X, y, family=family, offset=offset, sample_weight=weights)[1].at_sigma(1)
    settings, top = penalties(regression)[:15], elastic_net.null_model(regression)[1]
    rules = list(elastic_net.elastic_net_path(regression, settings))
    for (l1, l2), rule in zip(settings, rules, strict=True):
        slope = regression.loss.expansion(regression.eta(rule), weights).slope / len(X)
        pull = -regression.design.columns @ slope - l2 * rule.coef
        allowed = np.where(rule.coef == 0, pull.clip(-l1, l1), l1 * np.sign(rule.coef))
        np.testing.assert_allclose([*(pull - allowed), slope.sum()], 0, atol=5e-3 * top)
    assert abs(rules[0].coef).max() < 0.05 * abs(rules[-1].coef).max()


def test_the_table_ranks_estimators_as_a_sparse_truth_should():
    X, y, _ = ewa.simulate(60, 80, 3, seed=0)
    names = ["ols", "l0", "l0.5", "lasso", "elastic_net", "l1.5", "ridge", "pls", "ewa", "ewa_loo"]
    table = compare(X, y, names, folds=3)
    assert table.index.tolist() == names
    assert table["loss"].equals(table["mse"])
    np.testing.assert_allclose(table["r2"], 1 - table["mse"] / y.var())
    mse = table["mse"]
    assert mse[["l0", "l0.5", "lasso", "ewa"]].max() < 0.7 * mse[["ols", "ridge", "pls"]].min()
    assert mse["elastic_net"] < mse["ridge"]
    assert mse.min() > 1 - 3 * table["se"][mse.idxmin()]  # the noise's variance
    assert table["nonzero"]["l0"] < table["nonzero"]["lasso"] < table["nonzero"]["ewa"] == 80
    assert "heuristic" in table["description"]["l0"]
    assert "enumeration" in compare(X[:, :6], y, "l0")["description"]["l0"]


def test_errors_match_scikit_learns_cross_validation():
    X, y, _ = ewa.simulate(24, 3, 2, seed=0)
    squares = (y - cross_val_predict(LinearRegression(), X, y, cv=LeaveOneOut())) ** 2
    row = compare(X, y, ["ols"], folds=24).loc["ols"]
    assert (row["mse"], row["se"]) == pytest.approx((squares.mean(), pd.Series(squares).sem()))
    shifted = compare(X, y + X[:, 0] ** 2, ["ols"], folds=24, offset=X[:, 0] ** 2)
    assert shifted["mse"].item() == pytest.approx(squares.mean())

    groups, weights = np.arange(24) % 4, np.arange(24) % 3
    options = {"cv": LeaveOneGroupOut(), "groups": groups, "params": {"sample_weight": weights}}
    squares = (y - cross_val_predict(LinearRegression(), X, y, **options)) ** 2
    table = compare(X, y, ["ols"], folds=4, groups=groups, sample_weight=weights)
    assert table["mse"]["ols"] == pytest.approx(np.average(squares, weights=weights))


def test_gaps_are_filled_in_from_the_training_rows_alone():
    X, y, _ = ewa.simulate(24, 3, 3, seed=0)
    X[::3, 0] = X[1::4, 2] = np.nan
    honest = make_pipeline(SimpleImputer(), LinearRegression())
    squares = (y - cross_val_predict(honest, X, y, cv=LeaveOneOut())) ** 2
    assert compare(X, y, "ols", folds=24, impute=True)["mse"].item() == pytest.approx(
        squares.mean()
    )
    X[1:, 1] = np.nan  # one fold has no value of it to learn from
    assert np.isfinite(compare(X, y, "ols", impute=True)["mse"].item())


def test_the_aggregates_row_is_that_of_refits_by_fit():
    X, y, offset = simulated("binomial", 45, 6)
    groups, predicted = np.arange(45) % 3, np.empty(45)
    for fold in groups == np.arange(3)[:, None]:
        rows = {"offset": offset[~fold], "groups": groups[~fold]}
        fit = ewa.fit(X[~fold], y[~fold], method="ep", **rows)
        predicted[fold] = fit.predict(X[fold], offset[fold])
    row = compare(X, y, "ewa", folds=3, groups=groups, offset=offset).loc["ewa"]
    expected = log_loss(y, predicted), np.mean((y - predicted) ** 2)
    assert (row["loss"], row["brier"]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("family", "score", "low", "high"),
    [
        ("binomial", "auc", 0.75, 1),
        ("poisson", "dispersion", 0.5, 2.5),
        ("cox", "concordance", 0.68, 0.9),
        ("huber", "median_error", 0.3, 0.9),
    ],
)
def test_each_family_has_its_rivals_and_scores(family, score, low, high):
    X, y, offset = simulated(family, 90, 50)
    names = ["lasso", "elastic_net", "ridge", "ewa"]
    table = compare(X, y, names, folds=3, family=family, offset=offset)
    assert "mse" not in table
    assert table[score].drop("ridge").between(low, high).all()
    assert table["loss"].idxmax() == "ridge"
    with pytest.raises(ValueError, match=f"'pls' has no meaning for family='{family}'.*squared"):
        compare(X, y, ["lasso", "pls"], family=family)


def test_the_default_is_every_estimator_of_the_family():
    table = compare(*simulated("binomial", 40, 4)[:2], folds=2)
    assert list(table.index) == ["lasso", "elastic_net", "ridge", "ewa", "ewa_loo", "ewa_average"]
    assert (table["auc"] > 0.65).all()


def test_the_units_of_y_do_not_matter():
    X, y, _ = ewa.simulate(30, 10, 2, seed=0)
    plain, tiny = (compare(X, y * k, ["elastic_net", "ridge", "pls"], folds=2) for k in (1, 1e-9))
    np.testing.assert_allclose(tiny["mse"] * 1e18, plain["mse"], rtol=1e-4)


def test_replicates_and_groups_do_not_leak():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 40)).repeat(3, 0), rng.normal(size=20).repeat(3)
    assert compare(X, y, "ridge", groups=np.arange(60))["mse"].item() < 0.4 * y.var()
    assert (compare(X, y, ["ridge", "ewa"], folds=4)["mse"] > 0.7 * y.var()).all()
    X += rng.normal(size=X.shape) / 100
    assert compare(X, y, "ridge", groups=np.arange(60) // 3)["mse"].item() > 0.7 * y.var()


def test_a_column_that_varies_in_one_row_alone():
    y = np.random.default_rng(0).normal(size=12)
    table = compare(np.eye(12, 1), y, ["ols", "l0", "lasso", "elastic_net", "pls", "ewa"], folds=3)
    assert np.isfinite(table["mse"]).all()


def test_a_class_too_rare_to_tune_on_is_refused():
    with pytest.raises(ValueError, match=r"folds is held out.*only one row"):
        compare(ewa.simulate(20, 4, 1, seed=0).X, np.arange(20) < 2, "lasso")


def test_folds_depend_on_neither_the_workers_nor_the_other_estimators():
    X, y, _ = ewa.simulate(30, 10, 2, seed=0)
    both = compare(X, y, ["ols", "lasso"], n_jobs=2)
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
