"""The penalised least-squares problem that a loss hands to EP and the transport.

A loss that is not quadratic is replaced by one Gaussian site a row, as in iteratively reweighted
least squares (McCullagh and Nelder 1989).
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.linalg import blas, lapack

from ewa_pymc.data.design import centre
from ewa_pymc.runtime.threads import blas_threads_for
from ewa_pymc.runtime.types import Array

LEAST_CURVATURE = 1e-6  # of a row's loss, so that its site has a centre
_WELL_CONDITIONED = 1e-3  # Q is then orthonormal to ten digits


class LeastSquares(NamedTuple):
    """The density ∝ exp(−‖y − columnsᵀθ‖²/2 − Σ b_j|θ_j|).

    θ is scaled so that σ and T do not appear. There are never more rows than columns.
    """

    columns: Array  # (coordinates, rows): one column of the design in each row, contiguous
    y: Array
    b: Array
    norms: Array  # each column's squared length, which is positive


class RowSites(NamedTuple):
    """The quadratic Σ precision·(centre − η)²/2 that stands in for a loss. η has no offset here."""

    precision: Array
    centre: Array

    @classmethod
    def through(cls, eta: Array, slope: Array, precision: Array, weights: Array) -> RowSites:
        """Those with this slope at η, and at least the least precision."""
        precision = np.maximum(precision, LEAST_CURVATURE * weights)
        return cls(precision, eta - slope / precision)

    def towards(self, new: RowSites, step: float) -> RowSites:
        """A damped update: the quadratic that is this share of the way to `new`."""
        precision = self.precision + step * (new.precision - self.precision)
        share = step * new.precision / precision
        return RowSites(precision, self.centre + share * (new.centre - self.centre))


class WorkingProblem(NamedTuple):
    """The sites as ‖response − columnsᵀβ‖²/2, whatever λ, T and σ are.

    Where the loss lets the intercept be integrated out, the columns are centred. Otherwise any
    intercept is one more column, the last. Rows that outnumber the columns are compressed by QR,
    so that nothing downstream costs more than min(n, p) a column.
    """

    sites: RowSites
    columns: Array
    response: Array
    norms: Array
    rotation: Array | None  # Q, where the rows were compressed

    def on_rows(self, values: Array) -> Array:
        """Values over the compressed rows, along the last axis, over the original ones."""
        return values if self.rotation is None else values @ self.rotation.T


def _qr(tall: Array) -> tuple[Array, Array]:
    """Overwrite `tall` with Q. Cholesky is several times faster, where its squaring is harmless."""
    triangle, failed = lapack.dpotrf(blas.dsyrk(1.0, tall, trans=True))
    conditioning = 0 if failed else lapack.dtrcon(triangle)[0]
    if conditioning < _WELL_CONDITIONED**2:
        return scipy.linalg.qr(tall, mode="economic", overwrite_a=True, check_finite=False)
    rotation = blas.dtrmm(1.0, lapack.dtrtri(triangle)[0], tall, side=1, overwrite_b=True)
    if conditioning >= _WELL_CONDITIONED:
        return rotation, triangle
    rotation, correction = _qr(rotation)  # which is now nearly orthonormal
    return rotation, blas.dtrmm(1.0, correction, triangle)


def working_problem(
    columns: Array, sites: RowSites, *, centred: bool, intercept: bool
) -> WorkingProblem:
    """Weight (columns, rows) by the sites, after centring them or adding an intercept's column."""
    roots, response = np.sqrt(sites.precision), sites.centre.copy()
    columns = np.vstack([columns, np.ones(len(roots))]) if intercept else columns.copy()
    if centred:
        for values in (columns, response):
            centre(values, sites.precision / sites.precision.sum())
    columns *= roots
    response *= roots
    norms, rotation = np.vecdot(columns, columns), None
    if len(roots) > len(columns):
        with blas_threads_for(columns.size * len(columns)):
            rotation, triangle = _qr(columns.T)
        columns, response = np.ascontiguousarray(triangle.T), response @ rotation
    return WorkingProblem(sites, columns, response, norms, rotation)
