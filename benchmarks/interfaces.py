"""Every public call at its defaults, and each family beside the Gaussian on the same X."""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt

import ewa_pymc as ewa
from benchmarks.measure import median_seconds, timed


def _inputs() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(7)
    for n, p in ((20, 5), (200, 2000), (50_000, 100), (80, 10_000)):
        yield f"{n} × {p}", *ewa.simulate(n, p, min(5, p // 2), rho=0.3, seed=rng)[:2]
    X = 1.0 * (ewa.simulate(150, 1500, 1, rho=0.98, seed=rng).X > 0.8)  # many exact copies
    yield "markers, 150 × 1500", X, X[:, ::200].sum(axis=1) + rng.standard_normal(150)


def _draw(plot: Callable, result: object) -> None:
    plot(result)
    plt.gcf().canvas.draw()
    plt.close("all")


def _command(*arguments: object) -> None:
    command = [sys.executable, "-m", "ewa_pymc.cli.main", *map(str, arguments), "--overwrite"]
    subprocess.run(command, check=True, capture_output=True)


def _calls(X: np.ndarray, y: np.ndarray, folder: Path) -> dict[str, str]:
    row, quiet = {}, {"seed": 0, "progressbar": False}

    def time(name: str, call: Callable, *arguments: object, **options: object) -> object:
        result, seconds = timed(partial(call, *arguments, **options))
        verdict = getattr(result, "diagnostics", ewa.Diagnostics())
        row[name] = f"{seconds:.2f}" + "*" * bool(verdict.history) + "!" * (not verdict.ok)
        return result

    for method in ("ep", "importance", "nuts"):
        fit = time(f"fit, {method}", ewa.fit, X, y, method=method, **quiet)
    time("fit, ep, temperature='loo'", ewa.fit, X, y, None, "loo", method="ep", **quiet)
    time("print(fit)", repr, fit)
    time("predict_interval", fit.predict_interval, X)
    time("save", fit.save, folder / "fit.nc")
    time("load", ewa.load, folder / "fit.nc")
    time("report", fit.report, folder / "report.html")
    time("EWARegressor, ep", ewa.EWARegressor(method="ep").fit, X, y)
    time("EWAClassifier, ep", ewa.EWAClassifier(method="ep").fit, X, y > np.median(y))
    time("build_model", ewa.build_model, X, y)
    time("average's held-out loss", time("average", ewa.average, X, y).performance)
    time("discover", ewa.discover, X, y, **quiet)
    lams = fit.lam * np.geomspace(0.5, 8, 5)
    study = time("5 × 5 path, ep", ewa.path, X, y, lams, method="ep", progressbar=False)
    plots = [(name, fit) for name in ("coefficients", "trace", "rank", "energy", "calibration")]
    plots += [(name, study) for name in ("paths", "risk_map", "risk_curves", "h_bound")]
    slowest = max(timed(partial(_draw, getattr(ewa.plots, n), of))[1] for n, of in plots)
    row["slowest plot"] = f"{slowest:.2f}"
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(file := folder / "data.csv", index=False)
    time("ewa-pymc fit", _command, "fit", file, "--target", "y", "--out", folder)
    time("ewa-pymc predict", _command, "predict", folder, file, "--out", folder / "new.csv")
    return row


def _families(n: int, p: int) -> dict[tuple[str, str], str]:
    X, y, beta = ewa.simulate(n, p, 5, rho=0.3, seed=7)
    rng, eta = np.random.default_rng(7), X @ beta / np.linalg.norm(beta)
    time, end = rng.exponential(np.exp(-1.5 * eta)), rng.exponential(2, n)
    responses = {
        "gaussian": y,
        "binomial": 3 * eta > rng.logistic(size=n),
        "poisson": rng.poisson(np.exp(1 + eta)),
        "cox": (np.minimum(time, end), time < end),
        "huber": y + rng.standard_t(2, n),
    }
    fit = partial(ewa.fit, X, seed=0, progressbar=False)
    return {
        (method, family): f"{median_seconds(partial(fit, y, family=family, method=method)):.2f}"
        for method in ("ep", "nuts")
        for family, y in responses.items()
    }


def run(wanted: Callable[[str], bool]) -> None:
    plt.switch_backend("agg")
    warnings.simplefilter("ignore")
    print("Seconds. * marks a retry, and ! a failed verdict.")
    if wanted("families"):
        shapes = (60, 2000), (100, 200), (300, 1000)
        print(
            pd.DataFrame({f"{n} × {p}": _families(n, p) for n, p in shapes}).to_string(), flush=True
        )
    with tempfile.TemporaryDirectory() as folder:
        columns = {}
        for name, X, y in _inputs():
            if wanted(name):
                if not columns:
                    _calls(*next(_inputs())[1:], Path(folder))  # imports
                columns[name] = _calls(X, y, Path(folder))
    print(pd.DataFrame(columns).to_string())
