"""From data to a tuned answer: our whole calls beside cv.glmnet's, or else scikit-learn's."""

import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit

import ewa_pymc as ewa
from benchmarks.measure import geometric_mean, timed

_GLMNET = """
suppressMessages(library(glmnet))
a <- commandArgs(TRUE); n <- as.integer(a[2]); p <- as.integer(a[3])
values <- readBin(a[1], "double", n * (p + 1))
y <- values[1:n]; x <- matrix(values[-(1:n)], n); rm(values)
invisible(cv.glmnet(matrix(rnorm(500), 50), rep(0:1, 25), family = a[4]))  # loads its code
set.seed(0); times <- c()
while (sum(times) < 1 && length(times) < 3) {
  times <- c(times, system.time(cv.glmnet(x, y, family = a[4]))[["elapsed"]])
}
cat(median(times))
"""
_MOST_SAMPLED = 10**6  # numbers in X, beyond which only EP runs unless the others are asked for
CALLS = {
    "ep": partial(ewa.fit, method="ep"),
    "nuts": partial(ewa.fit, seed=0, progressbar=False),
    "average": lambda X, y: ewa.average(X, y),
}


def _spectra(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
    bands = np.exp(-(((np.linspace(0, 1, p) - rng.random((60, 1))) / 0.03) ** 2))
    amounts = rng.standard_normal((n, 60)) * 0.9 ** np.arange(60)
    return amounts @ bands + 1e-3 * rng.standard_normal((n, p))


def _markers(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
    cut = rng.uniform(0, 1.5, p)
    return sum(1.0 * (cut < ewa.simulate(n, p, 0, 0.95, rng).X) for _ in "ab")


def _correlated(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
    return ewa.simulate(n, p, 0, 0.5, rng).X


# The columns, their shape, the number of signals and the share of the variance that they explain.
_SIMULATED = {
    "spectra": (_spectra, 645, 700, 20, 0.99),
    "wide": (_correlated, 100, 50_000, 5, 0.8),
    "tall": (_correlated, 20_000, 500, 20, 0.5),
    "markers": (_markers, 1814, 3000, 100, 0.5),
    "large": (_correlated, 2000, 20_000, 50, 0.8),
}


def simulated(name: str, family: str) -> tuple[np.ndarray, np.ndarray]:
    columns, n, p, signals, explained = _SIMULATED[name]
    rng = np.random.default_rng(0)
    X = columns(rng, n, p)
    signal = X[:, rng.choice(p, signals, replace=False)] @ rng.standard_normal(signals)
    signal = (signal - signal.mean()) / signal.std()
    if family == "binomial":
        return X, 1.0 * (rng.random(n) < expit(3 * signal))
    return X, signal + np.sqrt(1 / explained - 1) * rng.standard_normal(n)


def _problems(tables: dict) -> Iterator[tuple[str, str, Callable]]:
    for name, (X, y) in tables.items():
        if set(np.unique(y)) == {0, 1}:
            yield name, "binomial", lambda X=X, y=y: (X, y)
        elif len(np.unique(y)) > 10:  # fewer values are classes
            yield name, "gaussian", lambda X=X, y=y: (X, y)
    for family in ("gaussian", "binomial"):
        for name in _SIMULATED:
            yield f"simulated {name}", family, partial(simulated, name, family)


def _seconds(call: Callable[[], object]) -> tuple[object, float]:
    """The median of up to three calls, or of those that fill a second."""
    runs = [timed(call)]
    while sum(seconds for _, seconds in runs) < 1 and len(runs) < 3:
        runs.append(timed(call))
    return runs[-1][0], float(np.median([seconds for _, seconds in runs]))


def _peer_seconds(X: np.ndarray, y: np.ndarray, family: str, rscript: str | None) -> float:
    if rscript is None:
        from sklearn.linear_model import LassoCV, LogisticRegressionCV
        from sklearn.preprocessing import scale

        logistic = LogisticRegressionCV(cv=10, l1_ratios=[1], solver="liblinear")
        peer = LassoCV(cv=10) if family == "gaussian" else logistic
        return _seconds(lambda: peer.fit(scale(X), y))[1]
    with tempfile.TemporaryDirectory() as folder:
        np.vstack([y, X.T]).tofile(file := Path(folder, "data"))
        (script := Path(folder, "time.R")).write_text(_GLMNET)
        command = [rscript, script, file, *map(str, X.shape), family]
        return float(subprocess.run(command, capture_output=True, check=True).stdout)


def run(
    tables: dict, wanted: Callable[[str], bool], asked: list[str] | None, rscript: str | None
) -> None:
    warnings.simplefilter("ignore")
    X, y, _ = ewa.simulate(40, 60, 3, seed=0)
    for name in asked or CALLS:  # imports and compiles
        for response in (y, y > 0):
            repr(CALLS[name](X, response))
    ratios: dict[tuple[str, str], list[float]] = {}
    print("Seconds. In brackets, what is computed on first use. ! marks a failed verdict.")
    print(
        f"| Problem | Family | {'cv.glmnet' if rscript else 'scikit-learn'} | "
        f"{' | '.join(asked or CALLS)} |"
    )
    for name, family, make in _problems(tables):
        if not wanted(f"{name} {family}"):
            continue
        X, y = make()
        peer, cells = _peer_seconds(X, y, family, rscript), []
        for call in asked or CALLS:
            if not asked and call != "ep" and X.size > _MOST_SAMPLED:
                cells.append("")
                continue
            result, seconds = _seconds(partial(CALLS[call], X, y))
            ratios.setdefault((call, family), []).append(peer / seconds)
            cells.append(f"{seconds:.2g}" + "!" * (not result.diagnostics.ok))
            later = {"ep": getattr(result, "conf_int", None), "average": result.performance}
            if call in later and X.size <= _MOST_SAMPLED:
                cells[-1] += f" ({timed(later[call])[1]:.2g})"
        shape = " × ".join(f"{size:,}" for size in X.shape)
        print(f"| {name}, {shape} | {family} | {peer:.2g} | {' | '.join(cells)} |", flush=True)
    for (call, family), found in sorted(ratios.items()):
        print(
            f"{call}, {family}: the peer takes {geometric_mean(found):.2f} times as long; "
            f"least {min(found):.2f}"
        )
