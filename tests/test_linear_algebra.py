"""EP's Gaussian and the compression of tall data, against dense NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ewa_pymc.data.dataset import read_data
from ewa_pymc.inference.ep import whitening
from ewa_pymc.inference.ep.gaussian import solve_gaussian
from ewa_pymc.losses.regression import regression_of


@given(
    n=st.sampled_from([1, 5, 16, 17, 50, 70]),
    p=st.sampled_from([1, 3, 40, 500]),
    loose=st.integers(0, 12),
    shared=st.booleans(),
    seed=st.integers(0, 999),
)
def test_the_gaussian_matches_a_dense_solve(n, p, loose, shared, seed):
    rng = np.random.default_rng(seed)
    columns, y, shift = rng.standard_normal((p, n)), rng.standard_normal(n), rng.standard_normal(p)
    norms = np.sum(columns**2, axis=1)
    precision = norms * 10 ** rng.uniform(-1, 2, p)
    precision[:loose] *= 1e-4
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(whitening, "_WORTH_SHARING", 0 if shared else np.inf)
        found = solve_gaussian(columns, norms, y, precision, shift)
    covariance = np.linalg.inv(columns @ columns.T + np.diag(precision))
    mean, variance = covariance @ (columns @ y + shift), np.diag(covariance)
    np.testing.assert_allclose(found.mean, mean, atol=1e-8 * abs(mean).max())
    np.testing.assert_allclose(found.scores, precision * mean - shift, atol=1e-7)
    np.testing.assert_allclose(found.cavity_precision + precision, 1 / variance, rtol=1e-8)
    hat = columns.T @ covariance @ columns
    np.testing.assert_allclose(found.residual_maker(), np.eye(n) - hat, atol=1e-8)
    np.testing.assert_allclose(found.leverages(), np.diag(hat), atol=1e-8)


@pytest.mark.parametrize("gap", [1, 1e-2, 1e-4, 1e-5, 1e-7, 0])
def test_tall_data_keeps_its_geometry_however_close_two_columns_are(gap):
    X = np.random.default_rng(0).standard_normal((200, 8))
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    problem = regression_of(read_data(X, X[:, 2])).exact_working
    rotation = problem.rotation
    np.testing.assert_allclose(rotation.T @ rotation, np.eye(8), atol=1e-10)
    np.testing.assert_allclose(rotation @ problem.columns.T, (X - X.mean(0)) / X.std(0), atol=1e-9)
