"""Simulated responses of the families other than the Gaussian, and tables with a Gaussian one."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from benchmarks.problems import read_tables


def _classes(eta: np.ndarray, rng: Generator) -> np.ndarray:
    return rng.random(len(eta)) < expit(eta)


def _counts(eta: np.ndarray, rng: Generator) -> np.ndarray:
    return rng.poisson(np.exp(1 + eta))


def _overdispersed(eta: np.ndarray, rng: Generator) -> np.ndarray:
    """Negative binomial, with variance μ + μ²/2."""
    return _counts(eta + np.log(rng.gamma(2, 1 / 2, len(eta))), rng)


def _survival(eta: np.ndarray, rng: Generator) -> np.ndarray:
    """About a third are censored."""
    event, censoring = rng.exponential(np.exp(-eta)), rng.exponential(3, len(eta))
    return np.column_stack([np.minimum(event, censoring), event < censoring])


def _outliers(eta: np.ndarray, rng: Generator) -> np.ndarray:
    """5% of the rows have 20 times the noise."""
    return eta + rng.standard_normal(len(eta)) * np.where(rng.random(len(eta)) < 0.05, 20, 1)


# Each kind of response has its family, and a draw from the linear predictor.
RESPONSES: dict[str, tuple[str, Callable[[np.ndarray, Generator], np.ndarray]]] = {
    "binomial": ("binomial", _classes),
    "poisson": ("poisson", _counts),
    "overdispersed": ("poisson", _overdispersed),
    "cox": ("cox", _survival),
    "huber": ("huber", _outliers),
}


def numeric_tables(folder: Path | None) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """`read_tables`, without those whose response is a few classes."""
    return {name: (X, y) for name, (X, y) in read_tables(folder).items() if len(set(y)) > 10}
