"""`laplace_prior`, under likelihoods that the user writes."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy.stats import laplace
from truth import regression

import ewa_pymc as ewa

X, Y = regression(30, 40)


def assert_agree(idata, name, mean, mcse):
    assert ewa.diagnose(idata).ok
    error = np.hypot(az.mcse(idata, var_names=name)[name], mcse)
    assert (abs(idata["posterior"][name].mean(("chain", "draw")) - mean) < 4.5 * error).all()


@pytest.mark.parametrize("y", [5 * Y, Y > 0], ids=["gaussian", "binomial"])
def test_the_density_is_exactly_laplace_whatever_y_is(y):
    scales, factors = np.linspace(0.5, 3, 6), np.linspace(2, 1, 6)
    with pm.Model() as model:
        beta = ewa.laplace_prior("b", X[:, :6] * scales + 1, y, lam=0.1, penalty_factor=factors)
    to_beta = model.compile_fn(model.replace_rvs_by_values([beta])[0], mode="FAST_COMPILE")
    z = np.random.default_rng(0).standard_normal(6)
    jacobian = [to_beta({"b_z": z + d}) - to_beta({"b_z": z - d}) for d in 1e-5 * np.eye(6)]
    expected = laplace.logpdf(to_beta({"b_z": z}), scale=1 / (30 * 0.1 * factors * scales)).sum()
    expected += np.linalg.slogdet(np.array(jacobian) / 2e-5)[1]
    assert model.compile_logp(mode="FAST_COMPILE")({"b_z": z}) == pytest.approx(expected, abs=1e-5)


def test_with_the_familys_own_likelihood_it_is_the_fit_at_one():
    expected = ewa.fit(X, 3 * Y, temperature=1, seed=0, progressbar=False)
    with pm.Model() as model:
        pm.Normal("y", X @ ewa.laplace_prior("beta", X, 3 * Y), expected.sigma, observed=3 * Y)
    idata = ewa.sample(model, tune=300, seed=0, progressbar=False)
    assert_agree(idata, "beta", expected.coef, expected.mcse)


def test_two_priors_fit_in_a_named_model_and_after_an_intervention():
    """Beside the same model with PyMC's own Laplace variables."""

    def sample(prior):
        with pm.Model("study") as model:
            mean = X[:, :5] @ prior("clinical", X[:, :5], 0.05) + X[:, 5:] @ prior(
                "genes", X[:, 5:], 0.3
            )
            pm.StudentT("y", pm.Gamma("nu", 2, 0.1), mu=mean, sigma=1, observed=Y)
        return ewa.sample(pm.do(model, {"study::nu": 4.0}), tune=400, seed=0, progressbar=False)

    ours = sample(lambda name, part, lam: ewa.laplace_prior(name, part, Y, lam=lam))
    theirs = sample(
        lambda name, part, lam: pm.Laplace(name, 0, 1 / (30 * lam), shape=part.shape[1])
    )
    for name in ("study::clinical", "study::genes"):
        mean = theirs["posterior"][name].mean(("chain", "draw")).to_numpy()
        assert_agree(ours, name, mean, az.mcse(theirs, var_names=name)[name].to_numpy())


def test_bad_calls_name_their_cause():
    with pytest.raises(ValueError, match="inside a `with pm"):
        ewa.laplace_prior("beta", X, Y)
    with pm.Model():
        with pytest.raises(ValueError, match="variable's name"):
            ewa.laplace_prior(X, Y, None)
        with pytest.raises(ValueError, match="lam must be positive"):
            ewa.laplace_prior("beta", X, Y, lam=0)
