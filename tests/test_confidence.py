"""Confidence intervals: least squares on tall data, and their coverage elsewhere."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.datasets import load_diabetes

import ewa_pymc as ewa
from benchmarks.responses import RESPONSES


def fit(X, y, *settings, **named):
    return ewa.fit(X, y, *settings, method="ep", **named)


def inside(bounds, values):
    return (bounds[:, 0] <= values) & (values <= bounds[:, 1])


def figures(result, beta):
    """The coverage of signals and of zeros, the median width, and the signals told from 0."""
    bounds, signal = result.conf_int(), beta != 0
    covered, told = inside(bounds, beta), ~inside(bounds, 0)[signal]
    return covered[signal].mean(), covered[~signal].mean(), np.median(np.diff(bounds)), told.mean()


def assert_covers(trials):
    """95% intervals hold 90% of signals and 92% of zeros, to within two standard errors."""
    mean, error = np.mean(trials, 0), np.std(trials, 0, ddof=1) / np.sqrt(len(trials))
    assert (mean[:2] + 2 * error[:2] > [0.90, 0.92]).all()
    assert mean[3] > 0.3  # or covering would be no feat


@pytest.mark.parametrize("case", ["plain", "weights", "noisy subgroup", "cubic in year"])
def test_on_tall_data_they_are_least_squares_with_hc3_errors(case):
    rng = np.random.default_rng(0)
    X, noise, weights = rng.standard_normal((400, 3)) * [1, 10, 0.1] + 5, 1, np.ones(400)
    if case == "weights":
        weights = rng.lognormal(0, 0.5, 400)
    elif case == "noisy subgroup":
        X[:, 0] = rng.random(400) < 0.2
        noise = 1 + 3 * X[:, 0]
    elif case == "cubic in year":
        X = rng.uniform(1990, 2020, (400, 1)) ** [1, 2, 3]
    y = X[:, 0] + noise * rng.standard_normal(400)
    standard = sm.add_constant((X - X.mean(0)) / X.std(0))
    plain = sm.WLS(y, standard, weights).fit(cov_type="HC3")
    bounds = fit(X, y, sample_weight=weights).conf_int() * X.std(0)[:, None]
    assert bounds.mean(1) == pytest.approx(plain.params[1:], rel=1e-5)
    # Student's t, with 50 or more degrees of freedom here, widens them by under 3%.
    widening = np.diff(bounds)[:, 0] / np.diff(plain.conf_int())[1:, 0]
    assert ((widening >= 1) & (widening < 1.03)).all()


def test_few_groups_cover():
    groups, beta, covered = np.repeat(np.arange(6), 20), np.array([1.0, 0]), []
    rng = np.random.default_rng(0)
    for _ in range(60):
        X = rng.standard_normal((6, 2))[groups] + 0.5 * rng.standard_normal((120, 2))
        y = X @ beta + rng.standard_normal(6)[groups] + 0.5 * rng.standard_normal(120)
        covered.append(inside(fit(X, y, 0.1, groups=groups).conf_int(), beta).mean())
    assert np.mean(covered) > 0.9


@pytest.mark.parametrize("p", [10, 80])
def test_they_are_repeatable_and_owe_nothing_to_the_settings(p):
    X, y, _ = ewa.simulate(50, p, 3, 0.7, seed=0)
    expected = fit(X, y).conf_int()
    for settings in [(5.0,), (0.3, 0), (1e-2, 1, 3.0)]:
        assert np.array_equal(fit(X, y, *settings).conf_int(), expected)


@pytest.mark.parametrize("p", [4, 60])
def test_a_constant_column_has_no_bounds(p):
    X, y, _ = ewa.simulate(30, p, 2, seed=0)
    bounds = fit(np.c_[X, np.ones(30)], y, 0.1, 0.1, 1).conf_int()
    assert bounds[-1].tolist() == [-np.inf, np.inf]
    assert bounds[:-1] == pytest.approx(fit(X, y, 0.1, 0.1, 1).conf_int())


def test_wide_data_with_nothing_to_explain_have_no_bounds():
    X = np.random.default_rng(0).standard_normal((10, 30))
    assert np.isinf(fit(X, np.full(10, 2.5), 0.1, 0.1, 1).conf_int()).all()


def test_without_noise_they_close_on_the_truth():
    X, y, beta = ewa.simulate(40, 60, 2, seed=0, sigma=0)
    assert fit(X, y, 0.1).conf_int() == pytest.approx(np.c_[beta, beta], abs=0.02)


def test_on_independent_wide_data_they_are_narrow():
    problems = [ewa.simulate(100, 200, 5, seed=seed) for seed in range(15)]
    trials = [figures(fit(X, y, 0.2), beta) for X, y, beta in problems]
    assert_covers(trials)
    assert np.mean(trials, 0)[2] < 0.7


@pytest.mark.parametrize(
    "design",
    [{"p": 100, "rho": 0.9}, {"p": 100, "sigma": 0.01}, {"p": 10, "design": load_diabetes().data}],
    ids=["AR(0.9)", "little noise", "diabetes"],
)
def test_they_cover(design):
    problems = [ewa.simulate(60, sparsity=4, seed=seed, **design) for seed in range(25)]
    assert_covers([figures(fit(X, y, 0.2), beta) for X, y, beta in problems])


@pytest.mark.parametrize("case", ["unequal noise", "survey weights", "groups", "covariate"])
def test_on_wide_data_they_cover_whatever_the_rows(case):
    trials, groups = [], np.arange(90) // 3
    for seed in range(10 if case == "groups" else 20):
        rng = np.random.default_rng(seed)
        X, beta = rng.standard_normal((90, 100)), np.r_[1.0, -1, np.zeros(98)]
        noise, named = rng.standard_normal(90), {}
        if case == "unequal noise":
            noise *= abs(X[:, 0] * X[:, 1])
        elif case == "survey weights":
            named = {"sample_weight": 5000 * rng.lognormal(0, 0.8, 90)}
        elif case == "groups":
            X, noise = X[groups] + 0.3 * X, 0.5 * noise[groups] + 0.2 * noise
            named = {"groups": groups}
        else:
            X[:, 0] += X[:, 1]
            named = {"penalty_factor": np.r_[0, np.ones(99)]}
        trials.append(figures(fit(X, X @ beta + noise, 0.2, **named), beta))
    assert_covers(trials)


@pytest.mark.parametrize("shape", [(80, 100), (150, 20)], ids=["wide", "tall"])
@pytest.mark.parametrize("kind", RESPONSES)
def test_they_cover_in_every_family(kind, shape):
    (family, draw), trials = RESPONSES[kind], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, _, beta = ewa.simulate(*shape, 3, 0.5, rng, signal=0.4 if family == "poisson" else 1)
        trials.append(figures(fit(X, draw(X @ beta, rng), 0.1, family=family), beta))
    assert_covers(trials)


def test_they_allow_for_noise_that_a_group_shares():
    groups, beta, shares = np.repeat(np.arange(30), 5), np.array([1.0, -1, 0, 0, 0, 0]), []
    rng = np.random.default_rng(0)
    for _ in range(40):
        X = rng.standard_normal((30, 6))[groups] + 0.2 * rng.standard_normal((150, 6))
        y = X @ beta + rng.standard_normal(30)[groups] + 0.3 * rng.standard_normal(150)
        fits = (fit(X, y, 0.1, groups=labels) for labels in (groups, None))
        shares.append([inside(result.conf_int(), beta).mean() for result in fits])
    grouped, naive = np.mean(shares, axis=0)
    assert naive < 0.8
    assert 0.92 < grouped < 1


@pytest.mark.parametrize("truth", ["sparse", "smooth"])
def test_they_cover_on_spectra_with_little_noise(truth):
    grid, shares = np.linspace(0, 1, 300), []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        peaks = np.exp(-0.5 * ((grid - rng.random((25, 1))) / 0.05) ** 2)
        X = rng.standard_normal((50, 25)) @ peaks + 0.003 * rng.standard_normal((50, 300))
        beta = np.zeros(300)
        beta[rng.choice(300, 4, replace=False)] = rng.choice([-1.5, 1.5], 4)
        if truth == "smooth":
            beta = np.convolve(beta, np.ones(15) / 15, "same")
        covered = inside(fit(X, X @ beta + 0.05 * rng.standard_normal(50)).conf_int(), beta)
        shares.append([covered[beta != 0].mean(), covered[beta == 0].mean()])
    signals, zeros = np.mean(shares, axis=0)
    assert signals > 0.90
    assert zeros > 0.92
