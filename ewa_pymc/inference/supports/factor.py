"""The Cholesky factor of a support, kept up to date as columns leave and enter.

In the notation of `model`, A = RᵀR and V = R⁻ᵀZ_SᵀW[Z, ỹ]. What S leaves unexplained is then

    a_j = z_jᵀWz_j − ‖V_j‖²      t_j = z_jᵀWỹ − V_jᵀV_y      Q = a_y

and a change of one column costs O(p·|S|) (Golub and Van Loan, Matrix Computations, section 6.5).
Reflections keep the error of a_j near ε·n, far under 1/g. That of an updated A⁻¹ would grow with
A's condition number, which reaches 10⁸ on spectra.
"""

import math

import numpy as np

from ewa_pymc.inference.vectors import add_multiple, set_multiple
from ewa_pymc.runtime.jit import kernel
from ewa_pymc.runtime.types import Array


@kernel
def gram_row(
    rotated: Array, weights: Array, column: int, rows: Array, places: Array, owners: Array, key: int
) -> Array:
    """z_columnᵀW[Z, ỹ], from a first-in first-out cache, since computing it costs O(mp).

    `places` gives a key's row of `rows`, and `owners` a row's key, then the next row to be reused.
    """
    if owners[places[key]] != key:
        place = owners[-1]
        places[key], owners[place], owners[-1] = place, key, (place + 1) % len(rows)
        weighted = np.empty(len(weights))
        for i in range(len(weights)):
            weighted[i] = weights[i] * rotated[column, i]
        np.dot(rotated, weighted, rows[place])
    return rows[places[key]]


@kernel
def _account(row: Array, sign: float, squares: Array, products: Array) -> None:
    response = sign * row[-1]
    for j in range(len(row)):
        squares[j] += sign * row[j] * row[j]
        products[j] += response * row[j]


@kernel
def _reflect(upper: Array, lower: Array, cos: float, sin: float) -> None:
    for j in range(len(upper)):
        upper[j], lower[j] = cos * upper[j] + sin * lower[j], sin * upper[j] - cos * lower[j]


@kernel
def drop_first(R: Array, V: Array, squares: Array, products: Array, support: Array, k: int) -> None:
    """Remove the first of k columns. V[k − 1] is left as the row that it would have if last."""
    for i in range(k - 1):
        support[i] = support[i + 1]
        for row in range(i + 2):
            R[row, i] = R[row, i + 1]
    for i in range(k - 1):
        length = math.sqrt(R[i, i] ** 2 + R[i + 1, i] ** 2)
        cos, sin = R[i, i] / length, R[i + 1, i] / length
        _reflect(R[i, i : k - 1], R[i + 1, i : k - 1], cos, sin)
        _reflect(V[i], V[i + 1], cos, sin)
    _account(V[k - 1], 1.0, squares, products)


@kernel
def solve_row(V: Array, gram: Array, squares: Array, column: int, k: int, ridge: float) -> None:
    """Write to V[k] the row of a column that is to follow k others."""
    scale = 1 / math.sqrt(max(squares[column], 0.0) + ridge)
    set_multiple(V[k], scale, gram)
    for i in range(k):
        add_multiple(V[k], -scale * V[i, column], V[i])


@kernel
def append(
    R: Array, V: Array, squares: Array, products: Array, column: int, k: int, ridge: float
) -> None:
    """Add a column after k others, given its row in V[k]."""
    for i in range(k):
        R[i, k] = V[i, column]
    R[k, k] = math.sqrt(max(squares[column], 0.0) + ridge)
    _account(V[k], -1.0, squares, products)
