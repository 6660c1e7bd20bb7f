"""Prediction intervals follow the noise, and widen far from the training data."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ewa_pymc as ewa
from ewa_pymc.intervals.spread import fit_spread

FIT = partial(ewa.fit, method="ep")
RULES = pytest.mark.parametrize("rule", [FIT, ewa.average])


def intervals(rule, growth, seed, n=150):
    """On new rows, by rising mean: whether each is covered, and its interval's width."""
    rng = np.random.default_rng(seed)
    X = rng.random((n + 1000, 5))
    X[n:, 0].sort()
    y = 10 * X[:, 0] + (1 + (growth - 1) * X[:, 0]) * rng.normal(size=len(X))
    low, high = rule(X[:n], y[:n]).predict_interval(X[n:]).T
    return (low <= y[n:]) & (y[n:] <= high), high - low


@pytest.mark.parametrize(("rule", "growth"), [(FIT, 4), (FIT, 0.25), (ewa.average, 4)])
def test_each_quarter_is_covered_when_the_noise_changes_fourfold(rule, growth):
    covered = np.array([intervals(rule, growth, seed)[0] for seed in range(8)])
    quarters = covered.reshape(8, 4, -1).mean(axis=2)
    errors = quarters.std(axis=0, ddof=1) / np.sqrt(8)
    assert (abs(quarters.mean(axis=0) - 0.9) < 0.01 + 3 * errors).all()
    assert quarters.mean(axis=0).min() > 0.82


def test_equal_noise_keeps_nearly_equal_widths():
    widths = np.array([intervals(FIT, 1, seed)[1] for seed in range(15)])
    first, last = np.median(widths.reshape(15, 4, -1), axis=2).T[[0, -1]]
    assert np.median(abs(np.log(last / first))) < 0.03
    assert widths.mean() == pytest.approx(2 * 1.645, rel=0.06)


@given(seed=st.integers(0, 999), n=st.integers(2, 80), shift=st.floats(-50, 50))
def test_the_spread_is_positive_with_mean_one_whatever_the_units(seed, n, shift):
    rng = np.random.default_rng(seed)
    eta = rng.normal(size=n)
    sizes = abs(rng.standard_cauchy(n)) * np.exp(eta)
    scales = np.interp(eta, *fit_spread(eta, sizes, n))
    moved = shift - 3 * eta
    assert scales.min() > 0
    assert scales.mean() == pytest.approx(1)
    assert np.interp(moved, *fit_spread(moved, 7 * sizes, n)) == pytest.approx(scales)


@RULES
def test_an_interval_stops_at_zero_only_if_no_response_was_negative(rule):
    rng = np.random.default_rng(0)
    X = rng.random((120, 3))
    y = (1 + X[:, 0]) * rng.exponential(size=120)
    assert rule(X, y).predict_interval(X, 0.95).min() == 0
    y[0] = -0.01
    assert rule(X, y).predict_interval(X, 0.95).min() < -0.1


def test_ordinary_rows_of_many_skewed_columns_are_seldom_flagged_by_a_dense_rule():
    flagged = []
    for seed in range(6):
        X = np.random.default_rng(seed).lognormal(0, 0.6, (260, 500))
        fit = ewa.fit(X[:60], X[:60].sum(axis=1), 1, 1, 5, "ep")
        flagged.append(fit.extrapolates(X[60:]).mean())
    assert np.mean(flagged) < 0.05 + 2 * np.std(flagged, ddof=1) / np.sqrt(6)


@RULES
def test_a_tripled_spectrum_is_flagged_and_gets_a_wide_interval(rule):
    rng = np.random.default_rng(0)
    peaks = np.exp(-(((np.arange(80) - np.array([[15], [40], [60]])) / 8) ** 2))
    amounts = rng.uniform(1, 1.3, (250, 3))
    X = amounts @ peaks + 0.003 * rng.normal(size=(250, 80))
    result = rule(X[:50], 80 + 10 * amounts[:50, 0] + 0.1 * rng.normal(size=50))
    assert result.extrapolates(X[50:]).mean() <= 0.05
    with pytest.warns(ewa.ExtrapolationWarning, match="1 of 2 rows"):
        usual, tripled = np.ptp(result.predict_interval(X[50] * np.c_[[1, 3]]), axis=1)
    assert tripled > 10 * usual
