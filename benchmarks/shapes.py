"""Every public call, at its defaults, on shapes and temperatures unlike the judged cases."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt

import ewa_pymc as ewa
from benchmarks.measure import timed


def _inputs():
    rng = np.random.default_rng(7)
    for n, p in ((20, 5), (200, 2000), (50_000, 300), (100, 50_000)):
        yield f"{n} × {p}", *ewa.simulate(n, p, min(8, p // 2), rho=0.3, seed=rng)[:2]
    linked = ewa.simulate(150, 1500, 1, rho=0.98, seed=rng).X  # many exact copies, once cut
    designs = {
        "binary markers": 1.0 * (linked > 0.8),
        "heavy tails": rng.standard_t(2, (150, 1500)),
    }
    for name, X in designs.items():
        yield name, X, X[:, ::200].sum(axis=1) + rng.standard_normal(150)


def _fit_seconds(X: np.ndarray, y: np.ndarray, **settings) -> tuple[ewa.Fit, str]:
    fit, seconds = timed(partial(ewa.fit, X, y, seed=0, progressbar=False, **settings))
    marks = "*" * bool(fit.diagnostics.history) + "!" * (not fit.diagnostics.ok)
    return fit, f"{seconds:.2f}{marks}"


def _draw(plot, result) -> None:
    plot(result)
    plt.gcf().canvas.draw()
    plt.close("all")


def _calls(X: np.ndarray, y: np.ndarray, folder: Path) -> dict[str, str]:
    row = {}
    for method in ("ep", "importance", "nuts"):
        fit, row[f"fit, {method}"] = _fit_seconds(X, y, method=method)
    lams = fit.lam * np.geomspace(0.5, 8, 5)
    study, seconds = timed(partial(ewa.path, X, y, lams, method="ep", progressbar=False))
    row["5 × 5 path, ep"] = f"{seconds:.2f}"
    steps = {
        "average": partial(ewa.average, X, y),
        "build_model": partial(ewa.build_model, X, y, fit.lam, None, fit.sigma),
        "diagnose": partial(ewa.diagnose, fit.idata),
        "summary": fit.summary,
        "credible_interval": fit.credible_interval,
        "predict_interval": partial(fit.predict_interval, X),
        "save": partial(fit.save, folder / "fit.nc"),
        "load": partial(ewa.load, folder / "fit.nc"),
        "report": partial(fit.report, folder / "report.html"),
    }
    row |= {name: f"{timed(step)[1]:.2f}" for name, step in steps.items()}
    plots = [(name, fit) for name in ("coefficients", "trace", "rank", "energy")]
    plots += [(name, study) for name in ("paths", "risk_map", "risk_curves", "h_bound")]
    slowest = max(timed(partial(_draw, getattr(ewa.plots, n), of))[1] for n, of in plots)
    return row | {"slowest plot": f"{slowest:.2f}"}


def run() -> None:
    plt.switch_backend("agg")
    columns, temperatures = {}, {}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        _calls(*next(_inputs())[1:], Path(folder))  # imports
        for name, X, y in _inputs():
            columns[name] = _calls(X, y, Path(folder))
            print(name, columns[name], flush=True)
        X, y, _ = ewa.simulate(100, 500, 5, rho=0.3, seed=7)
        for temperature in (1e-8, 1e-4, 1, 10, 100):
            temperatures[f"T = {temperature:g}"] = {
                method: _fit_seconds(X, y, temperature=temperature, method=method)[1]
                for method in ("ep", "importance", "nuts")
            }
    print("Seconds. * marks a retry, and ! a failed verdict.")
    print(pd.DataFrame(columns).to_string(), "\n\n100 × 500:")
    print(pd.DataFrame(temperatures).to_string())
