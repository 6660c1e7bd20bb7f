from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from responses import simulated
from scipy.stats import binomtest

import ewa_pymc as ewa
from ewa_pymc import plots

matplotlib.use("agg")

# As mathematical text the first cannot be drawn, and a legend would skip the second.
NAMES = [r"$\nonsense^$", "_hidden", "long " * 40, "d", "e"]
X, Y, _ = ewa.simulate(30, 5, 5, seed=0)
FRAME = pd.DataFrame(X * [1, 2, 3, 4, 5], columns=NAMES)
OPTIONS = {"sigma": 1.0, "progressbar": False}


@pytest.fixture(scope="module")
def fit():
    return ewa.fit(FRAME, Y, 0.1, 0.2, seed=0, draws=400, **OPTIONS)


@pytest.fixture(scope="module")
def study():
    return ewa.path(FRAME, Y, [0.05, 0.1, 0.4, 1], [0.2, 1], method="ep", **OPTIONS)


@pytest.fixture(scope="module")
def cox():
    X, y, _ = simulated("cox", 40, 3)
    return ewa.fit(X + 2000, y, 0.05, family="cox", method="ep")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def drawn(ax, values):
    """Whether some line on the axes has these heights."""
    lines = (np.asarray(line.get_ydata(), float) for line in ax.lines)
    return any(line.shape == np.shape(values) and np.allclose(line, values) for line in lines)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("name", plots.__all__)
def test_each_plot_draws_on_given_axes_or_makes_its_own(name, fit, study, cox):
    plot, panels = getattr(plots, name), name in ("trace", "rank")
    of_study = name in ("paths", "risk_curves", "risk_map", "h_bound")
    subject = study if of_study else cox if name in ("survival", "spectrum") else fit
    if name == "inclusion":
        subject = ewa.discover(*ewa.simulate(40, 8, 2, seed=0)[:2], seed=0, progressbar=False)
    figure = Figure(figsize=(9, 7), layout="constrained")
    given = figure.subplots(2, 2) if panels else figure.subplots()
    assert list(np.ravel(plot(subject, ax=given))) == list(np.ravel(given))
    assert all(ax.has_data() for ax in np.ravel(given))
    assert not plt.get_fignums()
    np.ravel(plot(subject))[0].figure.draw_without_rendering()


def test_paths_show_the_aggregate_over_the_lasso(study):
    ax = plots.paths(study, 1, NAMES[:2])
    assert legend(ax)[:4] == [*NAMES[:2], "Lasso", "3 others"]
    one, sd = study.sel(temperature=1, feature="_hidden"), FRAME["_hidden"].std(ddof=0)
    assert drawn(ax, one.coef * sd)
    assert drawn(ax, one.lasso * sd)
    band = ax.collections[1].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose([band.min(), band.max()] / sd, [one.lower.min(), one.upper.max()])


def test_risks_and_h_are_the_studys(study):
    curves = plots.risk_curves(study)
    assert legend(curves) == ["Lasso", "T = 0.2", "T = 1"]
    risks = np.vstack([study.lasso_loo_mse, study.loo_mse])
    assert all(drawn(curves, curve) for curve in risks)
    mesh = plots.risk_map(study).collections[0].get_array()
    np.testing.assert_allclose(mesh, 100 * (risks / risks.min() - 1))
    bound = plots.h_bound(study)
    assert drawn(bound, study.H[0])
    assert drawn(bound, [5 * 0.2 / 30] * 2)


@pytest.mark.parametrize("plot", [plots.paths, plots.risk_curves, plots.risk_map])
def test_failed_cells_are_marked(study, plot):
    ok = study.ok & (study.lam != 0.1)
    ax = plot(study.assign(ok=ok, loo_loss=study.loo_loss.where(ok)))
    assert "not ok" in legend(ax)
    assert set(next(line for line in ax.lines if line.get_marker() == "x").get_xdata()) == {0.1}


def test_traces_are_of_the_worst_coefficients(fit):
    worst = fit.diagnostics.worst[0]
    (ax,) = plots.trace(fit, top=1)
    assert ax.get_title()[:10] == worst[:10]
    assert all(drawn(ax, chain) for chain in fit.idata["posterior"]["beta"].sel(feature=worst))


def test_wide_problems_stay_small():
    X, y, _ = ewa.simulate(20, 4000, 2, seed=0)
    ax = plots.paths(ewa.path(X, y, [0.8, 1.2], [1e-3], method="ep", **OPTIONS))
    assert "3992 others" in legend(ax)
    assert len(ax.lines) < 20
    ax = plots.coefficients(ewa.fit(X, y, 0.8, method="ep", **OPTIONS))
    assert len(ax.get_yticklabels()) == 20


def bars(ax, label):
    (found,) = (each for each in ax.collections if each.get_label() == label)
    return np.array(found.get_segments())


def test_coefficients_have_both_intervals_and_say_which_is_evidence(fit):
    ax, sd = plots.coefficients(fit), FRAME.std(ddof=0).to_numpy()[:, None]
    order = np.argsort(-abs(fit.coef * sd[:, 0]))
    for label, interval in {
        "95% confidence interval": fit.conf_int(),
        "90% credible spread": fit.credible_interval(),
    }.items():
        np.testing.assert_allclose(bars(ax, label)[..., 0], (interval * sd)[order])
    assert "Only the confidence interval is evidence" in ax.get_xlabel()
    lasso = ewa.fit(X, Y, 0.1, 0, **OPTIONS)
    assert "90% credible spread" not in legend(plots.coefficients(lasso))


def test_wide_confidence_intervals_are_cut_with_arrowheads():
    near_copy = X[:, 0] + np.random.default_rng(1).normal(size=30) / 1000
    fit = ewa.fit(np.column_stack([X, near_copy]), Y, 0.1, method="ep", **OPTIONS)
    ax = plots.coefficients(fit)
    assert max(np.abs(ax.get_xlim())) < 3 * abs(fit.coef).max() < abs(fit.conf_int()).max() / 10
    names = np.array([label.get_text() for label in ax.get_yticklabels()])
    cut = [names[line.get_ydata()] for line in ax.lines if line.get_marker() in ("<", ">")]
    assert set(np.concatenate(cut)) == {"x0", "x5"}


def test_calibration_shows_held_out_shares_with_wilsons_intervals():
    X, y, _ = simulated("binomial", 100, 3)
    ax = plots.calibration(ewa.fit(X, np.where(y, NAMES[0], "#"), 0.01, method="ep"))
    predicted, observed = ax.lines[-1].get_data()
    assert (np.diff(predicted) > 0).all()
    assert observed.mean() == pytest.approx(y.mean())
    assert np.corrcoef(predicted, observed)[0, 1] > 0.8
    expected = [binomtest(round(10 * p), 10).proportion_ci(method="wilson") for p in observed]
    np.testing.assert_allclose(bars(ax, "95% interval")[..., 1], expected, atol=1e-12)
    ax.figure.draw_without_rendering()


def test_survival_curves_are_the_predictions(cox):
    X = simulated("cox", 40, 3)[0] + 2000
    ax = plots.survival(cox, pd.DataFrame(X[:2], NAMES[:2]))
    assert legend(ax) == NAMES[:2]
    times = ax.lines[0].get_xdata()
    assert all(drawn(ax, curve) for curve in cox.predict_survival(X[:2], times))
    ax.figure.draw_without_rendering()
    crowd = plots.survival(cox, X)
    assert (len(crowd.lines), crowd.get_legend()) == (40, None)
    (middle,) = cox.predict_survival([(X.min(0) + X.max(0)) / 2], times)
    assert all(drawn(plots.survival(cox), middle**hazard) for hazard in (0.5, 1, 2))


@pytest.mark.parametrize(
    ("family", "loss", "effect"),
    [
        ("binomial", "log loss", "log odds ratio"),
        ("poisson", "deviance", "log rate ratio"),
        ("cox", "partial log loss", "log hazard ratio"),
        ("huber", "Huber loss", "coefficient"),
    ],
)
def test_a_study_of_any_family_is_drawn_in_its_own_terms(family, loss, effect):
    X, y, _ = simulated(family, 40, 3)
    study = ewa.path(X, y, [0.05, 0.2], 0.1, family=family, method="ep", progressbar=False)
    curves = plots.risk_curves(study)
    assert loss in curves.get_ylabel()
    assert drawn(curves, study.loo_loss[0])
    assert effect in plots.paths(study).get_ylabel()
    assert plots.risk_map(study).collections[0].get_array().min() == 0
    with pytest.raises(ValueError, match="Gaussian loss alone"):
        plots.h_bound(study)


def test_impossible_plots_say_why(fit, study, cox):
    old = ewa.load(Path(__file__).parent / "fixtures" / "fit.nc")
    quick = ewa.fit(X, Y, 0.1, method="ep", **OPTIONS)
    for call, message in [
        (lambda: plots.trace(quick), "no draws"),
        (lambda: plots.survival(quick, X), "not a time"),
        (lambda: plots.survival(cox, offset=1), "without X"),
        (lambda: plots.calibration(cox), "plots.survival"),
        (lambda: plots.calibration(old), "Refit"),
        (lambda: plots.energy(quick), "no energies"),
        (lambda: plots.rank(fit, ax=Figure().subplots()), "1 axes for 4"),
        (lambda: plots.paths(study, 0.5), "one of the study's"),
        (lambda: plots.paths(study, features=["z"]), "no feature z"),
        (lambda: plots.h_bound(ewa.path(X, Y, 0.1, 0, **OPTIONS)), "H is zero"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
