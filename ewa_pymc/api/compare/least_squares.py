"""The rivals that exist for the Gaussian loss alone, each as a path over its own setting.

Each minimises ‖y − Xβ‖²/(2n) plus its penalty on a standardised problem, and returns one row of
coefficients for each setting. Settings run from the simplest model to the richest.
"""

import math
import warnings
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.optimize import minimize

from ewa_pymc.runtime.types import Array

MOST_ENUMERATED = 15
_SETTINGS = 30
_MOST_GREEDY = 100  # columns
_MOST_COMPONENTS = 20


class Problem(NamedTuple):
    """‖response − columnsᵀβ‖²/(2n), with any weights, offset and intercept worked in."""

    columns: Array
    response: Array
    n: int

    @property
    def entering_lam(self) -> float:
        """The λ below which the Lasso is not empty."""
        return float(abs(self.columns @ self.response).max() / self.n)


def least_squares(problem: Problem, settings: Array) -> Array:
    """OLS, which has nothing to set: the solution of least norm where there are many."""
    solution = scipy.linalg.lstsq(problem.columns.T, problem.response, cond=1e-10)[0]
    return np.tile(solution, (len(settings), 1))


def subset_sizes(problem: Problem) -> Array:
    """From the empty model to as many columns as the rows can determine."""
    return np.arange(min(*problem.columns.shape, max(problem.n - 2, 0), _MOST_GREEDY) + 1)


def best_subsets(problem: Problem, sizes: Array) -> Array:
    """ℓ0, exactly: the least squares fit of every subset of each size."""
    columns, p = problem.columns, len(problem.columns)
    # The slight ridge lets dependent subsets be solved; they never beat independent ones.
    gram, scores = columns @ columns.T + 1e-12 * problem.n * np.eye(p), columns @ problem.response
    coefs = np.zeros((len(sizes), p))
    for coef, size in zip(coefs, np.minimum(sizes, p), strict=True):
        subsets = np.array(list(combinations(range(p), size)), dtype=int)
        systems = gram[subsets[:, :, None], subsets[:, None, :]]
        fits = np.linalg.solve(systems, scores[subsets, None])[..., 0]
        best = np.argmax(np.einsum("ij,ij->i", fits, scores[subsets]))
        coef[subsets[best]] = fits[best]
    return coefs


def greedy_subsets(problem: Problem, sizes: Array) -> Array:
    """A heuristic for ℓ0: orthogonal matching pursuit."""
    from sklearn.linear_model import orthogonal_mp

    p, root, norm = len(problem.columns), math.sqrt(problem.n), np.linalg.norm(problem.response)
    steps, most = np.zeros((1, p)), min(int(sizes.max()), *problem.columns.shape)
    if most and norm:
        with warnings.catch_warnings():  # no column is left that helps, so the last step stands
            warnings.filterwarnings("ignore", "Orthogonal matching pursuit ended prematurely")
            found = orthogonal_mp(
                problem.columns.T / root,
                problem.response / norm,
                n_nonzero_coefs=most,
                return_path=True,
            )
        steps = np.vstack([steps, found.reshape(p, -1).T * (norm / root)])
    return steps[np.minimum(sizes, len(steps) - 1)]


def component_counts(problem: Problem) -> Array:
    """From the empty model to as many of PLS's components as the rows can determine."""
    return subset_sizes(problem)[: _MOST_COMPONENTS + 1]


def partial_least_squares(problem: Problem, counts: Array) -> Array:
    """PLS. Its components are nested, so one fit gives every count."""
    from sklearn.cross_decomposition import PLSRegression

    steps, norm = np.zeros((1, len(problem.columns))), np.linalg.norm(problem.response)
    if norm and (most := min(int(counts.max()), np.linalg.matrix_rank(problem.columns))):
        # scikit-learn always centres. Mirrored rows have mean zero and the same cross-products.
        X, y = (np.concatenate([a, -a]) for a in (problem.columns.T, problem.response / norm))
        with warnings.catch_warnings():  # y is fitted exactly, so the last step stands
            warnings.filterwarnings("ignore", "y residual is constant")
            pls = PLSRegression(most, scale=False).fit(X, y)
        steps = np.vstack([steps, np.cumsum(pls.x_rotations_ * pls.y_loadings_, axis=1).T * norm])
    return steps[np.minimum(counts, len(steps) - 1)]


def root_penalties(problem: Problem) -> Array:
    """Down from the α at which α Σ√|β| lets no single column in."""
    return (problem.entering_lam / 1.5) ** 1.5 * np.geomspace(1.01, 1e-4, _SETTINGS)


def root_path(problem: Problem, alphas: Array) -> Array:
    """ℓ½, with the penalty α Σ√|β|: the local minima that skglm's coordinate descent follows."""
    from skglm.datafits import Quadratic
    from skglm.penalties import L0_5
    from skglm.solvers import AndersonCD

    # skglm divides by the number of rows, and its tolerance is absolute.
    p, rows = problem.columns.shape
    unit = np.linalg.norm(problem.response) / math.sqrt(problem.n) or 1.0
    X = np.asfortranarray(problem.columns.T * math.sqrt(rows / problem.n))
    y = problem.response * (math.sqrt(rows / problem.n) / unit)
    # Its default strategy takes every zero for optimal, and so misses true signals.
    solver = AndersonCD(ws_strategy="fixpoint", fit_intercept=False, tol=1e-5, max_epochs=2000)
    coefs = [np.zeros(p)]
    for alpha in alphas:
        start, penalty = coefs[-1].copy(), L0_5(float(alpha / unit**1.5))
        coefs.append(solver.solve(X, y, Quadratic(), penalty, start, X @ start)[0])
    return np.array(coefs[1:]) * unit


def bridge_penalties(problem: Problem) -> Array:
    """The α of α Σ|β|^1.5. A lone column's coefficient is about (λ_max/α)² when α is large."""
    return math.sqrt(problem.entering_lam) * np.geomspace(1e2, 1e-4, _SETTINGS)


def bridge_path(problem: Problem, alphas: Array) -> Array:
    """ℓ1.5, through its dual: a smooth problem in the residual r, with β = ±(Xᵀr/(1.5nα))²."""
    unit = np.linalg.norm(problem.response) or 1.0
    columns, y = problem.columns, problem.response / unit

    def coef(r: Array, gain: float) -> Array:
        return gain * (columns @ r) * abs(columns @ r)

    def dual(r: Array, gain: float) -> tuple[float, Array]:
        fitted = coef(r, gain) @ columns
        return r @ (r / 2 - y + fitted / 3), r - y + fitted

    def curvature(r: Array, gain: float) -> Array:
        return np.eye(len(r)) + (columns.T * (2 * gain * abs(columns @ r))) @ columns

    r, coefs = y, []
    for gain in unit / (1.5 * problem.n * alphas) ** 2:
        r = minimize(dual, r, (gain,), "trust-exact", jac=True, hess=curvature, tol=1e-7).x
        coefs.append(coef(r, gain) * unit)
    return np.array(coefs)
