"""Does a higher T make the choice of λ matter less? And how often do the oracle bounds fail?

    python -m benchmarks.robustness [FOLDER]

FOLDER holds CSV files with the response first; those with text or gaps are skipped. Errors are
measured on fresh or held-out rows and averaged over the repeats before any λ is picked, so that
the noise of one risk curve cannot pass for a narrow valley.
"""

import argparse
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import ewa_pymc as ewa
from benchmarks.problems import read_tables
from ewa_pymc.results.robustness import good_range
from ewa_pymc.runtime.types import Array

type Split = tuple[Array, Array, Array, Array]  # training X and y, then test X and y

TEMPERATURES = ("0", "1/p", "0.1", "1", "10")
LAMS = 2 ** np.arange(-13, 6.1, 0.5)  # of the λ at which the Lasso is empty
FOURFOLD = 4  # steps of LAMS
FRESH_ROWS = 2000
MOST_TRAINING_ROWS = 200

SIMULATED = {
    "sparse": (80, 300, 5, {}),
    "sparse, AR(0.9)": (80, 300, 5, {"rho": 0.9}),
    "sparse, blocks": (80, 300, 5, {"rho": 0.8, "design": "block"}),
    "dense": (80, 300, 100, {"rho": 0.5, "signal": 0.15}),
    "tall": (200, 50, 10, {"rho": 0.5, "signal": 0.2}),
}


def simulated_split(n: int, p: int, sparsity: int, options: dict, seed: int) -> Split:
    X, y, _ = ewa.simulate(n + FRESH_ROWS, p, sparsity, seed=seed, **options)
    return X[:n], y[:n], X[n:], y[n:]


def real_split(table: Array, seed: int) -> Split:
    size = min(int(0.75 * len(table)), MOST_TRAINING_ROWS)
    train, test = np.split(np.random.default_rng(seed).permutation(table), [size])
    return train[:, 1:], train[:, 0], test[:, 1:], test[:, 0]


def problems(folder: Path | None) -> Iterator[tuple[str, Callable[[int], Split]]]:
    for name, settings in SIMULATED.items():
        yield name, partial(simulated_split, *settings)
    for name, (X, y) in read_tables(folder).items():
        yield name, partial(real_split, np.column_stack([y, X]))


def predict_over_grid(make_split: Callable[[int], Split], seed: int) -> Array:
    """By T and λ: the test error, and the mean squared slope of the predictions in log λ."""
    X, y, X_test, y_test = make_split(seed)
    varying = X[:, X.std(0) > 0]
    top = abs((y - y.mean()) @ varying / varying.std(0)).max() / len(y)
    sigma = ewa.fit(X, y, method="ep").sigma
    predictions = np.empty((len(TEMPERATURES), len(LAMS), len(X_test)))
    for row, column in np.ndindex(predictions.shape[:2]):
        temperature = 1 / X.shape[1] if TEMPERATURES[row] == "1/p" else float(TEMPERATURES[row])
        fit = ewa.fit(X, y, top * LAMS[column], temperature, sigma, "ep")
        predictions[row, column] = X_test @ fit.coef + fit.intercept
    slopes = np.gradient(predictions, np.log(LAMS), axis=1)
    return np.mean([(predictions - y_test) ** 2, slopes**2], axis=-1)


def measures(errors: Array, squared_slopes: Array) -> pd.DataFrame:
    """From curves by repeat, T and λ, a row for each T."""
    risks, movement = errors.mean(axis=0), np.sqrt(squared_slopes.mean(axis=0))
    lasso_at = risks[0].argmin()
    lasso, rows = risks[0, lasso_at], []
    for k, risk in enumerate(risks):
        at = risk.argmin()
        good = good_range(LAMS, risk, 1.1 * risk[at])
        rows.append(
            {
                "least error": risk[at] / lasso,
                "its se": pd.Series(errors[:, k, at] - errors[:, 0, lasso_at]).sem() / lasso,
                "best λ": LAMS[at] / LAMS[lasso_at],
                "width": good.width,
                "open": float(good.open),
                "width vs Lasso": good_range(LAMS, risk, 1.1 * lasso).width,
                "at λ/4": risk[max(at - FOURFOLD, 0)] / risk[at],
                "at 4λ": risk[min(at + FOURFOLD, len(LAMS) - 1)] / risk[at],
                "at Lasso's λ": risk[lasso_at] / lasso,
                "movement": movement[k, at] / math.sqrt(lasso),
            }
        )
    return pd.DataFrame(rows, pd.Index(TEMPERATURES, name="T"))


def bound_failures(n_jobs: int, runs: int = 1000) -> pd.DataFrame:
    """The share of runs in which each bound fails, on orthonormal designs with δ = 0.05."""
    rows = {}
    for n, p, sparsity in ((200, 200, 1), (200, 200, 5), (1000, 50, 1), (1000, 50, 20)):
        X, _, beta = ewa.simulate(n, p, sparsity, design="orthonormal", seed=0)
        options = {"kappa": 1, "runs": runs, "seed": 0, "n_jobs": n_jobs, "progressbar": False}
        for factor in (18, 10):
            table = ewa.oracle_bounds(X, beta, 1.0, factor=factor, **options)
            share = table["H"] / table["H_bound"]
            rows[n, p, sparsity, factor] = {
                "Lasso fails": 1 - table["lasso_holds"].mean(),
                "EWA fails": 1 - table["ewa_holds"].mean(),
                "least H/pτ": share.min(),
                "most H/pτ": share.max(),
            }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["n", "p", "s", "factor"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help="CSV files, the response first")
    parser.add_argument("--repeats", type=int, default=10, help="samples or splits of each problem")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    arguments = parser.parse_args()
    if arguments.folder and not arguments.folder.is_dir():
        parser.error(f"there is no folder {arguments.folder}")

    def show(title: str, table: pd.DataFrame) -> None:
        print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format)}", flush=True)

    tables = []
    for name, make_split in problems(arguments.folder):
        tasks = (delayed(predict_over_grid)(make_split, k) for k in range(arguments.repeats))
        tables.append(measures(*np.stack(Parallel(arguments.jobs)(tasks), axis=1)))
        show(name, tables[-1])
    show("Medians over the problems", pd.concat(tables).groupby("T", sort=False).median())
    show("Oracle bounds", bound_failures(arguments.jobs))


if __name__ == "__main__":
    main()
