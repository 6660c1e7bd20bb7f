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
from sklearn.linear_model import Lasso, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import ewa_pymc as ewa

X, y, TRUTH = make_regression(60, 12, n_informative=3, noise=5, coef=True, random_state=1)
FRAME = pd.DataFrame(X).add_prefix("gene ")
LABELS = np.array(["low", "middle", "top"])[np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))]


def quick(**settings):
    return ewa.EWARegressor(**{"lam": 1.0, "sigma": 5.0, "method": "ep"} | settings)


def classifier(**settings):
    return ewa.EWAClassifier(**{"lam": 0.02, "method": "ep"} | settings)


@pytest.mark.filterwarnings("ignore::ewa_pymc.ExtrapolationWarning")
@parametrize_with_checks(
    [quick(lam=0.01, sigma=1.0), classifier()],
    expected_failed_checks=lambda estimator: estimator.expected_failed_checks,
    xfail_strict=True,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [quick(), classifier()])
def test_scikit_learns_check_of_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_they_take_every_setting_of_fit_with_the_same_default():
    settings = {name: p.default for name, p in inspect.signature(ewa.fit).parameters.items()}
    for name in ("X", "y", "sample_weight", "groups", "offset", "seed", "family"):
        del settings[name]
    settings |= {"random_state": None, "progressbar": False, "sampler_options": None}
    settings |= {"average": False}
    assert ewa.EWARegressor().get_params() == settings | {"family": "gaussian"}
    del settings["sigma"]
    assert ewa.EWAClassifier().get_params() == settings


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


@pytest.mark.parametrize(("estimator", "response"), [(quick(), y), (classifier(), LABELS)])
def test_it_checks_the_index_of_y(estimator, response):
    with pytest.raises(ValueError, match="indexes of X and y disagree"):
        estimator.fit(FRAME, pd.Series(response)[::-1])


def test_the_regressor_never_guesses_a_family():
    estimator = quick(lam=0.05, sigma=None, temperature=0, standardize=False).fit(X, y > 0)
    assert_allclose(estimator.coef_, Lasso(0.05, tol=1e-12).fit(X, y > 0).coef_, atol=1e-8)
    for family in ("binomial", "cox", None):
        with pytest.raises(ValueError, match="EWAClassifier"):
            quick(family=family).fit(X, y > 0)


def test_counts_with_an_offset_are_a_weighted_regression_of_rates():
    rng = np.random.default_rng(0)
    exposure, few = rng.uniform(1, 9, 60), X[:, :2]
    counts, offset = rng.poisson(exposure * np.exp(few[:, 0] / 2)), np.log(exposure)
    ours = quick(family="poisson", lam=1e-9, temperature=0).fit(few, counts, offset=offset)
    theirs = PoissonRegressor(alpha=0, tol=1e-10).fit(few, counts / exposure, exposure)
    expected = exposure * theirs.predict(few)
    assert_allclose(ours.predict(few, offset), expected, rtol=1e-5)
    r2 = 1 - np.mean((counts - expected) ** 2) / counts.var()
    assert ours.score(few, counts, offset=offset) == pytest.approx(r2, rel=1e-5)
    with pytest.raises(ValueError, match="had an offset"):
        ours.predict(few)


@pytest.mark.parametrize(("estimator", "response"), [(quick(), y), (classifier(), y > 0)])
def test_a_search_hands_it_the_groups_once_routing_is_on(estimator, response):
    def groups_seen(fitted, X, y):
        (fit,) = fitted.fits_ if hasattr(fitted, "fits_") else [fitted.fit_]
        return fit.validation.value.groups

    search = GridSearchCV(estimator, {"temperature": [0]}, cv=GroupKFold(3), scoring=groups_seen)
    with config_context(enable_metadata_routing=True):
        search.fit(X, response, groups=np.arange(60) // 2)
    assert search.best_score_ == 20
    assert search.score(X, response) == 30


@pytest.mark.parametrize("labels", [LABELS, np.where(y > 0, 7, -2)], ids=["three", "two"])
def test_at_zero_temperature_the_classifier_is_scikit_learns(labels):
    ours = classifier(temperature=0, standardize=False).fit(X, labels)
    lasso = LogisticRegression(
        alpha=60 * 0.02, l1_ratio=1, solver="saga", tol=1e-9, max_iter=10**5, random_state=0
    )
    theirs = OneVsRestClassifier(lasso).fit(X, labels)
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    said = ["one against the rest" in repr(fit) for fit in ours.fits_]
    assert said == ([True] * 3 if labels is LABELS else [False])


def test_the_classifier_of_two_labels_gives_what_fit_gives():
    labels, offset = pd.Series(np.where(y > 0, "case", "control")), X[:, 0]
    ours = classifier().fit(FRAME, labels, offset=offset)
    expected = ewa.fit(FRAME, labels, 0.02, method="ep", offset=offset)
    assert ours.fits_[0].classes == expected.classes
    assert_allclose(ours.predict_proba(FRAME, offset)[:, 1], expected.predict(FRAME, offset))
    right = expected.predict_label(FRAME, offset) == labels
    assert ours.score(FRAME, labels, offset=offset) == right.mean()


@pytest.mark.parametrize(
    ("labels", "rows", "message"),
    [
        (["rare", *LABELS[1:]], {}, "class 'rare' against the rest.*only one row"),
        (pd.Series([None, *LABELS[1:]]), {}, "1 of its labels are missing"),
        (LABELS, {"offset": y}, "offset is for two classes"),
    ],
)
def test_the_classifier_names_what_is_wrong(labels, rows, message):
    with pytest.raises(ValueError, match=message):
        classifier().fit(X, labels, **rows)
