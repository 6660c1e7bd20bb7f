"""Test error against a converged, cross-validated Lasso: python -m benchmarks.accuracy [FOLDER].

FOLDER holds CSV files, perhaps gzipped, whose first column is the response. Files with text or
missing values are skipped. Simulated designs always run, with fresh data for each split.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold

import ewa_pymc as ewa
from benchmarks.problems import read_tables
from ewa_pymc.data.dataset import read_data
from ewa_pymc.inference.lasso import largest_useful_lam, lasso
from ewa_pymc.problem.standardized import Problem, standardized
from ewa_pymc.runtime.jit import Array

Split = tuple[Array, Array, Array, Array]  # X and y to fit on, then to test on
SIMULATED = {  # n, p, signals, ρ, σ
    "sparse 80 × 1000": (80, 1000, 5, 0.5, 1),
    "AR(0.9) 60 × 200": (60, 200, 10, 0.9, 1),
    "dense 60 × 150": (60, 150, 40, 0.0, 1),
    "low noise 50 × 60": (50, 60, 40, 0.0, 0.1),
    "tall 200 × 30": (200, 30, 5, 0.5, 1),
}
RULES = {
    "default": partial(ewa.fit, method="ep"),
    'temperature="loo"': partial(ewa.fit, method="ep", temperature="loo"),
    "average": ewa.average,
}
_TEST_ROWS = 300
_LARGE_ACTIVE_SET = 200


def _predict(problem: Problem, coef: Array, X: Array) -> Array:
    return (X - problem.x_mean) @ problem.to_user(coef) + problem.y_mean


def cross_validated_lasso(X: Array, y: Array, X_new: Array) -> Array:
    """What StandardScaler and LassoCV would predict if coordinate descent converged.

    It has LassoCV's grid and folds, and an exact solver. Large fits are slow to solve exactly, so
    their path ends once the error is 5% above its least.
    """
    whole = standardized(read_data(X, y))
    scaled = (X - whole.x_mean)[:, whole.informative] / whole.scales
    folds = [
        (standardized(read_data(scaled[kept], y[kept]), standardize=False), held)
        for kept, held in KFold(5).split(X)
    ]
    lams = largest_useful_lam(whole) * np.geomspace(1, 1e-3, 100)
    coefs, errors = [np.zeros(len(fold.columns)) for fold, _ in folds], []
    for lam in lams:
        misses = []
        for k, (fold, held) in enumerate(folds):
            coefs[k] = lasso(fold, lam, coefs[k])
            misses.append(np.mean((_predict(fold, coefs[k], scaled[held]) - y[held]) ** 2))
        errors.append(np.mean(misses))
        if np.count_nonzero(coefs[0]) > _LARGE_ACTIVE_SET and errors[-1] > 1.05 * min(errors):
            break
    return _predict(whole, lasso(whole, lams[np.argmin(errors)]), X_new)


def _real_split(X: Array, y: Array, seed: int) -> Split:
    test, train = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 5])
    return X[train], y[train], X[test], y[test]


def _simulated_split(shape: tuple, seed: int) -> Split:
    n, p, signals, rho, sigma = shape
    X, y, _ = ewa.simulate(n + _TEST_ROWS, p, signals, rho, seed, sigma=sigma)
    return X[:n], y[:n], X[n:], y[n:]


def log_ratios(split: Split) -> list[float]:
    """log(test error / the Lasso's) for each rule."""
    X, y, X_new, y_new = split
    baseline = np.mean((cross_validated_lasso(X, y, X_new) - y_new) ** 2)
    fits = (rule(X, y) for rule in RULES.values())
    return [np.log(np.mean((fit.predict(X_new) - y_new) ** 2) / baseline) for fit in fits]


def _compare(name: str, split: Callable[[int], Split], seeds: range) -> Array:
    logs = np.array([log_ratios(split(seed)) for seed in seeds])
    ratios = np.exp(logs.mean(axis=0))
    errors = ratios * logs.std(axis=0, ddof=1) / np.sqrt(len(seeds))
    cells = (f"{ratio:.3f} ± {error:.3f}" for ratio, error in zip(ratios, errors, strict=True))
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return logs.mean(axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--seed", type=int, default=100, help="of the first split")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.splits)
    real = {
        name: partial(_real_split, *data) for name, data in read_tables(arguments.folder).items()
    }
    simulated = {name: partial(_simulated_split, shape) for name, shape in SIMULATED.items()}

    print(f"| Data | {' | '.join(RULES)} |\n|---|{'---|' * len(RULES)}")
    for kind, sources in (("files", real), ("simulations", simulated)):
        if logs := [_compare(name, split, seeds) for name, split in sources.items()]:
            means = (f"{mean:.3f}" for mean in np.exp(np.mean(logs, axis=0)))
            print(f"| Geometric mean of the {kind} | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
