"""Missing predictors get the training mean or commonest category, as scikit-learn gives them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer

import ewa_pymc as ewa
from ewa_pymc.data.schema import learn_schema

SETTINGS = {"lam": 0.05, "temperature": 0.3, "sigma": 0.5, "method": "ep"}
FRAME = pd.DataFrame(
    {
        "dose": [1, None, 2, 6, None, 3],
        "site": ["east", "west", None, "west", "north", "west"],
        "arm": ["a", "a", "b", "a", "", "c"],
    }
)
Y = np.array([1.0, 3, 2, 7, 4, 3])


@given(st.integers(0, 10**6), st.sampled_from([np.array, scipy.sparse.csr_array, pd.DataFrame]))
def test_training_and_new_rows_get_the_training_means(seed, convert):
    rng = np.random.default_rng(seed)
    X, new = rng.choice([np.nan, 0, 0, 1, 2.5, -7], size=(2, 8, 5))
    X[0] = rng.normal(size=5)
    imputer, given_X, given_new = SimpleImputer().fit(X), convert(X), convert(new)
    schema, matrix = learn_schema(given_X, impute=True)
    assert_allclose(matrix, imputer.transform(X), atol=1e-14)
    encoded = scipy.sparse.csr_array(schema.encode(given_new)).toarray()
    assert_allclose(encoded, imputer.transform(new), atol=1e-14)
    for ours, original in ((given_X, X), (given_new, new)):
        assert_array_equal(scipy.sparse.csr_array(ours).toarray(), original)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_categories_get_the_commonest_level_and_the_notes_count(convert):
    schema, matrix = learn_schema(convert(FRAME), impute=True)
    by_hand = FRAME.replace("", "a").fillna({"dose": 3, "site": "west"})
    assert_array_equal(matrix, pd.get_dummies(by_hand, drop_first=True))
    assert "4 of 18 values" in schema.notes[-1]
    assert "'dose' (2), 'site' (1), 'arm' (1)" in schema.notes[-1]


def test_a_saved_fit_still_imputes(tmp_path):
    fit = ewa.fit(FRAME, Y, impute=True, **SETTINGS)
    fit.save(tmp_path / "fit.nc")
    loaded = ewa.load(tmp_path / "fit.nc")
    assert loaded.schema == fit.schema
    empty = pd.DataFrame({"dose": [None], "site": [np.nan], "arm": [None]})
    assert_allclose(loaded.predict(empty), fit.coef @ [3, 0, 1, 0, 0] + fit.intercept)


def test_the_estimator_imputes_columns_that_were_complete_in_training():
    X = np.column_stack([Y**2, np.arange(6)])
    model = ewa.EWARegressor(impute=True, **SETTINGS).fit(X, Y)
    assert_allclose(model.predict([[4, np.nan]]), model.predict([[4, 2.5]]))


def test_a_constant_column_stays_constant():
    matrix = learn_schema([[0.1], [0.1], [0.1], [np.nan]], impute=True)[1]
    assert_array_equal(matrix, 0.1)


@pytest.mark.parametrize(
    ("X", "y", "impute", "message"),
    [
        (FRAME, Y, False, "impute=True"),
        (FRAME, Y, "median", "True or False"),
        (FRAME, np.where(Y > 5, np.nan, Y), True, "y contains missing"),
        (FRAME.assign(blank=np.nan), Y, True, "no value at all in 'blank'"),
        (FRAME.replace(6, np.inf), Y, True, r"infinity in 'dose' \(1\)"),
    ],
)
def test_what_is_not_imputed_is_refused(X, y, impute, message):
    with pytest.raises(ValueError, match=message):
        ewa.fit(X, y, impute=impute, **SETTINGS)


@pytest.mark.parametrize("convert", [np.array, scipy.sparse.csr_array])
def test_gaps_in_new_rows_offer_imputation(convert):
    with pytest.raises(ValueError, match="impute=True"):
        learn_schema(np.eye(2))[0].encode(convert([[1, np.nan]]))
