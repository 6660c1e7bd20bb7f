"""The exact Lasso: argmin ‖y − Xβ‖²/(2n) + λ Σ f_j|β_j|.

The Lasso's dual is a least-distance problem, which non-negative least squares solves in finitely
many steps (Lawson and Hanson). Coordinate descent stalls on spectra, and LARS fails on copies.
"""

import numpy as np
import scipy.linalg
from scipy.optimize import nnls

from ewa_pymc.problem.standardized import Problem
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.runtime.types import Array

_SLACK = 1e-10  # of the penalty: a smaller breach of the optimality conditions is rounding
_LEAST_GROWTH = 16


def _unpenalised_basis(problem: Problem) -> Array:
    free = problem.columns[problem.factors == 0].T
    return np.linalg.qr(free)[0] if free.size else free


def _project_out(basis: Array, rows: Array) -> Array:
    return rows - (rows @ basis) @ basis.T if basis.size else rows


def largest_useful_lam(problem: Problem) -> float:
    """The λ above which the Lasso sets every penalised coefficient to zero."""
    scores = problem.columns @ _project_out(_unpenalised_basis(problem), problem.response)
    penalised = problem.factors > 0
    return float(np.max(abs(scores[penalised]) / problem.factors[penalised], initial=0) / problem.n)


def _sizes_given_signs(signed: Array, y: Array, penalties: Array) -> Array:
    """argmin over β ≥ 0 of ‖y − signedᵀβ‖²/2 + penalties·β."""
    norm = np.linalg.norm(y)
    gains = (signed @ y - penalties) / norm
    system = np.vstack([-signed.T, gains])
    corner = np.zeros(len(system))
    corner[-1] = 1
    solution = nnls(system, corner, maxiter=30 * len(signed))[0]
    return solution * (norm / (1 - gains @ solution))


def _share_between_copies(problem: Problem, coef: Array, tied: Array) -> None:
    """Spread each coefficient evenly over its column's copies, as the limit T → 0 does."""
    idle = np.flatnonzero(tied & (coef == 0))
    if not idle.size:
        return
    for j in np.flatnonzero(tied & (coef != 0)):
        signs = np.sign(problem.columns[idle] @ problem.columns[j])
        gaps = abs(signs[:, None] * problem.columns[idle] - problem.columns[j]).max(axis=1)
        same = gaps < 1e-12 * np.sqrt(problem.n)
        coef[j] /= 1 + same.sum()
        coef[idle[same]] += signs[same] * coef[j]


def lasso(problem: Problem, lam: float, start: Array | None = None) -> Array:
    """The standardised Lasso coefficients. `start`, from a nearby λ, only saves time."""
    columns, penalties = problem.columns, problem.n * lam * problem.factors
    free = problem.factors == 0
    with serial_blas():
        basis = _unpenalised_basis(problem)
        y = _project_out(basis, problem.response)
        coef = np.zeros(len(columns)) if start is None else np.where(free, 0, start)
        signs, working, best = np.sign(coef), np.flatnonzero(coef), np.inf
        while True:
            signed = _project_out(basis, signs[working, None] * columns[working])
            sizes = np.zeros(working.size)
            if working.size and y.any():
                sizes = _sizes_given_signs(signed, y, penalties[working])
            coef[working] = signs[working] * sizes + 0.0  # no negative zeros
            residual = y - sizes @ signed
            scores = columns @ residual
            breach = np.where(free | (coef != 0), 0, abs(scores) - penalties * (1 + _SLACK))
            objective = float(residual @ residual / 2 + penalties[working] @ sizes)
            if breach.max() <= 0 or objective >= best:  # the second: only rounding is left
                break
            best, active = objective, np.flatnonzero(coef)
            entering = np.flatnonzero(breach > 0)
            entering = entering[np.argsort(-breach[entering])[: max(_LEAST_GROWTH, active.size)]]
            signs[entering] = np.sign(scores[entering])
            working = np.concatenate([active, entering])

        _share_between_copies(problem, coef, ~free & (abs(scores) > penalties * (1 - 1e-6)))
        if free.any():
            coef[free] = scipy.linalg.lstsq(columns[free].T, problem.response - coef @ columns)[0]
    return coef


def lasso_residual_maker(problem: Problem, coef: Array) -> Array:
    """I minus the projection on the active columns: the limit of EP's residual maker as T → 0."""
    basis = scipy.linalg.orth(problem.columns[(coef != 0) | (problem.factors == 0)].T, rcond=1e-10)
    return np.eye(len(basis)) - basis @ basis.T
