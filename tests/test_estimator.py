import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.datasets import make_regression
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import ewa_pymc as ewa

X, y, TRUTH = make_regression(60, 12, n_informative=3, noise=5, coef=True, random_state=1)
FRAME = pd.DataFrame(X).add_prefix("gene ")


def quick(**settings):
    return ewa.EWARegressor(**{"lam": 1.0, "sigma": 5.0, "method": "ep"} | settings)


@parametrize_with_checks([quick(lam=0.01, sigma=1.0)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_scikit_learns_check_of_column_names():
    check_dataframe_column_names_consistency("EWARegressor", quick())


def test_it_takes_every_setting_of_fit_with_the_same_default():
    settings = {name: p.default for name, p in inspect.signature(ewa.fit).parameters.items()}
    for name in ("X", "y", "sample_weight", "groups", "seed"):
        del settings[name]
    changed = {"random_state": None, "progressbar": False, "sampler_options": None}
    assert ewa.EWARegressor().get_params() == settings | changed


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "ep"},
        {"method": "ep", "standardize": False, "fit_intercept": False},
        {"method": "importance", "lam": 2, "penalty_factor": {"gene 0": 0}, "draws": 500},
    ],
)
def test_it_gives_what_fit_gives(settings, capfd):
    rows = {"sample_weight": np.resize([1, 2, 3], 60), "groups": np.arange(60) // 2}
    estimator = ewa.EWARegressor(**settings, random_state=4).fit(FRAME, y, **rows)
    assert capfd.readouterr() == ("", "")
    expected = ewa.fit(FRAME, y, **settings, **rows, seed=4, progressbar=False)
    assert_array_equal(estimator.coef_, expected.coef)
    assert (estimator.lam_, estimator.sigma_) == (expected.lam, expected.sigma)
    assert_array_equal(estimator.predict(FRAME), expected.predict(FRAME))


def test_sampler_options_reach_fit():
    with pytest.raises(ValueError, match="target_accept has no effect"):
        quick(sampler_options={"target_accept": 0.9}).fit(X, y)


def test_cross_validation_at_zero_temperature_is_scikit_learns_lasso():
    ours = make_pipeline(StandardScaler(), quick(temperature=0, standardize=False))
    theirs = make_pipeline(StandardScaler(), Lasso(1.0, tol=1e-12))
    assert_allclose(cross_val_score(ours, X, y), cross_val_score(theirs, X, y), rtol=1e-9)


def test_a_search_gives_the_same_scores_on_two_workers():
    serial, parallel = (
        GridSearchCV(quick(), {"lam": [0.5, 500]}, cv=3, n_jobs=jobs).fit(FRAME, y)
        for jobs in (1, 2)
    )
    assert parallel.best_params_ == {"lam": 0.5}
    assert_allclose(parallel.cv_results_["mean_test_score"], serial.cv_results_["mean_test_score"])


def test_select_from_model_finds_the_signals():
    selector = SelectFromModel(quick(), threshold=2).fit(FRAME, y)
    assert list(selector.get_feature_names_out()) == list(FRAME.columns[TRUTH != 0])


def test_weights_are_routed_to_it():
    weights, train = np.resize([1, 5], 60), np.arange(40)
    with config_context(enable_metadata_routing=True):
        estimator = quick().set_fit_request(sample_weight=True)
        (fitted,) = cross_validate(
            estimator.set_score_request(sample_weight=False),
            X,
            y,
            cv=[(train, np.arange(40, 60))],
            params={"sample_weight": weights},
            return_estimator=True,
        )["estimator"]
    assert_array_equal(fitted.coef_, quick().fit(X[train], y[train], weights[train]).coef_)


@pytest.mark.parametrize("library", [pd, pl])
def test_categories_and_draws_survive_pickling(library):
    frame = library.DataFrame({"dose": X[:, 0], "site": ["a", "b"] * 30})
    response = X[:, 0] + np.resize([0, 50], 60)
    estimator = quick(method="importance", random_state=np.random.RandomState(0))
    copy = pickle.loads(pickle.dumps(estimator.fit(frame, response)))
    assert copy.fit_.features == ("dose", "site=b")
    assert copy.score(frame, response) > 0.99
    assert_array_equal(copy.fit_.credible_interval(), estimator.fit_.credible_interval())


def test_it_checks_the_index_of_y():
    with pytest.raises(ValueError, match="indexes of X and y disagree"):
        quick().fit(FRAME, pd.Series(y)[::-1])
