"""Each method's answer against quadrature and closed forms, in Monte Carlo standard errors."""

import numpy as np
import pytest
from scipy.stats import norm
from truth import by_quadrature, orthonormal, orthonormal_moments, regression, with_copies

import ewa_pymc as ewa

SAMPLERS = ["nuts", "importance"]
LEAST_ESS = 1500  # for squares and indicators, which NUTS mixes more slowly than means


def fit(X, y, lam, temperature, method, seed=0, **options):
    return ewa.fit(X, y, lam, temperature, 1.0, method, seed=seed, progressbar=False, **options)


def assert_matches(result, mean, sd):
    assert (result.mcse < 0.03 * sd).all()
    assert (abs(result.coef - mean) < 4.5 * result.mcse).all()
    # A sample sd's relative error is √((kurtosis − 1)/4N), and an exponential's kurtosis is 9.
    assert abs(result.sd / sd - 1).max() < 4 * np.sqrt(2 / LEAST_ESS)


@pytest.mark.parametrize("method", SAMPLERS)
@pytest.mark.parametrize("temperature", [0.1, 1.0])
@pytest.mark.parametrize(("p", "rho"), [(2, 0.9), (3, 0.6)])
def test_samplers_match_quadrature(method, temperature, p, rho):
    X, y = regression(20, p, signals=1, rho=rho)
    mean, sd, positive = by_quadrature(X, y, 0.3, temperature, 1.0)
    result = fit(X, y, 0.3, temperature, method)
    assert result.method == method
    assert_matches(result, mean, sd)
    assert abs(result.prob_positive - positive).max() < 4 * 0.5 / np.sqrt(LEAST_ESS)


@pytest.mark.parametrize(("p", "rho"), [(2, 0.9), (3, 0.6)])
def test_ep_is_close_to_quadrature(p, rho):
    X, y = regression(20, p, signals=1, rho=rho)
    mean, sd, _ = by_quadrature(X, y, 0.3, 1.0, 1.0)
    result = fit(X, y, 0.3, 1.0, "ep")
    assert (abs(result.coef - mean) < 0.02 * sd).all()
    np.testing.assert_allclose(result.sd, sd, rtol=0.15)


@pytest.mark.parametrize("temperature", [1e-3, 1 / 12, 1.0, 30.0])
def test_orthonormal_design_matches_its_closed_form(temperature):
    X, y = orthonormal()
    mean, sd = orthonormal_moments(X, y, 0.25, temperature, 1.0)
    exact = fit(X, y, 0.25, temperature, "ep")
    assert (abs(exact.coef - mean) < 1e-6 * sd).all()
    np.testing.assert_allclose(exact.sd, sd, rtol=1e-6)
    for method in SAMPLERS:
        result = fit(X, y, 0.25, temperature, method)
        assert_matches(result, mean, sd)
        draws = result.idata["posterior"]["beta"].to_numpy().reshape(-1, 12)
        lower, upper = exact.credible_interval(0.8).T
        for tail in ((draws < lower).mean(0), (draws > upper).mean(0)):
            assert abs(tail - 0.1).max() < 4 * np.sqrt(0.09 / LEAST_ESS)
        np.testing.assert_allclose(
            result.credible_interval(0.8), np.quantile(draws, [0.1, 0.9], axis=0).T
        )


@pytest.mark.parametrize("method", SAMPLERS)
def test_unpenalised_columns_give_least_squares(method):
    X, y = regression(40, 6, rho=0.8)
    result = fit(X, y, 0.5, 0.3, method, penalty_factor=np.zeros(6))
    assert_matches(result, np.linalg.lstsq(X, y)[0], np.sqrt(0.3 * np.diag(np.linalg.inv(X.T @ X))))


@pytest.mark.parametrize("method", SAMPLERS)
@pytest.mark.parametrize("temperature", [1 / 80, 1.0])
def test_the_mean_is_stationary_when_p_exceeds_n(method, temperature):
    X, y = regression(30, 80)
    result = fit(X, y, 0.2, temperature, method)
    implied = (1 + X.T @ (y - X @ result.coef) / (30 * 0.2)) / 2
    error = np.hypot(0.5 / np.sqrt(LEAST_ESS), np.sqrt((X.T @ X) ** 2 @ result.mcse**2) / 12)
    assert (abs(result.prob_positive - implied) < 4.5 * error).all()
    assert np.ptp(implied) > 0.5


@pytest.mark.parametrize("method", ["ep", *SAMPLERS])
def test_spread_grows_with_temperature(method):
    X, y = regression()
    spreads = [fit(X, y, 0.2, t, method).sd for t in (1e-4, 1e-2, 1.0)]
    assert (np.diff(spreads, axis=0) > 0).all()


@pytest.mark.parametrize(("method", "seeds"), [("importance", 50), ("nuts", 12)])
def test_mcse_is_honest_and_the_control_variate_pays(method, seeds):
    X, y = regression(20, 3, signals=1, rho=0.8)
    mean, sd, _ = by_quadrature(X, y, 0.4, 1.0, 1.0)
    fits = [fit(X, y, 0.4, 1.0, method, seed) for seed in range(seeds)]
    errors = np.array([(each.coef - mean) / each.mcse for each in fits])
    assert 0.5 < np.sqrt(np.mean(errors**2)) < 1.5
    plain = [each.idata["posterior"]["beta"].mean(("chain", "draw")) - mean for each in fits]
    assert np.std([(each.coef - mean) / sd for each in fits]) < 0.5 * np.std(plain / sd)
    if method == "importance":
        assert np.std([each.coef / sd for each in fits], axis=0).max() < 0.5 * np.std(plain / sd)
    # Over NUTS's few seeds one coefficient's spread is only known to a fifth, but its mcse to 2%.
    worst = np.sqrt(np.mean([(each.mcse / sd) ** 2 for each in fits], axis=0)).max()
    assert worst < 0.5 / np.sqrt(4000)


@pytest.mark.parametrize("method", SAMPLERS)
def test_mcse_is_honest_over_many_inactive_coefficients(method):
    X, y, _ = ewa.simulate(20, 1000, 1, seed=0)
    result = fit(X, y, 1.0, None, method, draws=500)
    expected = fit(X, y, 1.0, None, "ep")  # all but exact, with so few active columns
    errors = (result.coef - expected.coef) / result.mcse
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(1, abs=4.5 / np.sqrt(2 * 1000))
    assert abs(errors).max() < 5.5


@pytest.mark.parametrize("method", SAMPLERS)
@pytest.mark.parametrize("noise", [0, 1e-6])
@pytest.mark.parametrize("temperature", [1 / 120, 1.0])
def test_copies_share_their_total(method, noise, temperature):
    X, y, signs = with_copies(noise)
    result = fit(X, y, 0.2, temperature, method)
    assert (result.method, result.diagnostics.ok) == (method, True)
    shares, sd = (result.coef[:50] * signs).reshape(10, 5), result.sd[:50].reshape(10, 5)
    assert (abs(shares - shares.mean(axis=1, keepdims=True)) < 0.1 * sd).all()
    if temperature < 1:  # uniform on a simplex, so each share is Beta(1, 4)
        np.testing.assert_allclose(sd / shares, np.sqrt(2 / 3), rtol=4 * np.sqrt(2 / LEAST_ESS))


@pytest.mark.parametrize("method", SAMPLERS)
def test_two_near_copies_match_their_tilted_ridge(method):
    """Along the ridge the posterior is a normal cut off where either coefficient is zero."""
    X, y = regression(50, 2, signals=1, rho=1 - 1e-7, seed=3)
    temperature, lam = 1e-3, 0.2
    precision = X.T @ X / temperature
    centre = np.linalg.solve(X.T @ X, X.T @ y - 50 * lam)
    first = np.linspace(0, 3, 300_001)
    second = centre[1] - precision[0, 1] / precision[1, 1] * (first - centre[0])
    mass = norm.pdf(first, centre[0], np.sqrt(np.linalg.inv(precision)[0, 0]))
    mass *= norm.cdf(second * np.sqrt(precision[1, 1]))
    mean = np.average(first, weights=mass)
    result = fit(X, y, lam, temperature, method)
    assert result.sd[0] > 30 * np.sqrt(1 / precision[0, 0])
    assert abs(result.coef[0] - mean) < 4.5 * result.mcse[0] < 0.15 * result.sd[0]


@pytest.mark.parametrize(("method", "seeds"), [("importance", 50), ("nuts", 20)])
def test_inactive_coefficients_get_the_exact_mean_and_an_honest_error(method, seeds):
    """A penalty so steep that two of the three are drawn independently."""
    X, y = regression(20, 3, signals=1, rho=0.3)
    settings = X, y, 1.0, 0.1
    mean, sd, positive = by_quadrature(*settings, 1.0)
    fits = [fit(*settings, method, seed) for seed in range(seeds)]
    errors = np.array([(each.coef - mean) / each.mcse for each in fits])
    assert 0.5 < np.sqrt(np.mean(errors**2)) < 1.5
    assert np.mean([each.mcse / sd for each in fits], axis=0).max() < 1 / np.sqrt(LEAST_ESS)
    size = seeds * LEAST_ESS
    assert np.mean([each.sd for each in fits], 0) == pytest.approx(sd, rel=4 * np.sqrt(2 / size))
    shares = np.mean([each.prob_positive for each in fits], axis=0)
    assert shares == pytest.approx(positive, abs=2 / np.sqrt(size))


def test_importance_draws_do_not_depend_on_the_number_of_cores(monkeypatch):
    settings = *regression(40, 300), 0.4, None, "importance"
    threaded = fit(*settings)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = fit(*settings)
    assert alone.coef.tolist() == threaded.coef.tolist()
    assert alone.idata["posterior"].equals(threaded.idata["posterior"])
