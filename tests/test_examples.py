"""The notebooks, the worked models and the manual's examples all run, and are right."""

import re
import runpy
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import LassoLars

import ewa_pymc as ewa
from notebooks import NOTEBOOKS, execute

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if BLOCK.search(page.read_text("utf-8"))
]


def run_model(name):
    """The variables that `python -m models.NAME` leaves."""
    found = runpy.run_path(str(ROOT / "models" / f"{name}.py"), run_name="__main__")
    assert found["fit"].diagnostics.ok
    return found


def figures(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    return sum("image/png" in output.get("data", ()) for output in outputs)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_is_stored_with_clean_outputs(path):
    """Its own cells assert its conclusions."""
    stored = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in stored.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert not any(cell.metadata for cell in stored.cells)
    assert not re.search(r"site-packages|Warning:|jupyter\.widget", path.read_text("utf-8"))
    assert figures(execute(path)) == figures(stored) > 0


def test_a_warning_fails_a_notebook(tmp_path):
    cell = nbformat.v4.new_code_cell("import warnings; warnings.warn('beware')")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "warns.ipynb")
    with pytest.raises(RuntimeError, match="beware"):
        execute(tmp_path / "warns.ipynb")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    request.addfinalizer(lambda: plt.close("all"))
    text, variables = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so a traceback has the page's lines
        exec(compile(padding + block[1], page, "exec"), variables)


def test_the_orthonormal_model_matches_its_closed_form():
    found = run_model("orthonormal")
    assert (abs(found["fit"].coef - found["exact"]) < 4.5 * found["fit"].mcse).all()


@pytest.mark.parametrize("name", ["diabetes", "sparse", "spectra"])
def test_a_models_draws_integrate_by_parts(name):
    """With g = −τ·∇log π_T, E[g] = 0 and E[g·(β − m)] = τ. Its mode is scikit-learn's Lasso."""
    found = run_model(name)
    fit, (X, y) = found["fit"], map(np.asarray, found["data"]()[:2])
    varying = np.ptp(X, axis=0) > 0
    X = X[:, varying]
    scales = X.std(axis=0)
    X, y, n = (X - X.mean(axis=0)) / scales, y - y.mean(), len(y)
    assert fit.lasso.any()
    mode = LassoLars(fit.lam).fit(X, y).coef_
    np.testing.assert_allclose(fit.lasso[varying] * scales, mode, atol=1e-6)

    beta = fit.idata["posterior"]["beta"].to_numpy()[..., varying] * scales
    slope = fit.lam * np.sign(beta) - (y - beta @ X.T) @ X / n
    centred, tau = beta - fit.coef[varying] * scales, fit.sigma**2 * fit.temperature / n
    unseen = 2 * fit.lam * 10 / beta[..., 0].size  # a change of sign too rare to be drawn
    for values, floor in ((slope, unseen), (slope * centred - tau, 0)):
        draws = xr.Dataset({"values": (("chain", "draw", "feature"), values)})
        error = az.mcse(draws)["values"].to_numpy()
        assert (abs(values.mean(axis=(0, 1))) < 5 * error + floor).all()


def test_the_sparse_model_ranks_the_true_signals_first():
    found = runpy.run_path(str(ROOT / "models" / "sparse.py"))
    model, beta = found["build"](), found["data"]()[2]
    coef = ewa.summarize(model, found["sample"](model)).coef
    assert set(np.argsort(-abs(coef))[: found["SIGNALS"]]) == set(np.flatnonzero(beta))


def test_site_effects_match_unpenalised_indicator_columns():
    found = run_model("sites")
    fit, (X, y, _, site), p = found["fit"], found["data"](), found["P"]
    indicators = site[:, None] == np.arange(3)
    flat = ewa.fit(
        np.c_[X, indicators], y, fit.lam, fit.temperature, fit.sigma, "importance",
        penalty_factor=np.r_[np.ones(p), np.zeros(3)], seed=0, progressbar=False,
    )  # fmt: skip
    assert (abs(fit.coef - flat.coef[:p]) < 4.5 * np.hypot(fit.mcse, flat.mcse[:p])).all()
    error = az.mcse(fit.idata, var_names="effect")["effect"]
    effects = fit.idata["posterior"]["effect"].mean(("chain", "draw"))
    assert (abs(effects - flat.coef[p:]) < 4.5 * error).all()


def test_a_likelihood_of_ones_own_withstands_outliers():
    found = runpy.run_path(str(ROOT / "models" / "robust.py"), run_name="__main__")
    assert found["verdict"].ok
    assert found["errors"]["Student's t"] < found["errors"]["Gaussian"] / 2
