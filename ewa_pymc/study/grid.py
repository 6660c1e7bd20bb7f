"""The λ and T that a path visits."""

from typing import Any

import numpy as np

from ewa_pymc.approximation.lasso import largest_useful_lam
from ewa_pymc.inputs import checks
from ewa_pymc.problem.standardized import Problem
from ewa_pymc.runtime.jit import Array

_LAMS = 25
_WARM_TEMPERATURES = 4
_EXTENSION = 3  # more λ at a time
_MOST_LAMS = 85
_FLAT = 1e-3  # a relative fall in risk, over one extension, that is not worth following


def given_values(name: str, values: Any, *, or_zero: bool = False) -> Array:
    """The user's values, checked, sorted and without repeats."""
    array = np.atleast_1d(checks.finite_array(name, values))
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be a flat list of numbers, but has shape {array.shape}.")
    checks.positive(name, array.min(), or_zero=or_zero)
    return np.unique(array) + 0.0  # no negative zero


def default_temperatures(problem: Problem) -> Array:
    """The Lasso, then even ratios from the theory's 1/p (at most 1/8) to the Bayesian Lasso."""
    coldest = min(1 / len(problem.columns), 1 / 8)
    return np.append(0.0, np.geomspace(coldest, 1, _WARM_TEMPERATURES))


def default_lams(problem: Problem) -> Array:
    """Even ratios up to the λ at which the Lasso is empty."""
    top = largest_useful_lam(problem)
    if top == 0:
        raise ValueError("lams cannot be chosen: no penalised column explains any of y. Pass lams.")
    return top * np.geomspace(1e-2 if len(problem.columns) >= problem.n else 1e-3, 1, _LAMS)


def further_lams(lams: Array, risks: Array) -> Array:
    """More λ beyond each end at which some row of `risks`, by T, is least and still falling."""
    further: list[float] = []
    risks = np.nan_to_num(risks, nan=np.inf)
    for inward in (slice(None), slice(None, None, -1)) if len(lams) < _MOST_LAMS else ():
        (end, neighbour), curves = lams[inward][:2], risks[:, inward]
        least = curves[:, 0] == curves.min(axis=1)
        if (least & (curves[:, 0] < (1 - _FLAT) * curves[:, _EXTENSION])).any():
            further.extend(end * (end / neighbour) ** np.arange(1, _EXTENSION + 1))
    return np.sort(further)
