"""Centre, scale and, when n > p, compress the data; and carry results back to the user's units."""

from dataclasses import dataclass, fields
from itertools import compress
from typing import Any

import numpy as np
import scipy.linalg
from scipy.linalg import blas, lapack

from ewa_pymc.data.dataset import Data
from ewa_pymc.runtime.threads import blas_threads_for
from ewa_pymc.runtime.types import Array

# A column whose spread is below this share of its size varies by rounding alone.
_ROUNDING = 4 * np.finfo(float).eps
_WELL_CONDITIONED = 1e-3  # Q is then orthonormal to ten digits


@dataclass(frozen=True)
class Problem:
    """Minimise ‖response − columnsᵀβ‖²/(2n) + λ Σ factors·|β|.

    The informative columns are always scaled to mean square 1; `standardize=False` moves their
    scales into `factors`. When n > p, `columns` and `response` come from a QR factorisation and
    have length p, so nothing downstream costs more than min(n, p) a column.
    """

    data: Data
    columns: Array  # (informative columns, min(rows, p)), one column a row
    response: Array
    factors: Array
    n: float  # the sum of the row weights
    informative: Array  # a mask over the user's columns
    scales: Array  # of the informative columns
    x_mean: Array
    y_mean: float
    fit_intercept: bool
    standardize: bool
    rotation: Array | None  # Q, where the rows were compressed
    outside_rss: float  # the part of ‖y‖² that Q does not span

    @property
    def informative_features(self) -> list[str]:
        return list(compress(self.data.schema.features, self.informative))

    def to_user(self, values: Array, elsewhere: Array | float = 0.0) -> Array:
        """Coefficient-like `values` in the user's units, with `elsewhere` for constant columns."""
        return self.expand(values / self.scales, elsewhere)

    def intercept(self, coef: Array) -> float:
        """The intercept that goes with coefficients in the user's units."""
        return float(self.y_mean - self.x_mean @ coef)

    def expand(self, values: Array, elsewhere: Array | float = 0.0) -> Array:
        """`values` over all the user's columns, along the last axis."""
        if self.informative.all():
            return values
        expanded = np.empty((*values.shape[:-1], self.informative.size))
        expanded[..., self.informative] = values
        expanded[..., ~self.informative] = elsewhere
        return expanded

    @property
    def total_ss(self) -> float:
        """`rss` with every coefficient at zero."""
        return float(self.response @ self.response) + self.outside_rss

    def rss(self, coef: Array) -> float:
        """The weighted residual sum of squares of standardised coefficients."""
        residual = self.response - coef @ self.columns
        return float(residual @ residual) + self.outside_rss

    def parts(self, **changes: Any) -> dict[str, Any]:
        """The fields with which to pose a variant."""
        return {field.name: getattr(self, field.name) for field in fields(Problem)} | changes

    # The variants that an average uses override the rest.

    @property
    def background_df(self) -> float:
        return 0.0

    def on_plain_rows(self, residual_maker: Array) -> Array:
        """The whole fit's residual maker, from that of the fit to `columns`."""
        return residual_maker

    def posed_alike(self, other: "Problem") -> "Problem":
        """`other`, a problem on some of the rows, as the same variant as this one."""
        return other


def _centre(values: Array, shares: Array) -> Array:
    """Centre the last axis in place, twice, since a large offset leaves a rounding error."""
    total = np.zeros(values.shape[:-1])
    for _ in range(2):
        mean = values @ shares
        values -= mean[..., None]
        total += mean
    return total


def _root_mean_square(values: Array, shares: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i,i->...", values, values, shares))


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


def _require_identified(problem: Problem) -> None:
    data = problem.data
    undetermined = np.flatnonzero(~problem.informative & (data.penalty_factors == 0))
    if blank := [data.schema.features[j] for j in undetermined]:
        raise ValueError(
            f"penalty_factor is 0 for the constant column {', '.join(blank[:5])}, so nothing "
            "determines its coefficient. Drop the column or penalise it."
        )
    free = problem.columns[problem.factors == 0]
    if len(free) and (rank := np.linalg.matrix_rank(free)) < len(free):
        raise ValueError(
            f"penalty_factor is 0 for {len(free)} columns of rank {rank}, so the posterior does "
            "not exist. Unpenalised columns must be linearly independent."
        )


def standardized(data: Data, *, standardize: bool = True, fit_intercept: bool = True) -> Problem:
    """The `Problem` that this data poses."""
    n = float(data.row_weights.sum())
    shares = data.row_weights / n
    columns, response = np.array(data.X.T, order="C"), data.y.copy()
    x_mean, y_mean = np.zeros(len(columns)), 0.0
    if fit_intercept:
        x_mean, y_mean = _centre(columns, shares), float(_centre(response, shares))
    if _root_mean_square(response, shares) <= _ROUNDING * abs(y_mean):
        response[:] = 0

    scales = _root_mean_square(columns, shares)
    if not (np.isfinite(scales).all() and np.isfinite(_root_mean_square(response, shares))):
        raise ValueError("X or y holds values whose squares overflow. Rescale them.")
    informative = scales > _ROUNDING * abs(x_mean)
    if not informative.any():
        raise ValueError(
            "X has no column that varies"
            + (": it has only one sample." if np.count_nonzero(shares) == 1 else ".")
        )
    if not informative.all():
        columns, scales = columns[informative], scales[informative]
    columns /= scales[:, None]
    if (data.row_weights != 1).any():
        columns *= np.sqrt(data.row_weights)
        response *= np.sqrt(data.row_weights)

    rotation, outside_rss = None, 0.0
    if columns.shape[1] > len(columns):
        with blas_threads_for(columns.size * len(columns)):
            rotation, triangle = _qr(columns.T)
        rotated = response @ rotation
        outside_rss = float(np.sum((response - rotation @ rotated) ** 2))
        columns, response = np.ascontiguousarray(triangle.T), rotated

    problem = Problem(
        data=data,
        columns=columns,
        response=response,
        factors=data.penalty_factors[informative] / (1 if standardize else scales),
        n=n,
        informative=informative,
        scales=scales,
        x_mean=x_mean,
        y_mean=y_mean,
        fit_intercept=fit_intercept,
        standardize=standardize,
        rotation=rotation,
        outside_rss=outside_rss,
    )
    _require_identified(problem)
    return problem
