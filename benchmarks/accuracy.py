"""Test loss over that of tuned peers: python -m benchmarks.accuracy FOLDER [--peers FOLDER].

FOLDER holds CSV files, perhaps gzipped, whose first column is the response. Files with text or
missing values are skipped. A response of 0 and 1 is judged by log loss, and any other by squared
error. Each file is split into four folds, five times over; once for more than 500 rows.

The peers are scikit-learn's, tuned by ten-fold cross-validation. With --peers they are read from
NAME.csv there, which has a column for each peer and its test loss on each split as a row. Files
that have none are then skipped.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNetCV, LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ewa_pymc as ewa
from benchmarks.problems import read_tables
from ewa_pymc.runtime.types import Array

RULES = {"average": ewa.average, "fit": partial(ewa.fit, method="ep", progressbar=False)}
_L1_RATIOS = {"lasso": 1.0, "elastic_net": 0.5, "ridge": 0.0}
_FOLDS = 10
_MOST_COMPONENTS = 20


def splits(n: int) -> list[Array]:
    """A mask of test rows for each."""
    orders = [np.random.RandomState(seed).permutation(n) for seed in range(5 if n <= 500 else 1)]
    return [order % 4 == fold for order in orders for fold in range(4)]


def _regressors(n: int, p: int) -> dict:
    folds = KFold(_FOLDS, shuffle=True, random_state=0)
    components = {"n_components": range(1, 1 + min(_MOST_COMPONENTS, p, n // 2))}
    return {
        "lasso": ElasticNetCV(l1_ratio=_L1_RATIOS["lasso"], cv=folds),
        "elastic_net": ElasticNetCV(l1_ratio=_L1_RATIOS["elastic_net"], cv=folds),
        "ridge": RidgeCV(p * np.geomspace(1e-6, 1e3, 50)),
        "pls": GridSearchCV(
            PLSRegression(), components, scoring="neg_mean_squared_error", cv=folds
        ),
    }


def _classifiers() -> dict:
    return {
        name: LogisticRegressionCV(
            l1_ratios=[ratio],
            cv=StratifiedKFold(_FOLDS, shuffle=True, random_state=0),
            solver="saga" if ratio else "lbfgs",
            scoring="neg_log_loss",
            random_state=0,
        )
        for name, ratio in _L1_RATIOS.items()
    }


def _loss(y: Array, predicted: Array, binary: bool) -> float:
    return log_loss(y, predicted, labels=[0, 1]) if binary else mean_squared_error(y, predicted)


def peers_losses(X: Array, y: Array, test: Array, binary: bool) -> dict[str, float]:
    """scikit-learn's tuned estimators on one split."""
    losses = {}
    for name, peer in (_classifiers() if binary else _regressors(*X[~test].shape)).items():
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = make_pipeline(StandardScaler(), peer).fit(X[~test], y[~test])
        predicted = fitted.predict_proba(X[test])[:, 1] if binary else fitted.predict(X[test])
        losses[name] = _loss(y[test], predicted, binary)
    return losses


def ratios(X: Array, y: Array, tests: list[Array], peers: pd.DataFrame, binary: bool) -> pd.Series:
    """Each rule's loss over each peer's, and over the best one's."""
    found = {}
    for name, rule in RULES.items():
        with warnings.catch_warnings(action="ignore", category=ewa.ExtrapolationWarning):
            ours = pd.Series(
                [
                    _loss(y[test], rule(X[~test], y[~test]).predict(X[test]), binary)
                    for test in tests
                ]
            )
        # A split's squared error can be one wild row's, and its log loss can be near zero.
        over = (
            ours.mean() / peers.mean()
            if binary
            else np.exp(np.log(peers.rdiv(ours, axis=0)).mean())
        )
        found[name] = pd.Series({**over, "best": over.max()})
    return pd.concat(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", type=Path, help="a folder of the peers' losses")
    parser.add_argument("--splits", type=int, default=20, help="use only the first so many")
    arguments = parser.parse_args()
    tables: dict[str, dict[str, pd.Series]] = {}
    for name, (X, y) in read_tables(arguments.folder).items():
        tests, binary = splits(len(y))[: arguments.splits], set(y) == {0, 1}
        if arguments.peers is None:
            peers = pd.DataFrame([peers_losses(X, y, test, binary) for test in tests])
        elif (file := arguments.peers / f"{name}.csv").exists():
            peers = pd.read_csv(file)[: len(tests)]
        else:
            continue
        measure = "Log loss" if binary else "Squared error"
        tables.setdefault(measure, {})[name] = ratios(X, y, tests, peers, binary)
    for measure, rows in tables.items():
        table = pd.DataFrame(rows).T
        table.loc["geometric mean"] = np.exp(np.log(table).mean())
        print(f"{measure} over each peer's\n{table.round(3).to_string()}\n")


if __name__ == "__main__":
    main()
