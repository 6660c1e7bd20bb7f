"""The exact Lasso, against its optimality conditions and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import huber
from sklearn.linear_model import Lasso
from truth import kkt_breach, regression, with_copies

import ewa_pymc as ewa
from ewa_pymc.api.inputs import pose
from ewa_pymc.selection.cross_validation import CrossValidation


def lasso(X, y, lam, **options):
    return ewa.fit(X, y, lam, temperature=0, sigma=1.0, **options)


def standardised(X, y):
    return (X - X.mean(0)) / X.std(0), y - y.mean()


@pytest.mark.parametrize("shape", [(30, 80), (80, 15)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_zero_temperature_is_scikit_learns_lasso(shape, fit_intercept):
    X, y = regression(*shape)
    X, y = X * np.linspace(0.5, 3, shape[1]) + 0.3, y + 2
    theirs = Lasso(0.1, fit_intercept=fit_intercept, tol=1e-14, max_iter=10**6).fit(X, y)
    ours = lasso(X, y, 0.1, standardize=False, fit_intercept=fit_intercept)
    assert 2 < np.count_nonzero(theirs.coef_) < shape[1]
    np.testing.assert_allclose(ours.coef, theirs.coef_, atol=1e-9)
    assert ours.intercept == pytest.approx(theirs.intercept_, abs=1e-9)
    assert ours.df == pytest.approx(np.count_nonzero(theirs.coef_) + fit_intercept)
    assert not ours.sd.any()
    np.testing.assert_array_equal(ours.credible_interval().T, [ours.coef, ours.coef])


@pytest.mark.parametrize("method", ["ep", "importance", "nuts"])
def test_the_aggregate_tends_to_scikit_learns_lasso(method):
    X, y = regression()
    theirs = Lasso(0.15, tol=1e-14, max_iter=10**6).fit(X, y).coef_
    gaps = [
        abs(ewa.fit(X, y, 0.15, t, 1.0, method, seed=0, progressbar=False).coef - theirs).max()
        for t in (1e-2, 1e-6, 1e-12)
    ]
    assert gaps[0] > gaps[1] > gaps[2]
    assert gaps[2] < 1e-7


@pytest.mark.parametrize("lam", [1e-1, 1e-3, 1e-6])
def test_conditions_hold_on_spectra(lam):
    rng = np.random.default_rng(0)
    bands = np.exp(-(((np.linspace(0, 1, 400) - rng.random((8, 1))) / 0.15) ** 2))
    amounts = rng.random((50, 8))
    X, y = standardised(amounts @ bands + 1e-4 * rng.standard_normal((50, 400)), amounts[:, 0] * 5)
    assert np.corrcoef(X[:, 200], X[:, 201])[0, 1] > 0.999
    coef = lasso(X, y, lam).coef
    assert coef.any()
    assert kkt_breach(X, y, coef, lam) < 1e-6


@pytest.mark.parametrize("noise", [0, 1e-9, 1e-6, 1e-3])
def test_conditions_hold_on_copies(noise):
    X, y = standardised(*with_copies(noise)[:2])
    assert kkt_breach(X, y, lasso(X, y, 0.05).coef, 0.05) < 1e-7


def test_exact_copies_share_their_coefficient_equally():
    X, y, signs = with_copies(0)
    shares = (lasso(X, y, 0.2).coef[:50] * signs).reshape(10, 5)
    assert shares.min() > 0.1
    np.testing.assert_allclose(shares, np.tile(shares[:, :1], 5), rtol=1e-10)


@given(
    n=st.integers(5, 25),
    p=st.integers(3, 40),
    log_lam=st.floats(-4, 0.5),
    free=st.integers(0, 2),
    seed=st.integers(0, 999),
)
def test_conditions_hold_with_any_penalties(n, p, log_lam, free, seed):
    X, y = regression(n, p, seed=seed)
    factors = np.random.default_rng(seed).uniform(0.3, 3, p)
    factors[:free] = 0
    coef = lasso(X, y, 10**log_lam, penalty_factor=factors).coef
    assert kkt_breach(X, y, coef, 10**log_lam, factors) < 1e-7


@pytest.mark.parametrize("seed", range(3))
def test_the_searchs_huber_fits_reach_the_minimum_near_interpolation(seed):
    """There one row that crosses the knot changes the Hessian a hundredfold in some direction."""
    X, y, _ = ewa.simulate(30, 200, 5, rho=0.3, seed=seed)
    y += np.random.default_rng(seed).standard_t(2, 30)
    X = standardised(X, y)[0]

    def objective(rule, lam):
        return huber(1.345, y - rule.intercept - X @ rule.coef).mean() + lam * abs(rule.coef).sum()

    cv = CrossValidation(pose(X, y, family="huber")[1].at_sigma(1.0))
    for lam in cv.top * np.geomspace(0.75, 0.01, 15):
        least = objective(lasso(X, y, lam, family="huber"), lam)
        assert objective(cv.modes(lam).rule(-1), lam) == pytest.approx(least, rel=1e-3)
