"""Each family's loss, mode and posterior, against formulas and solvers that owe us nothing."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, huber
from scipy.stats import bernoulli, norm, poisson
from sklearn.metrics import brier_score_loss, log_loss, mean_poisson_deviance, roc_auc_score
from truth import regression

import ewa_pymc as ewa

FAMILIES = ["binomial", "poisson", "cox", "huber"]
SIGMAS = {"gaussian": 1.0, "binomial": None, "poisson": 1.3, "cox": None, "huber": 0.8}


def problem(family, n=40, p=2, seed=0):
    X, rng = regression(n, p, 1, seed=seed)[0], np.random.default_rng(seed)
    eta = X[:, :2] @ [1.0, -0.3]
    if family == "cox":  # rounded, for ties
        time, end = rng.exponential(np.exp(-eta)), rng.exponential(2, n)
        return X, np.c_[np.minimum(time, end).round(1), time < end]
    draws = {
        "gaussian": eta + rng.standard_normal(n),
        "binomial": 1.0 * (rng.random(n) < expit(1.5 * eta - 0.5)),
        "poisson": 1.0 * rng.poisson(np.exp(0.5 + 0.6 * eta)),
        "huber": eta + rng.standard_t(2, n),
    }
    return X, draws[family]


def loss(family, y, eta, weights=1.0):
    """Σ w·ℓ along the last axis of η, as the manual defines it."""
    if family == "cox":
        at_risk = (weights * np.exp(eta)) @ (y[:, :1] >= y[:, 0])
        return np.sum(weights * y[:, 1] * (np.log(at_risk) - eta), axis=-1)
    terms = {
        "gaussian": lambda: (y - eta) ** 2 / 2,
        "binomial": lambda: np.logaddexp(0, eta) - y * eta,
        "poisson": lambda: np.exp(eta) - y * eta,
        "huber": lambda: huber(1.345 * SIGMAS["huber"], y - eta),
    }
    return np.sum(weights * terms[family](), axis=-1)


def fit(family, X, y, lam=0.08, temperature=1.0, method="ep", **options):
    options |= {"family": family, "seed": 0, "progressbar": False}
    return ewa.fit(X, y, lam, temperature, SIGMAS[family], method, **options)


@pytest.fixture(scope="module", params=[(f, T) for f in FAMILIES for T in (1.0, 0.1)], ids=str)
def exact(request):
    """A weighted problem with an offset on two columns, and its moments by quadrature."""
    family, temperature = request.param
    X, y = problem(family)
    weights, offset = np.resize([0.5, 1.5], 40), np.linspace(-0.5, 0.5, 40)
    options = {"sample_weight": weights, "offset": offset, "standardize": False}
    rough, heat = (
        fit(family, X, y, 0.08, temperature, **options),
        (SIGMAS[family] or 1) ** 2 * temperature,
    )
    nodes, shares = np.polynomial.legendre.leggauss(24)
    axes, masses = [], []
    for centre, sd in zip(rough.coef, rough.sd, strict=True):  # EP only says where to look
        low, high = centre - 8 * sd, centre + 8 * sd
        ends = np.array([low, 0 if low < 0 < high else centre, high])
        half = np.diff(ends)[:, None] / 2
        axes.append((ends[:2, None] + half * (nodes + 1)).ravel())
        masses.append((half * shares).ravel())
    axes.append(
        rough.intercept + np.sqrt(heat) * np.linspace(-2.5, 2.5, 41) if family != "cox" else [0.0]
    )
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
    eta = grid[:, :2] @ X.T + grid[:, 2:] + offset
    criterion = loss(family, y, eta, weights) + 40 * 0.08 * abs(grid[:, :2]).sum(axis=1)
    mass = np.exp((criterion.min() - criterion) / heat) * np.outer(*masses).repeat(len(axes[2]))
    mean = mass @ grid / mass.sum()
    return (
        (family, X, y, 0.08, temperature),
        options,
        mean,
        np.sqrt(mass @ (grid - mean) ** 2 / mass.sum()),
    )


@pytest.mark.parametrize("method", ["nuts", "importance"])
def test_the_samplers_match_quadrature(exact, method):
    arguments, options, mean, sd = exact
    result = fit(*arguments, method, **options)
    assert (result.method, result.diagnostics.ok) == (method, True)
    assert (abs(result.coef - mean[:2]) < 4.5 * result.mcse).all()
    assert (result.mcse < 0.02 * sd[:2]).all()
    assert result.sd == pytest.approx(sd[:2], rel=4.5 / np.sqrt(2000))
    if sd[2]:
        draws = result.idata["posterior"]["intercept"]
        assert abs(np.array([result.intercept, draws.mean()]) - mean[2]).max() < 4.5 * sd[
            2
        ] / np.sqrt(2000)
        assert draws.std() == pytest.approx(sd[2], rel=4.5 / np.sqrt(2000))


def test_ep_is_close_to_quadrature(exact):
    arguments, options, mean, sd = exact
    result = fit(*arguments, **options)
    assert (result.coef - mean[:2]) / sd[:2] == pytest.approx(0, abs=0.1)
    assert result.sd == pytest.approx(sd[:2], rel=0.15)


@pytest.mark.parametrize("family", ["gaussian", *FAMILIES])
@pytest.mark.parametrize("shape", [(30, 45), (60, 5)])
def test_the_pymc_model_has_the_criterion_and_the_density_that_fit_samples(family, shape):
    """The draws' energies come from the precompiled density, which never imports PyMC."""
    X, y = problem(family, *shape)
    X, rng = X + 2, np.random.default_rng(0)
    arguments = X, y, 0.1, 0.3, SIGMAS[family]
    literal = ewa.build_model(*arguments, family=family, reparameterize=False)
    logp, gaps = literal.compile_logp(mode="FAST_COMPILE"), []
    for beta, intercept in zip(
        0.1 * rng.standard_normal((3, shape[1])), rng.standard_normal(3), strict=True
    ):
        free = {"intercept": np.array(intercept)} if "intercept" in literal else {}
        eta = X @ beta + (
            intercept if free else np.mean(y - X @ beta) if family == "gaussian" else 0
        )
        criterion = loss(family, y, eta) + len(X) * 0.1 * abs(beta).sum()
        gaps.append(logp({"beta": beta} | free) + criterion / ((SIGMAS[family] or 1) ** 2 * 0.3))
    assert np.ptp(gaps) < 1e-8

    model = ewa.build_model(*arguments, family=family)
    idata = ewa.sample(model, 5, tune=5, chains=1, seed=0, progressbar=False)
    logp = model.compile_logp(mode="FAST_COMPILE")
    theirs = [logp({"z": z}) for z in idata["posterior"]["z"][0].to_numpy()]
    assert np.ptp(theirs) > 0.1
    assert np.ptp(theirs - idata["sample_stats"]["logp"][0].to_numpy()) < 1e-7


@pytest.mark.parametrize("family", FAMILIES)
def test_the_literal_model_agrees_when_warm(family):
    X, y = problem(family, 25, 30)
    model = ewa.build_model(X, y, 0.2, 1.0, SIGMAS[family], family=family, reparameterize=False)
    literal = ewa.summarize(model, ewa.sample(model, tune=400, seed=0, progressbar=False))
    ours = fit(family, X, y, 0.2, 1.0, "nuts")
    assert (abs(literal.coef - ours.coef) < 4.5 * np.hypot(literal.mcse, ours.mcse)).all()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", [(30, 45), (80, 10)])
def test_zero_temperature_is_the_penalised_fit(family, shape):
    """SciPy's bounded quasi-Newton method, on the positive and negative parts of β."""
    (X, y), (n, p) = problem(family, *shape), shape

    def criterion(parts):
        return (
            loss(family, y, X @ (parts[:p] - parts[p:-1]) + parts[-1]) / n + 0.05 * parts[:-1].sum()
        )

    bounds, options = (
        [(0, None)] * 2 * p + [(None, None)],
        {"ftol": 1e-15, "gtol": 1e-9, "maxfun": 10**6},
    )
    theirs = minimize(
        criterion, np.zeros(2 * p + 1), jac="3-point", bounds=bounds, options=options
    ).x
    ours = fit(family, X, y, 0.05, 0)
    assert 1 < np.count_nonzero(ours.coef) <= min(n, p)
    assert ours.coef == pytest.approx(theirs[:p] - theirs[p:-1], abs=1e-4)
    assert ours.intercept == pytest.approx(0 if family == "cox" else theirs[-1], abs=1e-4)


@settings(max_examples=25)
@given(
    st.sampled_from(FAMILIES),
    st.integers(20, 40),
    st.integers(2, 60),
    st.floats(-4, 0),
    st.integers(0, 99),
)
def test_no_step_improves_on_the_mode(family, n, p, log_lam, seed):
    X, y = problem(family, n, p, seed)
    result = fit(family, X, y, 10**log_lam, 0)
    betas = result.coef + 1e-4 * np.r_[np.zeros((1, p)), np.eye(p), -np.eye(p)]
    values = loss(family, y, betas @ X.T + result.intercept) + n * 10**log_lam * abs(betas).sum(
        axis=1
    )
    assert values[0] < values[1:].min() + 1e-10


def test_without_a_penalty_the_fits_are_those_of_statsmodels():
    spector = sm.datasets.spector.load_pandas()
    ours = ewa.fit(spector.exog, spector.endog, temperature=0, penalty_factor=np.zeros(3))
    assert [ours.intercept, *ours.coef] == pytest.approx(
        [-13.0213, 2.8261, 0.0952, 2.3787], abs=1e-4
    )

    X, y = problem("cox", 80, 3)
    ours, theirs = (
        fit("cox", X + 3, y, 1, 0, penalty_factor=np.zeros(3)),
        sm.PHReg(y[:, 0], X + 3, y[:, 1]).fit(),
    )
    assert ours.coef == pytest.approx(theirs.params, abs=1e-6)
    risks, times = np.exp((X + 3) @ theirs.params), np.array([0.05, 0.5, 1, 100])
    steps = y[:, 1] / (risks @ (y[:, :1] >= y[:, 0]))
    expected = np.exp(-np.outer(risks, steps @ (y[:, :1] <= times)))
    assert ours.predict_survival(X + 3, times) == pytest.approx(expected, abs=1e-5)
    assert ours.predict(X + 3) == pytest.approx(risks, rel=1e-4)

    X, y = problem("poisson", 300, 3)
    y, offset = y * 4, np.linspace(0, 1, 300)  # overdispersed
    ours = ewa.fit(X, y, temperature=0, family="poisson", offset=offset, penalty_factor=np.zeros(3))
    theirs = sm.GLM(y, sm.add_constant(X), sm.families.Poisson(), offset=offset).fit(scale="X2")
    assert ours.predict(X, offset) == pytest.approx(theirs.mu)
    assert ours.sigma == pytest.approx(np.sqrt(theirs.scale), rel=0.01)


def refitted(family, X, y, groups):
    """η of all the rows, from the Lasso without each group."""
    outs = groups == np.unique(groups)[:, None]
    return outs, np.array(
        [fit(family, X[~out], y[~out], 0.03, 0).linear_predictor(X) for out in outs]
    )


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_the_performance_is_that_of_held_out_predictions(family):
    (X, y), groups = problem(family, 100, 8), np.arange(100) % 4
    outs, etas = refitted(family, X, y, groups)
    eta, table = etas.T[outs.T], fit(family, X, y, 0.03, 0, groups=groups).performance()
    if family == "binomial":
        expected = [score(y, expit(eta)) for score in (log_loss, roc_auc_score, brier_score_loss)]
        assert table["null"].tolist() == pytest.approx([np.log(2), 0.5, 0.25], abs=0.05)
    elif family == "poisson":
        expected = [
            mean_poisson_deviance(y, np.exp(eta)),
            np.mean((y - np.exp(eta)) ** 2 / np.exp(eta)),
        ]
    else:
        gaps = [
            loss("cox", y, e) - loss("cox", y[~out], e[~out])
            for out, e in zip(outs, etas, strict=True)
        ]
        pairs = [
            eta[i] > eta[k]
            for i in np.flatnonzero(y[:, 1])
            for k in range(100)
            if (y[k, 0], -y[k, 1]) > (y[i, 0], -1)
        ]
        expected = [sum(gaps) / 100, np.mean(pairs)]
        assert table.loc["concordance", "null"] == 0.5
    # The folds are solved until a step gains 10⁻³, which leaves 0.15·√10⁻³ in η.
    assert table["held_out"].tolist() == pytest.approx(expected, rel=5e-3)
    assert table["held_out"].iloc[0] < table["null"].iloc[0]


def test_huber_withstands_gross_outliers():
    logs = []
    for seed in range(10):
        X, y, beta = ewa.simulate(100, 150, 5, seed=seed)
        dirty = y + 1e3 * (np.arange(100) < 5) * np.random.default_rng(seed).standard_normal(100)
        fits = ewa.fit(X, dirty, method="ep", family="huber"), ewa.fit(X, y, method="ep")
        logs.append(np.subtract(*(np.log(np.linalg.norm(each.coef - beta)) for each in fits)))
    assert np.mean(logs) + 2 * np.std(logs) / np.sqrt(10) < np.log(1.5)


@pytest.mark.parametrize("kind", ["poisson", "overdispersed", "huber"])
def test_prediction_intervals_cover(kind):
    shares = []
    for seed in range(15):
        family, rng = "huber" if kind == "huber" else "poisson", np.random.default_rng(seed)
        X, y = problem(family, 500, 20, seed)
        if kind == "overdispersed":
            y = rng.poisson(np.exp(3 + 0.5 * X[:, 0]) * rng.gamma(5, 0.2, 500))
        lower, upper = (
            ewa.fit(X[:100], y[:100], method="ep", family=family).predict_interval(X[100:]).T
        )
        shares.append(np.mean((lower <= y[100:]) & (y[100:] <= upper)))
        assert family == "huber" or (lower.min() >= 0 and not (upper % 1).any())
    assert abs(np.mean(shares) - 0.9) < 3 * np.std(shares) / np.sqrt(15) + 0.01


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (lambda y: y, (0, 1)),
        (lambda y: y > 0, (False, True)),
        (lambda y: np.where(y, "tumour", "normal"), ("normal", "tumour")),
        (lambda y: ["yes" if each else "no" for each in y], ("no", "yes")),
        (
            lambda y: pd.Series(pd.Categorical.from_codes(y.astype(int), ["well", "ill"])),
            ("well", "ill"),
        ),
        (lambda y: pd.DataFrame({"case": y > 0}), (False, True)),
    ],
)
def test_two_labels_mean_binomial_and_come_back(labels, classes):
    X, y = problem("binomial")
    result = ewa.fit(X, labels(y), method="ep")
    assert (result.family, result.classes) == ("binomial", classes)
    assert type(result.classes[0]) is type(classes[0])
    assert result.coef == pytest.approx(ewa.fit(X, y + 1, method="ep", family="binomial").coef)
    assert result.predict_label(X).tolist() == [classes[int(p > 0.5)] for p in result.predict(X)]
    assert result.summary()["odds_ratio"].tolist() == pytest.approx(
        np.exp(result.summary()["coef"])
    )


def test_other_responses_are_gaussian_unless_named():
    X, y = problem("binomial")
    for arguments in (
        {"y": y, "family": "gaussian"},
        {"y": y, "sigma": 1},
        {"y": y + 1},
        {"y": 3 * y},
    ):
        assert ewa.fit(X, **arguments, method="ep").family == "gaussian"
    X, y = problem("cox")
    time, event = y.T
    expected = ewa.fit(X, (time, event), method="ep", family="cox").coef
    records = np.array(list(zip(event, time, strict=True)), [("died", bool), ("days", float)])
    for named in (
        records,
        {"event": event, "time": time},
        pd.DataFrame({"Time": time, "status": event > 0}),
    ):
        assert ewa.fit(X, named, method="ep").coef == pytest.approx(expected)


@pytest.mark.parametrize("method", ["ep", "nuts"])
@pytest.mark.parametrize("shape", [(30, 200), (60, 3)])
def test_separable_classes_are_ordinary(shape, method):
    X = regression(*shape)[0]
    y = X[:, 0] > 0
    X[:, 0] += y
    result = ewa.fit(X, y, method=method, seed=0, progressbar=False)
    assert result.diagnostics.ok
    assert (result.predict_label(X) == y).all()


def test_nuts_takes_over_where_the_weights_fail():
    X, y = problem("cox", 60, 150)
    result = fit("cox", X, y, 0.05, 1.0, "importance", draws=400)
    assert (result.method, result.diagnostics.ok) == ("nuts", True)
    assert "NUTS took over" in repr(result)


@pytest.mark.parametrize(
    ("family", "density"),
    [
        ("gaussian", norm.logpdf),
        ("binomial", lambda y, eta: bernoulli.logpmf(y, expit(eta))),
        ("poisson", lambda y, eta: poisson.logpmf(y, np.exp(eta))),
    ],
)
def test_arviz_loo_matches_refits_when_untempered(family, density):
    X, y = problem(family, 25, 3)
    options = {"temperature": 1, "sigma": 1, "family": family, "seed": 0, "progressbar": False}
    options |= {"method": "importance", "standardize": False}
    idata, exact = ewa.fit(X + 1, y, 0.1, **options).idata, []
    for out in np.eye(25, dtype=bool):
        draws = ewa.fit(X[~out] + 1, y[~out], 0.1 * 25 / 24, **options).idata["posterior"]
        eta = draws["beta"].to_numpy() @ (X[out][0] + 1) + draws["intercept"].to_numpy()
        exact.append(np.log(np.exp(density(y[out], eta)).mean()))
    assert az.loo(idata).elpd == pytest.approx(sum(exact), abs=0.3)
    empty = ewa.fit(X + 1, y, 100, **options).idata
    assert az.compare({"empty": empty, "fit": idata}).index[0] == "fit"
    replicated = idata["posterior_predictive"]["y"].mean("row")
    assert abs(replicated.mean() - y.mean()) < 0.2 * replicated.std()


@pytest.mark.parametrize(
    ("family", "temperature"), [("gaussian", 0.5), ("poisson", 1), ("cox", 1), ("huber", 1)]
)
def test_no_pointwise_group_is_offered_where_it_would_mislead(family, temperature):
    result = fit(family, *problem(family), 0.1, temperature, "importance")
    assert set(result.idata.children) == {"posterior", "importance"}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_path_has_the_fits_choice_and_leaves_the_theory_out(family):
    X, y = problem(family, 50, 10)
    study = ewa.path(X, y, temperatures=[0, 0.1], family=family, method="ep", progressbar=False)
    result = ewa.fit(X, y, temperature=0.1, family=family, method="ep")
    best = study.sel(temperature=0.1).best()
    assert (best.lam, best.loo_loss) == pytest.approx((result.lam, result.loo_loss))
    assert best.coef.to_numpy() == pytest.approx(result.coef, abs=1e-4)
    assert not {"sure", "H"} & set(study)
    for ask in (
        lambda: result.sure,
        lambda: result.H,
        lambda: ewa.fit(X, y, "theory", family=family),
    ):
        with pytest.raises(ValueError, match=r"no meaning.*Gaussian"):
            ask()


X, TIME = problem("cox")[0], np.arange(40.0)
CASE = X[:, 0] > 0
FREE = {"penalty_factor": [0, 1]}


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["ill"] * 40, {}, "only one class"),
        (np.zeros(40), {"family": "binomial"}, "only one class"),
        (TIME == 3, {}, "only one row"),
        (list("abcd") * 10, {}, "4 labels.*EWAClassifier"),
        (pd.Series([1, 2, 3, 4] * 10, dtype="category"), {}, "EWAClassifier"),
        (["ill", "well", None, "ill"] * 10, {}, "missing values"),
        (CASE, {"groups": CASE}, "at least two groups"),
        (CASE, {"family": "binomial", "sigma": 2}, "sigma has no meaning"),
        (CASE, FREE, r"\('x0'\) separate"),
        (TIME - 1, {"family": "poisson"}, "negative"),
        (TIME / 2, {"family": "poisson"}, "fractional"),
        (np.zeros(40), {"family": "poisson"}, "two counts above zero"),
        (CASE * TIME, {"family": "poisson", "X": np.c_[CASE, TIME]} | FREE, "separate"),
        ({"time": TIME, "event": 0 * TIME}, {}, "no events"),
        ({"time": TIME - 1, "event": CASE}, {}, "must not be negative"),
        ({"time": TIME, "event": CASE + 1}, {}, "event must be 1, or 0"),
        ({"time": np.exp(-X[:, 0]), "event": TIME % 2}, FREE, "separate"),
        (np.c_[TIME, CASE], {}, "pass family='cox'"),
        (TIME, {"family": "cox"}, "two columns"),
        (TIME, {"family": "gamma"}, "family must be one of"),
    ],
)
def test_bad_input_names_its_cause(y, options, message):
    with pytest.raises(ValueError, match=message):
        ewa.fit(**{"X": X, "y": y, "method": "ep"} | options)
