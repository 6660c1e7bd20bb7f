"""How often the intervals cover, and how wide they are: python -m benchmarks.coverage [FOLDER].

Each CSV file in FOLDER that has a numeric response lends its columns as a design. The response is
always simulated, from five coefficients of size 1 to 2 and noise of sd SIGMA. With --families, the
table is of the confidence intervals for the other families.
"""

import argparse
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_diabetes

import ewa_pymc as ewa
from benchmarks.responses import RESPONSES, numeric_tables

SIGNALS = 5
COLUMNS = (
    "90% prediction",
    "Its width",
    "95% confidence, signals",
    "95% confidence, zeros",
    "Its median width",
    "Signals told from 0",
    "90% credible, signals",
)
_MOST_ROWS, _MOST_COLUMNS = 125, 200
# The least size of a weak and of a strong coefficient. Counts grow as its exponential.
_SIZES = {"poisson": (0.1, 0.4), "overdispersed": (0.1, 0.4)}
_USUAL_SIZES = 0.25, 1.0


def designs(folder: Path | None) -> dict[str, dict[str, Any]]:
    """`simulate`'s arguments. A fifth of the rows are kept for testing."""
    found: dict[str, dict[str, Any]] = {
        "independent": {"n": 125, "p": 200},
        "AR(0.9)": {"n": 125, "p": 200, "rho": 0.9},
        "AR(0.9), wide": {"n": 75, "p": 500, "rho": 0.9},
        "AR(0.9), tall": {"n": 250, "p": 40, "rho": 0.9},
        "blocks at 0.8": {"n": 125, "p": 200, "rho": 0.8, "design": "block"},
    }
    tables = {"diabetes": load_diabetes(return_X_y=True)} | numeric_tables(folder)
    for name, (X, _) in tables.items():
        n, p = min(len(X), _MOST_ROWS), min(X.shape[1], _MOST_COLUMNS)
        found[name] = {"n": n, "p": p, "design": X}
    return found


def inside(bounds: Any, values: Any) -> Any:
    return (bounds[:, 0] <= values) & (values <= bounds[:, 1])


def confidence_figures(fit: ewa.Fit, beta: np.ndarray) -> list[float]:
    confidence, signal = fit.conf_int(0.95), beta != 0
    return [
        inside(confidence, beta)[signal].mean(),
        inside(confidence, beta)[~signal].mean(),
        np.median(np.diff(confidence)),
        1 - inside(confidence, 0)[signal].mean(),
    ]


def trial(design: dict[str, Any], seed: int) -> list[float]:
    """One value for each of `COLUMNS`."""
    rng = np.random.default_rng(seed)
    X, y, beta = ewa.simulate(sparsity=SIGNALS, seed=rng, **design)
    test, train = np.split(rng.permutation(len(y)), [len(y) // 5])
    fit = ewa.fit(X[train], y[train], method="ep")
    prediction = fit.predict_interval(X[test], 0.9)
    return [
        inside(prediction, y[test]).mean(),
        np.diff(prediction).mean(),
        *confidence_figures(fit, beta),
        inside(fit.credible_interval(0.9), beta)[beta != 0].mean(),
    ]


def family_trial(kind: str, n: int, p: int, size: float, seed: int) -> list[float]:
    """On columns whose neighbours are correlated at 0.5."""
    rng, (family, draw) = np.random.default_rng(seed), RESPONSES[kind]
    X, _, beta = ewa.simulate(n, p, SIGNALS, 0.5, rng, signal=size)
    return confidence_figures(ewa.fit(X, draw(X @ beta, rng), family=family, method="ep"), beta)


def print_table(columns: Sequence[str], rows: dict[str, Callable], seeds: range) -> None:
    print(f"| Design | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for name, measure in rows.items():
        means = np.mean([measure(seed) for seed in seeds], axis=0)
        cells = (
            f"{mean:.2f}" if "width" in column else f"{mean:.1%}"
            for column, mean in zip(columns, means, strict=True)
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=100, help="of the first trial")
    parser.add_argument("--sigma", type=float, help="the noise's sd, 1 by default")
    parser.add_argument("--families", action="store_true")
    parser.add_argument("--only", nargs="+", default=[""], help="words in the rows' names")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ewa.ExtrapolationWarning)  # such rows count like any other
    rows: dict[str, Callable] = {}
    if arguments.families:
        if arguments.folder or arguments.sigma is not None:
            parser.error("--families takes neither a folder nor --sigma.")
        for kind, (n, p) in product(RESPONSES, [(100, 200), (200, 40)]):
            for label, size in zip(("weak", "strong"), _SIZES.get(kind, _USUAL_SIZES), strict=True):
                rows[f"{kind}, {n} × {p}, {label}"] = partial(family_trial, kind, n, p, size)
    else:
        for name, design in designs(arguments.folder).items():
            design["sigma"] = 1.0 if arguments.sigma is None else arguments.sigma
            shape = f"{design['n'] - design['n'] // 5} × {design['p']}"
            rows[f"{name}, {shape}"] = partial(trial, design)
    print_table(
        COLUMNS[2:-1] if arguments.families else COLUMNS,
        {name: row for name, row in rows.items() if any(word in name for word in arguments.only)},
        range(arguments.seed, arguments.seed + arguments.trials),
    )


if __name__ == "__main__":
    main()
