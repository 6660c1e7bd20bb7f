"""The aggregate over supports, against enumeration and on problems whose truth is known."""

import itertools

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.special import betaln, logsumexp, softmax

from ewa_pymc.inference.supports.aggregate import aggregate_supports
from ewa_pymc.inference.supports.sets import discovered_sets
from ewa_pymc.runtime import threads


def problem(n, p, effects, rho=0.0, noise=1.0, seed=0):
    """AR(1) columns as a (p, n) array, and y from {column: effect}."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((p, n))
    for j in range(1, p):
        X[j] = rho * X[j - 1] + np.sqrt(1 - rho**2) * X[j]
    return X, sum(b * X[j] for j, b in effects.items()) + noise * rng.standard_normal(n)


def aggregate(X, y, fixed=None, **options):
    fixed = np.ones((1, len(y))) if fixed is None else fixed
    return aggregate_supports(X, y, fixed, **{"seed": 0} | options)


def enumerated(X, y, fixed, sigma, odds, noise=None, scale=None):
    """Inclusion, E[β] and E[β + u], from the dense covariance of y under every (S, g, γ)."""
    (p, n), contrasts = X.shape, null_space(fixed)
    X, y, odds = X @ contrasts, y @ contrasts, odds / odds.mean()
    noise = np.eye(len(y)) if noise is None else contrasts.T @ noise @ contrasts
    scale = np.linalg.norm(X, axis=1) / np.sqrt(n) if scale is None else scale
    X = X / scale[:, None]
    levels = np.append(0, np.logspace(-1.5, 5, 27))
    slabs = 4 / n * 10 ** (np.arange(40) / 4)
    g, gamma = (a.ravel() for a in np.meshgrid(slabs[slabs <= 1.0001e5], levels))
    background = gamma[:, None] * odds / p
    base = noise + np.einsum("hj,ja,jb->hab", background, X, X)
    loaded = X * np.sqrt(background)[:, :, None]
    resolved = np.einsum("hja,hab,hjb->h", loaded, np.linalg.inv(base), loaded) / p
    kept = resolved <= 1 - np.exp(-p / 20) / 2
    g, gamma, background, base = g[kept], gamma[kept], background[kept], base[kept]
    masses, means = [], []
    for support in map(np.array, itertools.product([0, 1], repeat=p)):
        covariance = base + g[:, None, None] * ((X.T * support) @ X)
        solved, k = np.linalg.solve(covariance, y), support.sum()
        fit = len(y) * np.log(solved @ y) if sigma is None else solved @ y / sigma**2
        terms = -(np.linalg.slogdet(covariance)[1] + fit) / 2 - np.log(np.where(gamma, 27, 1))
        masses.append(logsumexp(terms) + betaln(1 + k, p / 4 + p - k) + support @ np.log(odds))
        scores = softmax(terms)[:, None] * (solved @ X.T) / scale
        beta = support * (g @ scores)
        means.append([support, beta, beta + (background * scores).sum(0)])
    return np.tensordot(softmax(masses), np.array(means), 1)


def assert_matches(runs, truth):
    found = np.array([[run.inclusion, run.sparse_coef, run.coef] for run in runs])
    error = found.std(0, ddof=1) / np.sqrt(len(runs))
    assert error[0].max() < 0.005
    assert (np.abs(found.mean(0) - truth) <= 5 * error + 1e-6).all()


@pytest.mark.parametrize(
    ("n", "p", "rho", "noise", "sigma"),
    [
        (16, 8, 0.7, 1.0, None),
        (16, 7, 0.7, 1.0, 0.8),
        (8, 9, 0.3, 0.3, None),
        (16, 7, 0.999999, 3e-4, None),
    ],
    ids=["tall", "known sigma", "wide", "collinear"],
)
def test_the_posterior_matches_enumeration(n, p, rho, noise, sigma):
    X, y = problem(n, p, {1: 1.5, 5: -1.0}, rho, noise)
    rng = np.random.default_rng(1)
    fixed, odds = np.stack([np.ones(n), rng.standard_normal(n)]), rng.uniform(0.3, 3, p)
    X, y = X * rng.uniform(0.1, 10, (p, 1)), y + 3 + fixed[1]
    options = {"sigma": sigma, "prior_odds": odds, "sweeps": 2000}
    runs = [aggregate(X, y, fixed, seed=seed, **options) for seed in range(16)]
    assert_matches(runs, enumerated(X, y, fixed, sigma, odds))


def test_given_scales_set_the_prior():
    X, y = problem(16, 5, {1: 1.0, 3: 0.7}, 0.5)
    scales = np.array([0.1, 1, 3, 10, 0.5])
    runs = [aggregate(X, y, scales=scales, seed=seed, sweeps=2000) for seed in range(16)]
    assert_matches(runs, enumerated(X, y, np.ones((1, 16)), None, np.ones(5), scale=scales))


def test_weighted_groups_match_enumeration_with_their_covariance():
    X, y = problem(18, 6, {1: 1.5}, 0.5, 0.5)
    rng = np.random.default_rng(1)
    groups, root = np.repeat(np.arange(6), [1, 2, 3, 3, 4, 5]), rng.uniform(0.5, 2, 18)
    data = X * root, (y + 2 * rng.standard_normal(6)[groups]) * root, root[None]
    options = {"groups": groups, "root_weights": root, "sweeps": 1000}
    first = aggregate(*data, **options)
    assert first.group_ratio > 1
    noise = np.eye(18) + first.group_ratio * np.outer(root, root) * (groups[:, None] == groups)
    runs = [aggregate(*data, seed=seed, start=first, **options) for seed in range(16)]
    assert_matches(runs, enumerated(*data, None, np.ones(6), noise))


@pytest.mark.parametrize("own_noise", [0.0, 0.3])
def test_replicates_count_as_much_as_their_means(own_noise):
    X, y = problem(60, 12, {4: 2.0})
    groups = np.repeat(np.arange(60), 5)
    y = y[groups] + own_noise * np.random.default_rng(1).standard_normal(300)
    means = aggregate(X, y.reshape(60, 5).mean(1), sweeps=1000)
    replicated = aggregate(X[:, groups], y, groups=groups, sweeps=1000)
    assert discovered_sets(replicated, 0.01)[0].columns.tolist() == [4]
    expected, found = (each.draws[:, [4]].toarray().std() for each in (means, replicated))
    assert found == pytest.approx(expected, rel=0.1)


def test_the_groups_variance_is_recovered():
    X, y = problem(600, 20, {3: 2.0})
    groups = np.repeat(np.arange(200), 3)
    found = aggregate(
        X, y + 2 * np.random.default_rng(1).standard_normal(200)[groups], groups=groups
    )
    assert abs(np.log(found.group_ratio / 4)) < 4 * np.sqrt(2 / 200 + 2 / 400)
    assert abs(found.sigma - 1) < 4 / np.sqrt(2 * 400)


def test_copies_share_their_probability_and_form_one_set():
    X, y = problem(80, 30, {0: 2.0})
    X = np.vstack([X, np.tile(X[0], (30, 1)), -X[0], np.full(80, 7.0)])
    copies, found = [0, *range(30, 61)], aggregate(X, y)
    np.testing.assert_allclose(found.inclusion[copies], 1 / 32, rtol=1e-3)
    assert found.coef[60] == pytest.approx(-found.coef[0])
    assert found.inclusion[61] == found.coef[61] == 0
    best = discovered_sets(found, 0.01)[0]
    assert best.columns.tolist() == copies


def test_a_sure_effect_is_that_of_least_squares():
    X, y = problem(400, 10, {2: 3.0})
    y += 0.2 * X.sum(0)
    X[2] *= 5
    found = aggregate(X, y + 4, sweeps=1000)
    design = np.column_stack([X.T, np.ones(400)])
    solution, squares = np.linalg.lstsq(design, y + 4)[:2]
    slope, intercept = solution[[2, -1]]
    error = np.sqrt(np.linalg.inv(design.T @ design)[2, 2] * squares[0] / (400 - 11))
    assert found.coef[2] == pytest.approx(slope, abs=0.2 * error)
    assert found.fixed_coef[0] == pytest.approx(intercept, abs=0.01)


@pytest.mark.parametrize(("p", "signals"), [(1, 1), (5, 3), (5, 5), (20, 15), (40, 40)])
def test_the_background_does_not_absorb_clear_signals_among_few_columns(p, signals):
    found = aggregate(*problem(200, p, dict.fromkeys(range(signals), 1.0)))
    assert found.inclusion[:signals].min() > 0.95


def test_many_signals_hit_no_cap():
    X, y = problem(300, 150, dict.fromkeys(range(60), 1.0), noise=0.5)
    found = aggregate(X, y)
    assert found.diagnostics.ok
    assert found.inclusion[:60].min() > 0.99


@pytest.mark.parametrize("seed", range(5))
def test_sets_are_disjoint_correlated_and_within_the_error_rate(seed):
    X, y = problem(100, 120, {10: 2.0, 50: -2.0, 90: 1.0}, 0.8, seed=seed)
    X[11:14] = X[10] + 0.02 * np.random.default_rng(seed + 1).standard_normal((3, 100))
    found = aggregate(X, y)
    sets, held = discovered_sets(found, 0.1), found.draws.toarray() != 0
    columns = np.hstack([one.columns for one in sets])
    assert len(set(columns)) == len(columns) > len(sets)
    assert np.mean([1 - one.probability for one in sets]) <= 0.1 + 1e-6
    for one in sets:
        assert one.probability == pytest.approx(held[:, one.columns].any(1).mean())
        assert one.least_correlation == pytest.approx(np.abs(np.corrcoef(X[one.columns])).min())
        assert min(one.least_correlation, one.probability) >= 0.5


def test_the_false_share_holds():
    shares, true = [], 0
    for seed in range(30):
        X, y = problem(60, 100, {10: 1.0, 50: -0.7, 90: 0.5}, 0.8, seed=seed)
        hit = [
            bool({10, 50, 90} & set(one.columns)) for one in discovered_sets(aggregate(X, y), 0.1)
        ]
        shares.append(1 - np.mean(hit) if hit else 0)
        true += sum(hit)
    assert np.mean(shares) <= 0.1 + 2 * np.std(shares) / np.sqrt(30)
    assert true >= 45


def test_short_chains_are_refused_and_drawing_on_mends_them():
    X, y = problem(50, 100, {10: 1.0, 50: -1.0}, 0.99)
    assert "Too few effective draws" in repr(aggregate(X, y, sweeps=8, most_sweeps=8).diagnostics)
    assert aggregate(X, y, sweeps=8).diagnostics.ok


def test_a_seed_gives_the_same_result_on_any_number_of_cores(monkeypatch):
    X, y = problem(40, 60, {3: 1.0}, 0.5)
    results = []
    for cores in (1, 3):
        monkeypatch.setattr(threads, "available_cores", lambda cores=cores: cores)
        results.append(aggregate(X, y, progressbar=cores == 1).inclusion)
    np.testing.assert_array_equal(*results)
    assert (aggregate(X, y, seed=1).inclusion != results[0]).any()


def test_a_response_without_noise_or_with_one_column():
    X, y = problem(30, 50, {3: 1.0, 7: -2.0}, noise=0)
    assert sorted(one.lead for one in discovered_sets(aggregate(X, y), 0.1)) == [3, 7]
    alone = X[8:9], y, np.ones((1, 30))
    runs = [aggregate(*alone, seed=seed, sweeps=2000) for seed in range(16)]
    assert_matches(runs, enumerated(*alone, None, np.ones(1)))


def test_no_intercept_is_needed():
    X, y = problem(50, 20, {3: 2.0})
    found = aggregate(X, y, np.empty((0, 50)), sigma=1.0)
    assert found.inclusion[3] > 0.99
    assert found.fixed_coef.shape == (0,)


def test_bad_problems_name_their_cause():
    X, y = problem(10, 3, {})
    with pytest.raises(ValueError, match="y is constant"):
        aggregate(X, np.full(10, 0.1))
    with pytest.raises(ValueError, match="No column is left"):
        aggregate(X, y, prior_odds=np.zeros(3))
    with pytest.raises(ValueError, match="must be finite"):
        aggregate(X, np.full(10, np.nan))
    with pytest.raises(ValueError, match="too few"):
        aggregate(X, y, np.eye(10)[:9])
    with pytest.raises(ValueError, match="fdr must be"):
        discovered_sets(aggregate(X, y), 10)
