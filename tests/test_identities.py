"""The identities of π_T, each against quadrature, finite differences, refits or simulation."""

from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes
from truth import log_posterior, orthonormal, orthonormal_moments, regression

import ewa_pymc as ewa

LAM, SIGMA = 0.25, 1.0
EP_ERROR = 0.01  # relative; on two columns EP's moments are good to a few parts in a thousand


def fit(X, y, lam=LAM, temperature=1.0, **settings):
    return ewa.fit(X, y, lam, temperature, SIGMA, "ep", standardize=False, **settings)


class Exact(NamedTuple):
    """π_T on two columns, as nodes and their masses."""

    beta: np.ndarray
    mass: np.ndarray

    @property
    def mean(self):
        return self.mass @ self.beta

    def covariance_with(self, values):
        return (self.beta - self.mean).T * self.mass @ values


def exact(X, y, lam, temperature):
    points, weights = np.polynomial.legendre.leggauss(200)
    points = (points + 1) / 2
    axis, weights = 3 * np.r_[-(points**2), points**2], np.tile(weights * points, 2)
    beta = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    log_density = log_posterior(beta, X, y, lam, temperature, SIGMA)
    mass = np.exp(log_density - log_density.max()) * np.outer(weights, weights).ravel()
    return Exact(beta, mass / mass.sum())


@pytest.fixture(scope="module", params=[1.0, 0.1])
def pair(request):
    """Two correlated columns, one of them near its kink: X, y, T, τ, the fit and the truth."""
    X, y = regression(n=25, p=2, signals=1, rho=0.5, seed=3)
    y, T = y + 0.1 * X[:, 1], request.param
    result = fit(X, y, temperature=T)
    assert 0.02 < result.prob_positive[1] < 0.98
    return X, y, T, SIGMA**2 * T / len(y), result, exact(X, y, LAM, T)


def test_stationarity(pair):
    X, y, _, _, result, truth = pair
    signs = truth.mass @ np.sign(truth.beta)
    assert X.T @ (y - X @ truth.mean) / len(y) == pytest.approx(LAM * signs, rel=1e-6)
    assert X.T @ (y - X @ result.coef) / len(y) == pytest.approx(LAM * signs, abs=EP_ERROR * LAM)
    assert 2 * result.prob_positive - 1 == pytest.approx(signs, abs=EP_ERROR)


def test_H_equals_its_definition(pair):
    X, _, _, tau, result, truth = pair

    def G(beta):
        return np.mean((beta @ X.T) ** 2, axis=-1) + LAM * abs(beta).sum(axis=-1)

    defined = 2 * tau - truth.mass @ G(truth.beta) + G(truth.mean)
    assert defined > 0.05 * tau
    assert pytest.approx(defined, abs=EP_ERROR * tau) == result.H


def test_sensitivity_is_a_covariance_with_the_penalty(pair):
    *_, tau, result, truth = pair
    slope = -LAM * truth.covariance_with(abs(truth.beta).sum(axis=1)) / tau
    assert result.sensitivity == pytest.approx(slope, abs=EP_ERROR * abs(slope).max())


def test_degrees_of_freedom_are_a_trace_of_the_covariance(pair):
    X, y, _, tau, result, truth = pair
    trace = np.trace(X @ truth.covariance_with(truth.beta) @ X.T) / (len(y) * tau)
    assert result.df == pytest.approx(1 + trace, rel=EP_ERROR)


def test_sensitivity_to_y_is_the_covariance(pair):
    X, y, T, tau, _, truth = pair
    expected = truth.covariance_with(truth.beta) @ X.T / (len(y) * tau)
    moved = [
        fit(X, y + step, temperature=T).coef - fit(X, y - step, temperature=T).coef
        for step in 0.05 * np.eye(len(y))
    ]
    assert np.transpose(moved) / 0.1 == pytest.approx(expected, abs=EP_ERROR * abs(expected).max())


@pytest.mark.parametrize("temperature", [0, 1e-8, 0.02, 1, 30])
@pytest.mark.parametrize("copies", [0, 3])
def test_sensitivity_matches_finite_differences_on_wide_data(temperature, copies):
    X, y = regression()
    X = np.column_stack([X * np.linspace(0.5, 2, 50), 0.5 * X[:, :1].repeat(copies, axis=1)])
    up, down = (
        ewa.fit(X, y, LAM * np.exp(h), temperature, SIGMA, "ep").coef for h in (2e-3, -2e-3)
    )
    slope, found = (up - down) / 4e-3, ewa.fit(X, y, LAM, temperature, SIGMA, "ep").sensitivity
    assert abs(slope).max() > 0.05
    assert found == pytest.approx(slope, abs=EP_ERROR * abs(slope).max())


@pytest.mark.parametrize("temperature", [0, 0.02, 1])
def test_degrees_of_freedom_are_the_divergence_of_the_fitted_values(temperature):
    X, y = regression()
    divergence = sum(
        step @ (fit(X, y + step, LAM, temperature).predict(X))
        - step @ (fit(X, y - step, LAM, temperature).predict(X))
        for step in 0.01 * np.eye(len(y))
    ) / (2 * 0.01**2)
    assert fit(X, y, LAM, temperature).df == pytest.approx(divergence, rel=2 * EP_ERROR)


@pytest.mark.parametrize("temperature", [0, 0.02, 1])
def test_sure_is_unbiased(temperature):
    X, rng = regression()[0], np.random.default_rng(1)
    signal, gaps = X[:, :3] @ [1.5, -1.0, 0.5], []
    for noise in rng.standard_normal((300, len(X))):
        result = fit(X, signal + noise, LAM, temperature)
        loss = np.mean((signal - result.predict(X)) ** 2)
        gaps.append(result.sure - loss - (np.mean(noise**2) - 1))  # less a term of mean zero
    assert abs(np.mean(gaps)) < 3.5 * np.std(gaps) / np.sqrt(len(gaps)) < 0.07


def test_at_zero_temperature_prob_positive_is_its_limit():
    X, y = regression()
    limit, cold = (fit(X, y, LAM, temperature).prob_positive for temperature in (0, 1e-10))
    assert limit == pytest.approx(cold, abs=1e-4)
    assert np.count_nonzero((limit > 0.05) & (limit < 0.95)) > 30


@pytest.mark.parametrize("temperature", [1e-3, 1])
def test_an_orthonormal_design_has_independent_coordinates(temperature):
    X, y = orthonormal()
    result = fit(X, y, LAM, temperature)
    mean, sd = orthonormal_moments(X, y - y.mean(), LAM, temperature, SIGMA)
    assert (result.coef - mean) / sd == pytest.approx(0, abs=1e-3)
    assert result.sd == pytest.approx(sd, rel=1e-3)


@given(st.integers(0, 99), st.integers(1, 40), st.floats(-12, 2), st.floats(-2, 1))
def test_H_lies_within_its_bounds(seed, p, log_temperature, log_lam):
    X, y = regression(n=15, p=p, signals=1, seed=seed)
    result = fit(X, y, 10**log_lam, 10**log_temperature)
    tau = 10**log_temperature / 15
    assert 0 <= result.H <= tau * min(p, p - (result.df - 1) + 1e-3 * p)


def test_the_published_diabetes_lasso():
    result = ewa.fit(*load_diabetes(return_X_y=True), 0.29441369, 0, standardize=False)
    published = [0, 0, 505.660, 191.270, 0, 0, -114.101, 0, 439.665, 0]
    assert result.coef == pytest.approx(published, abs=0.01)
    assert (np.count_nonzero(result.coef), result.df, result.H) == (4, pytest.approx(5), 0)
