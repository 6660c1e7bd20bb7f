"""The report, as a browser shows it."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from responses import simulated

import ewa_pymc as ewa
from ewa_pymc.cli.tables.writing import as_csv

NAMES = ["<script>document.title='x'</script>", r"$\nope$", "<img src=x>", "β & a/b", "=1+1"]
NAMES += ["{{ 7 * 7 }}", "1650.5", "long" * 40]
SECTIONS = ["verdict", "settings", "performance", "checks", "coefficients", "intervals"]
SECTIONS += ["robustness", "diagnostics"]
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def fit_small(**settings):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 8)), columns=NAMES)
    y = X @ [3, -2, 1, 0, 0, 0, 0.5, 0] + rng.normal(size=60)
    return ewa.fit(X, y, seed=0, progressbar=False, **settings)


@pytest.fixture(scope="module")
def browser():
    names = [os.environ.get("EWA_TEST_BROWSER", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None and not os.environ.get("EWA_TEST_BROWSER"):
        pytest.skip("Chromium is not on PATH. Install it, or name it in EWA_TEST_BROWSER.")
    assert program, "EWA_TEST_BROWSER names no program."
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=OFFLINE, chromium_sandbox=not is_root
        )


@pytest.fixture
def show(browser, tmp_path):
    """Open a fit's report, checking what must hold of any."""
    page, requests, complaints = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def show(fit):
        path = tmp_path / "report.html"
        fit.report(path)
        page.goto(path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert complaints == []
        assert page.eval_on_selector_all("section", "all => all.map(s => s.id)") == SECTIONS
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")
        assert page.locator("script").count() == 0
        for width in (400, 1000):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield show
    page.close()


def shown_rows(page, table="coefficients"):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.eval_on_selector_all(f".{table} tbody tr:visible", cells)


def numbers(text):
    return [float(part.replace("−", "-").replace(",", "")) for part in text.split(" to ")]


@pytest.mark.parametrize(
    ("settings", "verdict", "pictures"),
    [
        ({"method": "nuts"}, "chains agree", 5),
        ({"method": "importance", "lam": 0.1}, "independent draws", 4),
        ({"method": "ep"}, "approximation", 4),
        ({"temperature": 0}, "exact", 4),
    ],
)
def test_each_method_shows_its_verdict_settings_and_numbers(
    show, tmp_path, settings, verdict, pictures
):
    fit = fit_small(**settings)
    page = show(fit)
    assert verdict in page.inner_text("#verdict")
    assert page.locator("img").count() == pictures
    assert all(sentence in page.inner_text("#settings") for sentence in fit.chosen.values())
    rows = {row[0]: row[1:] for row in shown_rows(page)}
    assert sorted(rows) == sorted(NAMES)
    for j, name in enumerate(NAMES):
        coef, lasso, *_, confidence, _ = rows[name]
        expected = [fit.coef[j], fit.lasso[j], *fit.conf_int(0.95)[j]]
        found = numbers(coef) + numbers(lasso) + numbers(confidence)
        assert found == pytest.approx(expected, rel=5e-3)
    widths = np.ptp(fit.predict_interval(np.outer([-0.5, 0.5], np.eye(8)[0]), 0.9), axis=1)
    margin = page.inner_text("#intervals").split("±")[1].split()[0]
    assert float(margin) == pytest.approx(widths.mean() / 2, rel=0.02)
    if fit.idata is not None:  # the loaded draws give the same page
        fit.save(tmp_path / "fit.nc", include_data=True)
        ewa.load(tmp_path / "fit.nc").report(tmp_path / "again.html")
        assert (tmp_path / "again.html").read_bytes() == (tmp_path / "report.html").read_bytes()


@pytest.mark.parametrize(
    ("family", "said", "unsaid", "pictures"),
    [
        ("binomial", ["AUC", "Calibration", "Odds ratio"], ["σ", "Prediction interval"], 3),
        ("poisson", ["Dispersion", "Rate ratio", "new counts"], ["Noise"], 3),
        ("cox", ["Concordance", "Survival", "Hazard ratio"], ["σ", "intercept", "Prediction i"], 3),
        ("huber", ["Median absolute error", "Robust noise"], [" ratio", "squared"], 3),
    ],
)
def test_each_family_is_shown_in_its_own_terms(show, family, said, unsaid, pictures):
    X, y, offset = simulated(family, 60, 3)
    X *= [1, 1000, 0.1]
    fit = ewa.fit(X, y, 0.02, method="ep", family=family, offset=offset)
    page = show(fit)
    assert page.locator("img").count() == pictures
    assert [words for words in said if words not in page.inner_text("body")] == []
    for view in (None, fit._repr_html_()):
        if view:
            page.set_content(view)
        assert [words for words in unsaid if words in page.inner_text("body")] == []
        found = [numbers(row[1]) + numbers(row[2]) for row in shown_rows(page, "performance")]
        np.testing.assert_allclose(found, fit.performance(), rtol=5e-3)
        ratios = {row[0]: numbers(" to ".join(row[1:])) for row in shown_rows(page, "ratios")}
        assert len(ratios) == 3 * (family != "huber")
        for j in range(2) if ratios else ():  # a ratio near 1 keeps the digits that matter
            expected = np.outer([1, X[:, j].std()], [fit.coef[j], *fit.conf_int()[j]])
            np.testing.assert_allclose(np.log(ratios[f"x{j}"]), expected.ravel(), rtol=0.05)


def test_a_fit_saved_by_the_first_version_has_a_report(show):
    fit = ewa.load(Path(__file__).parent / "fixtures" / "fit.nc")
    page = show(fit)
    ((name, error, _),) = shown_rows(page, "performance")
    assert (name, float(error)) == ("Mean squared error", pytest.approx(fit.loo_mse, rel=5e-3))
    assert "no feature" not in page.inner_text("body")
    assert "a/b" in fit._repr_html_()


def test_a_failed_verdict_comes_first_with_its_reasons(show):
    with pytest.warns(ewa.ConvergenceWarning):
        fit = fit_small(lam=0.1, draws=30, chains=1)
    verdict = show(fit).inner_text("#verdict")
    assert verdict.startswith("Do not rely")
    assert all(reason in verdict for reason in fit.diagnostics.reasons)


def test_thousands_of_features_stay_short_and_can_be_unfolded(show):
    X, y, _ = ewa.simulate(40, 4000, 3, seed=0)
    page = show(ewa.fit(X, y, lam=0.5, method="ep"))
    assert len(shown_rows(page)) == 20
    assert page.evaluate("document.documentElement.scrollHeight") < 5000
    page.click("summary")
    assert page.eval_on_selector_all("details[open] tbody tr", "rows => rows.length") == 3980


def test_three_rows_and_a_constant_column(show):
    X = np.array([[1.0, 7], [2, 7], [4, 7]])
    page = show(ewa.fit(X, [1, 3, 4], lam=0.1, sigma=1, method="ep"))
    assert "too few rows" in page.inner_text("#intervals")
    assert "−∞ to ∞" in shown_rows(page)[1]


def test_the_notebook_view_keeps_names_as_text(browser):
    page = browser.new_page()
    page.set_content(fit_small(method="ep", lam=0.1)._repr_html_())
    assert sorted(row[0] for row in shown_rows(page)) == sorted(NAMES)
    assert page.locator("script, img, style").count() == 0
    assert "passed its checks" in page.inner_text(".mathjax_ignore")


def test_csv_text_is_no_formula_and_numbers_stay_numbers():
    texts = ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =1"]
    table = pd.DataFrame({"=x": [*texts, "-1.5", "a=b"], "y": -0.1})
    expected = ["'=x,y", *(f"'{text},-0.1" for text in texts), "-1.5,-0.1", "a=b,-0.1"]
    assert as_csv(table).splitlines() == expected
