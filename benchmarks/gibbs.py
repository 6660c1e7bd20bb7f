"""The two Gibbs samplers for exp(−‖y − Xθ‖²/2 − Σ b|θ|), written to be as fast as we can make them.

Each takes X with a column in each row, already compressed by QR when n > p, and continues the
chain in `theta`, writing every `thin`-th state to a row of `out`.
"""

import math

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from ewa_pymc.inference.distribution.quantile import exact_draw
from ewa_pymc.runtime.jit import Array, inlined, kernel, summing_kernel


def _fortran(library: str, name: str, arguments: int) -> types.ExternalFunction:
    """A BLAS or LAPACK routine that numba can call from cached code."""
    add_symbol(f"peer_{name}", get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(f"peer_{name}", types.void(*[types.voidptr] * arguments))


_syrk = _fortran("blas", "dsyrk", 10)
_trsv = _fortran("blas", "dtrsv", 8)
_potrf = _fortran("lapack", "dpotrf", 5)


@inlined
def _conditional(t_plus: float, t_minus: float, rng: np.random.Generator) -> float:
    if min(t_plus, t_minus) < 0.5:
        return exact_draw(t_plus, t_minus, rng.random() - 0.5)[0]
    while True:  # nearly a Laplace law, so rejection from one is exact and far cheaper
        size = rng.standard_exponential()
        u = size / t_plus if rng.random() * (t_plus + t_minus) < t_minus else -size / t_minus
        if rng.standard_exponential() > 0.5 * u * u:
            return u


@summing_kernel
def single_site(
    columns: Array,
    y: Array,
    b: Array,
    theta: Array,
    out: Array,
    thin: int,
    rng: np.random.Generator,
) -> None:
    """Hans (2009): each coefficient in turn, from its exact conditional."""
    residual, norms = y - theta @ columns, (columns * columns).sum(axis=1)
    scales = 1 / np.sqrt(norms)
    for row in range(len(out)):
        for _ in range(thin):
            for j in range(theta.size):
                column, m = columns[j], norms[j] * theta[j]
                for i in range(y.size):
                    m += column[i] * residual[i]
                new = scales[j] * _conditional((b[j] - m) * scales[j], (b[j] + m) * scales[j], rng)
                change, theta[j] = new - theta[j], new
                for i in range(y.size):
                    residual[i] -= change * column[i]
        out[row] = theta


@inlined
def _prior_variance(size: float, b: float, rng: np.random.Generator) -> float:
    """The reciprocal of an inverse Gaussian of mean b/size and shape b², without cancellation."""
    half, centre = 0.5 * (rng.standard_normal() / b) ** 2, size / b
    larger = centre + half + math.sqrt(half * (half + 2 * centre))
    return larger if rng.random() * (larger + centre) < larger else centre * centre / larger


@kernel
def block(
    columns: Array,
    y: Array,
    b: Array,
    theta: Array,
    out: Array,
    thin: int,
    rng: np.random.Generator,
) -> None:
    """Park and Casella (2008), with the O(n²p) draw of Bhattacharya et al. (2016) when p > n."""
    p, n = columns.shape
    letters = np.array([ord("L"), ord("N"), ord("T")], np.uint8)
    lower, plain, transposed = letters.ctypes, letters[1:].ctypes, letters[2:].ctypes
    sizes, scalars = np.array([n, p, 1, 0], np.int32), np.array([1.0, 0.0])
    rows, count, stride, info = sizes.ctypes, sizes[1:].ctypes, sizes[2:].ctypes, sizes[3:].ctypes
    one, zero = scalars.ctypes, scalars[1:].ctypes
    gram, scores = columns[:n] @ columns[:n].T, columns @ y
    matrix, scaled, variances = np.empty((n, n)), np.empty_like(columns), np.empty(p)
    for row in range(len(out)):
        for _ in range(thin):
            for j in range(p):
                variances[j] = _prior_variance(abs(theta[j]), b[j], rng)
            if p > n:
                for j in range(p):
                    sd = math.sqrt(variances[j])
                    theta[j] = sd * rng.standard_normal()
                    for i in range(n):
                        scaled[j, i] = sd * columns[j, i]
                _syrk(
                    lower, plain, rows, count, one, scaled.ctypes, rows, zero, matrix.ctypes, rows
                )
                solved = y - theta @ columns - rng.standard_normal(n)
            else:
                matrix.reshape(-1)[:] = gram.reshape(-1)
                solved = scores.copy()
            for i in range(n):
                matrix[i, i] += 1 if p > n else 1 / variances[i]
            _potrf(lower, rows, matrix.ctypes, rows, info)
            _trsv(lower, plain, plain, rows, matrix.ctypes, rows, solved.ctypes, stride)
            if p <= n:
                solved += rng.standard_normal(n)
            _trsv(lower, transposed, plain, rows, matrix.ctypes, rows, solved.ctypes, stride)
            theta[:] = theta + variances * (columns @ solved) if p > n else solved
        out[row] = theta
