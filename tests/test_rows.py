"""The checks of a calibration: each row's held-out prediction, residual and leverage."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from truth import regression

import ewa_pymc as ewa

RULES = pytest.mark.parametrize("rule", [partial(ewa.fit, method="ep"), ewa.average])


def calibration():
    """Sample 7 has a wrong response, and sample 20 lies far out."""
    rng = np.random.default_rng(0)
    names = [f"sample-{k}" for k in range(60)]
    X = pd.DataFrame(rng.uniform(-1, 1, (60, 24)), names, [f"nm{900 + 2 * j}" for j in range(24)])
    X.iloc[20] = 2.5
    y = 3 * X["nm900"] - 2 * X["nm910"] + rng.uniform(-0.5, 0.5, 60)
    y.iloc[7] += 4
    return X, y


@RULES
def test_the_planted_rows_are_found_by_name(rule):
    X, y = calibration()
    result = rule(X, y)
    table, unusual = result.held_out(), result.unusual_rows()
    assert table["observed"].equals(y)
    assert np.mean((y - table["predicted"]) ** 2) == pytest.approx(result.loo_mse)
    assert unusual.index[0] == "sample-7"
    assert unusual.loc["sample-20", "high_leverage"]
    assert len(unusual) <= 4


@pytest.mark.parametrize(("p", "temperature"), [(6, 0), (40, 0), (6, 1), (40, 1)])
def test_leverages_match_finite_differences(p, temperature):
    X, y = regression(20, p)
    weights = np.linspace(1, 3, 20)
    fit = partial(ewa.fit, X, lam=0.3, temperature=temperature, sigma=1, method="ep")
    slopes = [
        np.subtract(*(fit(y + d, sample_weight=weights).predict(X)[i] for d in (step, -step)))
        for i, step in enumerate(np.eye(20)[:4] * 0.01)
    ]
    leverages = fit(y, sample_weight=weights).held_out()["leverage"][:4]
    assert leverages.to_numpy() == pytest.approx(np.array(slopes) / 0.02, abs=0.03)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_unpenalised_leverages_and_deviance_residuals_match_statsmodels(family):
    X, y = regression(200, 3, signals=1)
    y, kind = 1.0 * (y > 0), getattr(sm.families, family.capitalize())()
    table = ewa.fit(X, y, 1e-8, 0, family=family).held_out()
    reference = sm.GLM(y, sm.add_constant(X), kind).fit().get_hat_matrix_diag(observed=False)
    assert table["leverage"].to_numpy() == pytest.approx(reference, abs=1e-4)
    if family == "binomial":
        expected = kind.resid_dev(y, table["predicted"].to_numpy())
        assert table["residual"].to_numpy() == pytest.approx(expected)


def test_an_early_death_at_low_risk_is_an_outlier():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3))
    time = rng.exponential(np.exp(-1.5 * X[:, 0]))
    time[row := X[:, 0].argmin()] = time.min() / 2
    fit = ewa.fit(X, {"time": time, "event": np.ones(150)}, method="ep")
    assert fit.unusual_rows().index[0] == row
    assert fit.held_out()["residual"][row] > 3


def test_rows_of_no_weight_are_left_out_and_the_rest_keep_their_numbers():
    table = ewa.fit(*regression(), method="ep", sample_weight=np.arange(30) % 3).held_out()
    assert table.index.tolist() == [k for k in range(30) if k % 3]


@RULES
def test_files_and_reports_hold_rows_only_on_request(rule, tmp_path):
    X, y = calibration()
    result, saved, page = rule(X, y), tmp_path / "saved.nc", tmp_path / "page.html"
    result.save(saved)
    assert b"sample-7" not in saved.read_bytes()
    assert y.to_numpy()[7].tobytes() not in saved.read_bytes()
    with pytest.raises(ValueError, match="include_data=True"):
        ewa.load(saved).unusual_rows()
    with pytest.raises(ValueError, match="include_data=True"):
        ewa.load(saved).report(page, include_data=True)
    ewa.load(saved).report(page)
    without = page.read_text()
    assert "saved without" in without

    result.save(saved, include_data=True)
    pd.testing.assert_frame_equal(ewa.load(saved).held_out(), result.held_out())
    result.report(page)
    assert "sample-7" not in page.read_text()
    assert page.read_text().count("<img") > without.count("<img")


def test_a_name_in_the_report_stays_text(tmp_path):
    X, y = (each.rename({"sample-7": r"<b>$\x$"}) for each in calibration())
    ewa.average(X, y).report(tmp_path / "page.html", include_data=True)
    assert r"&lt;b&gt;$\x$" in (tmp_path / "page.html").read_text()


@RULES
def test_the_plots_show_the_tables_values(rule):
    result = rule(*calibration())
    table = result.held_out()
    for plot, columns in {
        ewa.plots.predictions: ["observed", "predicted"],
        ewa.plots.residuals: ["predicted", "residual"],
        ewa.plots.leverage: ["leverage", "residual"],
    }.items():
        ax = plot(result, ax=Figure().subplots())
        points = np.vstack(
            [line.get_xydata() for line in ax.lines if line.get_linestyle() == "None"]
        )
        assert sorted(points.tolist()) == sorted(table[columns].to_numpy().tolist())
        assert not ax.texts
        named = plot(result, names=True, ax=Figure().subplots())
        assert "sample-7" in [text.get_text() for text in named.texts]
    r2 = 1 - result.loo_mse / table["observed"].var(ddof=0)
    assert f"R² = {r2:.3f}" in ewa.plots.predictions(result, ax=Figure().subplots()).get_title()


def test_the_spectrum_follows_the_numbers_in_the_names():
    X, y = calibration()
    fit = ewa.fit(X.iloc[:, ::-1].assign(batch2=np.arange(60) % 2), y, method="ep")
    across, up = ewa.plots.spectrum(fit, ax=Figure().subplots()).lines[-1].get_data()
    assert across.tolist() == list(range(900, 948, 2))
    assert up == pytest.approx(fit.coef[-2::-1])
    unnumbered = ewa.fit(X.iloc[:, :3].set_axis(list("abc"), axis=1), y, method="ep")
    with pytest.raises(ValueError, match="Pass wavelengths"):
        ewa.plots.spectrum(unnumbered)
    given = ewa.plots.spectrum(unnumbered, [3, 2, 1], Figure().subplots())
    assert given.lines[-1].get_ydata() == pytest.approx(unnumbered.coef[::-1])
