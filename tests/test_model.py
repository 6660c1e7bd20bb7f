"""The PyMC model, under our sampler and under plain `pm.sample`."""

import os
import signal
import threading

import numpy as np
import pymc as pm
import pytest
from truth import by_quadrature, log_posterior, regression

import ewa_pymc as ewa

X, Y = regression(20, 3, signals=1, rho=0.6)
SETTINGS = (0.3, 1.0, 1.0)


def assert_near(result, mean, mcse=0):
    assert result.diagnostics.ok
    assert (abs(result.coef - mean) < 4.5 * np.hypot(result.mcse, mcse)).all()
    assert (result.mcse < 0.05 * result.sd).all()


@pytest.mark.parametrize("shape", [(20, 3), (10, 30)])
def test_both_models_hold_the_tempered_criterion_in_the_users_units(shape):
    X, y = regression(*shape)
    scales, rng = np.linspace(0.1, 9, shape[1]), np.random.default_rng(0)
    literal = ewa.build_model(X * scales + 5, y + 3, 0.3, 0.1, 0.7, reparameterize=False)
    beta = rng.standard_normal(shape[1])
    expected = log_posterior(beta, X, y, 0.3, 0.1, 0.7)
    assert literal.compile_logp()({"beta": beta / scales}) == pytest.approx(expected, rel=1e-12)

    model = ewa.build_model(X * scales + 5, y + 3, 0.3, 0.1, 0.7)
    assert model.named_vars_to_dims["beta"] == ("feature",)
    to_beta = model.compile_fn(model.replace_rvs_by_values([model["beta"]])[0])
    logp, z = model.compile_logp(), rng.standard_normal(shape[1])
    moves = 1e-5 * np.eye(shape[1])
    jacobian = np.array([to_beta({"z": z + d}) - to_beta({"z": z - d}) for d in moves]) / 2e-5
    expected = log_posterior(to_beta({"z": z}) * scales, X, y, 0.3, 0.1, 0.7)
    assert logp({"z": z}) == pytest.approx(expected + np.linalg.slogdet(jacobian)[1], abs=1e-5)
    slopes = [(logp({"z": z + d}) - logp({"z": z - d})) / 2e-5 for d in moves]
    np.testing.assert_allclose(model.compile_dlogp()({"z": z}), slopes, atol=1e-5)


def test_the_steps_give_what_fit_gives():
    X, y = regression()
    model = ewa.build_model(X, y)
    by_hand = ewa.summarize(model, ewa.sample(model, seed=3, progressbar=False))
    at_once = ewa.fit(X, y, seed=3, progressbar=False)
    for name in ("coef", "sd", "mcse", "lasso", "intercept", "lam", "sigma", "temperature"):
        np.testing.assert_array_equal(getattr(by_hand, name), getattr(at_once, name))


@pytest.mark.parametrize("reparameterize", [True, False])
@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
def test_plain_pm_sample_matches_quadrature(reparameterize, sampler):
    model = ewa.build_model(X, Y, *SETTINGS, reparameterize=reparameterize)
    idata = pm.sample(
        1500, tune=400, chains=2, cores=1, model=model, nuts_sampler=sampler, random_seed=0,
        progressbar=False, compute_convergence_checks=False,
    )  # fmt: skip
    assert_near(ewa.summarize(model, idata), by_quadrature(X, Y, *SETTINGS)[0])


def test_the_literal_model_agrees_when_warm_and_is_caught_when_cold():
    X, y = regression(30, 60)
    model = ewa.build_model(X, y, 0.2, 1.0, 1.0, reparameterize=False)
    literal = ewa.summarize(model, ewa.sample(model, seed=0, progressbar=False))
    ours = ewa.fit(X, y, 0.2, 1.0, 1.0, seed=0, progressbar=False)
    assert (abs(literal.coef - ours.coef) < 4.5 * np.hypot(literal.mcse, ours.mcse)).all()

    X, y = regression(20, 400)
    model = ewa.build_model(X, y, 0.3, 1 / 400, 1.0, reparameterize=False)
    idata = ewa.sample(model, 150, tune=150, seed=0, progressbar=False)
    with pytest.warns(ewa.ConvergenceWarning, match="The chains disagree"):
        assert not ewa.diagnose(idata).ok


def test_an_extended_model_is_sampled_as_extended():
    """One more observed row is the same posterior as one more row of data."""
    row, value = np.array([2.0, -1.0, 3.0]), 6.0
    model = ewa.build_model(np.c_[X, np.ones(20)], Y, *SETTINGS)
    with model:
        pm.Normal("extra", model["beta"][:3] @ row, 1.0, observed=value)
    result = ewa.summarize(model, ewa.sample(model, seed=0, progressbar=False))
    mean, sd, _ = by_quadrature(np.r_[X, [row]], np.r_[Y, value], 0.3 * 20 / 21, 1.0, 1.0)
    assert abs(mean - by_quadrature(X, Y, *SETTINGS)[0]).max() > sd.max() / 2
    assert_near(result, np.r_[mean, 0])


def test_sampler_options_reach_the_sampler_or_raise():
    model = ewa.build_model(*regression(), *SETTINGS)
    idata = ewa.sample(model, 50, chains=3, maxdepth=1, save_warmup=True, progressbar=False)
    assert idata["posterior"]["beta"].shape == (3, 50, 50)
    assert idata["sample_stats"]["depth"].max() == 1
    assert "warmup_posterior" in idata.children
    for unknown in ("target_acept", "init_mean"):
        with pytest.raises(TypeError, match=unknown):
            ewa.sample(model, **{unknown: 0.9})


def test_ctrl_c_raises_instead_of_returning_a_partial_trace():
    model, once = ewa.build_model(*regression(), *SETTINGS), threading.Lock()

    def interrupt(progress):
        if progress[0].finished_draws > 0 and once.acquire(blocking=False):
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        ewa.sample(model, 10**5, progressbar=False, progress_callback=interrupt)


def test_draws_through_another_transport_of_the_same_posterior_are_used():
    model = ewa.build_model(X, Y, *SETTINGS)
    idata = ewa.sample(model, seed=0, progressbar=False)
    idata["posterior"]["z"] *= -1
    plain = idata["posterior"]["beta"].mean(("chain", "draw"))
    assert ewa.summarize(model, idata).coef == pytest.approx(plain)
    lam, temperature, sigma = SETTINGS
    for settings in ((2 * lam, temperature, sigma), (lam, 3 * temperature, sigma)):
        with pytest.raises(ValueError, match="other settings"):
            ewa.summarize(ewa.build_model(X, Y, *settings), idata)


def test_draws_of_another_model_are_refused():
    idata = ewa.sample(ewa.build_model(X, Y, *SETTINGS), 10, progressbar=False)
    with pytest.raises(ValueError, match="other features"):
        ewa.summarize(ewa.build_model(X[:, :2], Y, *SETTINGS), idata)
    with pytest.raises(ValueError, match="temperature must be positive"):
        ewa.build_model(X, Y, 0.3, 0)


@pytest.mark.parametrize("shape", [(40, 120), (60, 8)])
def test_group_intercepts_in_an_enclosing_model_converge_when_cold(shape):
    """Intercepts with a wide prior are the same as unpenalised indicator columns."""
    X, y = regression(*shape)
    group, weights = np.arange(len(y)) % 3, np.resize([1.0, 2.0], len(y))
    y = y + np.array([0, 6, -9])[group]
    settings = {"lam": 0.2, "temperature": 1 / 120, "sigma": 1.0, "sample_weight": weights}
    with pm.Model() as enclosing:
        levels = pm.ZeroSumNormal("levels", 1000, shape=3)
        model = ewa.build_model(X, y, **settings, offset=levels[group])
    assert model is enclosing
    result = ewa.summarize(model, ewa.sample(model, tune=300, seed=0, progressbar=False))
    truth = ewa.fit(
        np.c_[X, group == 1, group == 2], y, **settings, method="importance", seed=0,
        penalty_factor=np.r_[np.ones(shape[1]), 0, 0], progressbar=False,
    )  # fmt: skip
    assert_near(result, truth.coef[:-2], truth.mcse[:-2])
    means = result.idata["posterior"]["levels"].mean(("chain", "draw")).to_numpy()
    found = means[1:] - means[0]
    assert (abs(found - truth.coef[-2:]) < 4.5 * truth.sd[-2:] / np.sqrt(400)).all()
    assert result.idata["sample_stats"]["n_steps"].mean() < 32


def test_a_fixed_offset_is_subtracted_from_y():
    offset = np.arange(20.0)
    model = ewa.build_model(X, Y + offset, *SETTINGS, offset=offset)
    result = ewa.summarize(model, ewa.sample(model, seed=0, progressbar=False))
    assert_near(result, by_quadrature(X, Y, *SETTINGS)[0])
    with pytest.raises(ValueError, match="predictions need one for each new row"):
        result.predict(X)
    assert result.predict(X, offset) == pytest.approx(X @ result.coef + offset)
    with pytest.raises(ValueError, match="offset has 19 values"):
        ewa.build_model(X, Y, *SETTINGS, offset=offset[1:])


def test_an_offset_with_variables_of_its_own_is_untempered_by_default():
    X, y = regression(40, 60)
    with pm.Model() as model:
        ewa.build_model(X, y, offset=pm.ZeroSumNormal("site", 2, shape=4)[np.arange(40) % 4])
    result = ewa.summarize(model, ewa.sample(model, 500, tune=300, seed=0, progressbar=False))
    assert result.temperature == 1
    # The true effects are zero, and each is the mean of ten rows with unit noise.
    draws = result.idata["posterior"]["site"]
    assert (draws.std(("chain", "draw")) > 0.5 / np.sqrt(10)).all()
    assert (abs(draws.mean(("chain", "draw"))) < 3 * draws.std(("chain", "draw"))).all()
    assert result.idata["posterior"]["intercept"].std() == pytest.approx(
        result.sigma / np.sqrt(40), rel=0.1
    )
    with pytest.raises(ValueError, match="pass offset"):
        result.predict(X)


@pytest.mark.parametrize("copy", [Y, Y[::-1], (Y + 5) / 3])
def test_an_observed_copy_of_y_is_refused(copy):
    with pm.Model():
        pm.Normal("y", pm.Normal("level"), observed=copy)
        with pytest.raises(ValueError, match=r"'y' repeats y.*count twice"):
            ewa.build_model(X, Y, *SETTINGS)
    with ewa.build_model(X, Y, *SETTINGS) as model:
        pm.Normal("again", X @ model["beta"], observed=pm.Data("data", copy))
    with pytest.raises(ValueError, match="'again' repeats y"):
        ewa.sample(model)


def test_a_copied_or_named_model_is_still_known():
    expected = ewa.fit(X, Y, *SETTINGS, seed=0, progressbar=False)
    with pm.Model("part") as named:
        ewa.build_model(X, Y, *SETTINGS)
    for model in (ewa.build_model(X, Y, *SETTINGS).copy(), named, named.copy()):
        idata = ewa.sample(model, seed=0, progressbar=False)
        assert model.deterministics[0].name in idata["posterior"]
        np.testing.assert_array_equal(ewa.summarize(model, idata).coef, expected.coef)


def test_an_intervention_on_the_offset_moves_the_posterior():
    with pm.Model() as model:
        ewa.build_model(X, Y, *SETTINGS, offset=pm.Normal("slope") * X[:, 1])
    fixed = pm.do(model, {"slope": 2.0})
    result = ewa.summarize(fixed, ewa.sample(fixed, tune=300, seed=0, progressbar=False))
    assert_near(result, by_quadrature(X, Y - 2 * X[:, 1], *SETTINGS)[0])


def test_constant_and_excluded_columns_keep_their_places():
    wider, factors = np.c_[X[:, 0] + X[:, 1], X, np.ones(20)], [np.inf, 1, 1, 1, 1]
    beta = np.array([0, 0.3, -0.2, 0.1, 0.5])
    expected = log_posterior(beta[1:4], X, Y, *SETTINGS) - 0.3 * 20 * 0.5
    literal = ewa.build_model(wider, Y, *SETTINGS, penalty_factor=factors, reparameterize=False)
    assert literal.compile_logp(mode="FAST_COMPILE")({"z": beta[1:]}) == pytest.approx(expected)
    model = ewa.build_model(wider, Y, *SETTINGS, penalty_factor=factors)
    to_beta = model.compile_fn(model.replace_rvs_by_values([model["beta"]])[0], mode="FAST_COMPILE")
    idata = ewa.sample(literal, 500, tune=300, seed=0, progressbar=False)
    assert ewa.diagnose(idata).ok
    del idata["posterior"]["beta"].attrs["left_out"]  # as from pm.sample
    assert ewa.summarize(literal, idata).diagnostics.ok
    found = to_beta({"z": np.zeros(3), "z_constant": np.array([3.0])})
    assert found[[0, 4]] == pytest.approx([0, 3 / (0.3 * 20)])
