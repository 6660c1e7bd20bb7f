"""`average`: one predictor from the whole λ × T grid."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ewa_pymc.data import checks
from ewa_pymc.data.dataset import Schema, read_data
from ewa_pymc.inference.diagnostics.verdict import Diagnostics, warn_unless_ok
from ewa_pymc.problem.standardized import standardized
from ewa_pymc.results.predictor import Predictor
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.blend import BACKGROUND, NEIGHBOURS, Blend, blend

if TYPE_CHECKING:
    import pandas as pd

_MOST_BACKGROUND = 0.9
_MOST_NEIGHBOURS = 100
_NEGLIGIBLE = 0.01  # of the weight


@dataclass(frozen=True, eq=False, repr=False)
class Average(Predictor):
    """A weighted average of aggregates. It is the mean of no one posterior, so it has no spread.

    Attributes
    ----------
    coef : ndarray
        In the user's units and column order.
    intercept : float
    sigma : float
        The σ of every member.
    members : pandas.DataFrame
        Each member's ``temperature``, ``lam``, whether it is ``relaxed``, its ``df``, whether its
        columns are ``pooled``, and its ``weight``, heaviest first.
    diagnostics : Diagnostics
        The verdict; see ``diagnostics.ok``.
    """

    coef: Array
    intercept: float
    sigma: float
    members: "pd.DataFrame"
    diagnostics: Diagnostics
    schema: Schema

    def __repr__(self) -> str:
        forms = ["pooled", "relaxed"]
        weights = self.members.pivot_table("weight", "temperature", forms, "sum", fill_value=0)
        table = weights.rename(index="{:.3g}".format).to_string(float_format="{:.2f}".format)
        heading = f"An average of {len(self.members)} fits, with these weights:"
        return "\n".join([heading, table, *self.diagnostics.reasons])


def judge_blend(mixture: Blend) -> Diagnostics:
    """It fails if members for which EP did not converge have weight."""
    if (share := mixture.unconverged) < _NEGLIGIBLE:
        return Diagnostics()
    return Diagnostics(
        (f"Expectation propagation did not converge for {share:.0%} of the weight.",)
    )


@serial_blas()
def average(
    X: Any,
    y: Any,
    *,
    sigma: float | None = None,
    background: float = BACKGROUND,
    neighbours: int = NEIGHBOURS,
    standardize: bool = True,
    fit_intercept: bool = True,
    penalty_factor: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
) -> Average:
    """Average the aggregate over λ and T, with exponential weights on the estimated risks.

    Use it when prediction is the aim. Each cell of the grid enters as it is and *relaxed*, with
    its shrinkage undone, which pays when a few large signals stand out. The cells come from
    expectation propagation, so nothing is random.

    Parameters
    ----------
    X, y
        As in `fit`.
    sigma : float, optional
        One σ serves every cell, so that T means the same throughout. By default, that of `fit`.
    background : float, default 0.2
        Every cell gets a ridge fit beside its Laplace coefficients, for the directions that many
        columns share. This is the share of the degrees of freedom that the ridge alone would
        spend, from 0 to 0.9.
    neighbours : int, default 4
        The grid enters a second time, with each column pooled with this many of those most
        correlated with it, up to 100. With no neighbours and no background, the cells are those of
        `path`.
    standardize, fit_intercept, penalty_factor, sample_weight, groups
        As in `fit`.

    Returns
    -------
    Average

    Warns
    -----
    ConvergenceWarning
        If ``diagnostics.ok`` is False.

    Examples
    --------
    >>> import ewa_pymc as ewa
    >>> X, y, _ = ewa.simulate(50, 80, 3, seed=0)
    >>> ewa.average(X, y).predict(X[:2]).shape
    (2,)
    """
    import pandas as pd

    sigma = None if sigma is None else checks.positive("sigma", sigma)
    if (background := checks.positive("background", background, or_zero=True)) > _MOST_BACKGROUND:
        raise ValueError(f"background must be at most {_MOST_BACKGROUND}, not {background}.")
    if (neighbours := checks.count("neighbours", neighbours, 0)) > _MOST_NEIGHBOURS:
        raise ValueError(f"neighbours must be at most {_MOST_NEIGHBOURS}, not {neighbours}.")
    data = read_data(X, y, sample_weight, penalty_factor, groups)
    problem = standardized(data, standardize=standardize, fit_intercept=fit_intercept)
    mixture = blend(problem, sigma, background, neighbours)
    coef, diagnostics = mixture.coef, judge_blend(mixture)
    members = pd.DataFrame(mixture.members)[["temperature", "lam", "relaxed", "df"]]
    members = members.assign(pooled=mixture.pooled, weight=mixture.weights)
    warn_unless_ok(diagnostics)
    return Average(
        coef=coef,
        intercept=problem.intercept(coef),
        sigma=mixture.sigma,
        members=members.sort_values("weight", ascending=False, ignore_index=True),
        diagnostics=diagnostics,
        schema=data.schema,
    )
