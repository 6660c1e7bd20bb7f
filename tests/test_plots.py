import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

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
def test_each_plot_draws_on_given_axes_or_makes_its_own(name, fit, study):
    plot, panels = getattr(plots, name), name in ("trace", "rank")
    subject = fit if panels or name in ("coefficients", "energy") else study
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
    risks = study.with_lasso().risk
    assert all(drawn(curves, curve) for curve in risks)
    mesh = plots.risk_map(study).collections[0].get_array()
    np.testing.assert_allclose(mesh, 100 * (risks / risks.min() - 1))
    bound = plots.h_bound(study)
    assert drawn(bound, study.H[0])
    assert drawn(bound, [5 * 0.2 / 30] * 2)


@pytest.mark.parametrize("plot", [plots.paths, plots.risk_curves, plots.risk_map])
def test_failed_cells_are_marked(study, plot):
    ok = study.ok & (study.lam != 0.1)
    ax = plot(study.assign(ok=ok, loo_mse=study.loo_mse.where(ok)))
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


def test_impossible_plots_say_why(fit, study):
    quick = ewa.fit(X, Y, 0.1, method="ep", **OPTIONS)
    for call, message in [
        (lambda: plots.trace(quick), "no draws"),
        (lambda: plots.energy(quick), "no energies"),
        (lambda: plots.rank(fit, ax=Figure().subplots()), "1 axes for 4"),
        (lambda: plots.paths(study, 0.5), "one of the study's"),
        (lambda: plots.paths(study, features=["z"]), "no feature z"),
        (lambda: plots.h_bound(ewa.path(X, Y, 0.1, 0, **OPTIONS)), "H is zero"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
