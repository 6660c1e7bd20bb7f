"""The λ and T that a path visits."""

from typing import Any

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.inference.lasso import largest_useful_lam
from ewa_pymc.problem.standardized import Problem
from ewa_pymc.results.robustness import smoothed
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.search import unpenalised
from ewa_pymc.selection.settle import candidate_temperatures

_LAMS = 25
_EXTENSION = 3  # more λ at a time
_MOST_LAMS = 85
_UNSHRUNK = 0.8  # of the most degrees of freedom that a T spends
_FLAT = 1e-3  # a relative fall in risk, over one extension, that is not worth following


def given_values(name: str, values: Any, *, or_zero: bool = False) -> Array:
    """The user's values, checked, sorted and without repeats."""
    array = np.atleast_1d(checks.finite_array(name, values))
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be a flat list of numbers, but has shape {array.shape}.")
    checks.positive(name, array.min(), or_zero=or_zero)
    return np.unique(array) + 0.0  # no negative zero


def default_temperatures(problem: Problem) -> Array:
    """The Lasso, and those that ``temperature="loo"`` chooses from."""
    return np.append(0.0, candidate_temperatures(problem))


def default_lams(problem: Problem) -> Array:
    """Even ratios up to the λ at which the Lasso is empty."""
    top = largest_useful_lam(problem)
    if top == 0:
        raise ValueError("lams cannot be chosen: no penalised column explains any of y. Pass lams.")
    return top * np.geomspace(1e-2 if len(problem.columns) >= problem.n else 1e-3, 1, _LAMS)


def _falls_to_start(risks: Array) -> bool:
    """Whether some row is least at its start, and still falling there."""
    first = risks[:, 0]
    return bool(np.any((first == risks.min(axis=1)) & (first < (1 - _FLAT) * risks[:, _EXTENSION])))


def further_lams(problem: Problem, lams: Array, risks: Array, df: Array) -> Array:
    """More λ beyond each end where the best may lie. `risks` and `df` have a row for each T."""
    if len(lams) >= _MOST_LAMS:
        return np.empty(0)
    risks = np.nan_to_num(smoothed(lams, risks), nan=np.inf)
    spent = np.nan_to_num(df - unpenalised(problem))
    # A very warm T is flat because its prior has yet to bite: its valley is still further up.
    unshrunk = np.any(spent[:, -1] > np.maximum(_UNSHRUNK * spent.max(axis=1), 0.1))
    ratios = (lams[1] / lams[0]) ** np.arange(1, _EXTENSION + 1)
    below = lams[0] / ratios[::-1] if _falls_to_start(risks) else []
    above = lams[-1] * ratios if unshrunk or _falls_to_start(risks[:, ::-1]) else []
    return np.concatenate([below, above])
