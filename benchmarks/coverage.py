"""How often the intervals cover, and how wide they are: python -m benchmarks.coverage [FOLDER].

Each CSV file in FOLDER lends its columns as a design; the response is always simulated, from five
coefficients of size 1 to 2 and noise of sd SIGMA.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_diabetes

import ewa_pymc as ewa
from benchmarks.problems import read_tables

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


def designs(folder: Path | None) -> dict[str, dict[str, Any]]:
    """`simulate`'s arguments. A fifth of the rows are kept for testing."""
    found: dict[str, dict[str, Any]] = {
        "independent": {"n": 125, "p": 200},
        "AR(0.9)": {"n": 125, "p": 200, "rho": 0.9},
        "AR(0.9), wide": {"n": 75, "p": 500, "rho": 0.9},
        "AR(0.9), tall": {"n": 250, "p": 40, "rho": 0.9},
        "blocks at 0.8": {"n": 125, "p": 200, "rho": 0.8, "design": "block"},
    }
    tables = {"diabetes": load_diabetes(return_X_y=True)} | read_tables(folder)
    for name, (X, _) in tables.items():
        n, p = min(len(X), _MOST_ROWS), min(X.shape[1], _MOST_COLUMNS)
        found[name] = {"n": n, "p": p, "design": X}
    return found


def trial(design: dict[str, Any], seed: int) -> list[float]:
    """One value for each of `COLUMNS`."""
    rng = np.random.default_rng(seed)
    X, y, beta = ewa.simulate(sparsity=SIGNALS, seed=rng, **design)
    test, train = np.split(rng.permutation(len(y)), [len(y) // 5])
    fit, signal = ewa.fit(X[train], y[train], method="ep"), beta != 0

    def inside(bounds: Any, values: Any) -> Any:
        return (bounds[:, 0] <= values) & (values <= bounds[:, 1])

    prediction, confidence = fit.predict_interval(X[test], 0.9), fit.conf_int(0.95)
    return [
        inside(prediction, y[test]).mean(),
        np.diff(prediction).mean(),
        inside(confidence, beta)[signal].mean(),
        inside(confidence, beta)[~signal].mean(),
        np.median(np.diff(confidence)),
        1 - inside(confidence, 0)[signal].mean(),
        inside(fit.credible_interval(0.9), beta)[signal].mean(),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=100, help="of the first trial")
    parser.add_argument("--sigma", type=float, default=1.0, help="the noise's sd")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.trials)

    print(f"| Design | {' | '.join(COLUMNS)} |\n|---|{'---|' * len(COLUMNS)}")
    for name, design in designs(arguments.folder).items():
        design["sigma"] = arguments.sigma
        means = np.mean([trial(design, seed) for seed in seeds], axis=0)
        cells = (
            f"{mean:.2f}" if "width" in column else f"{mean:.1%}"
            for column, mean in zip(COLUMNS, means, strict=True)
        )
        shape = f"{design['n'] - design['n'] // 5} × {design['p']}"
        print(f"| {name}, {shape} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
