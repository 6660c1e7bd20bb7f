"""The penalised least-squares problem that a loss hands to EP and the transport."""

from typing import NamedTuple

from ewa_pymc.runtime.types import Array


class LeastSquares(NamedTuple):
    """The density ∝ exp(−‖y − columnsᵀθ‖²/2 − Σ b_j|θ_j|).

    θ is scaled so that σ and T do not appear. There are never more rows than columns.
    """

    columns: Array  # (coordinates, rows): one column of the design in each row, contiguous
    y: Array
    b: Array
    norms: Array  # each column's squared length, which is positive
