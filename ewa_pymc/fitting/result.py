"""The result of a fit: plain arrays in the user's units, with no reference to the data."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ewa_pymc.diagnostics.verdict import Diagnostics
from ewa_pymc.inputs import checks
from ewa_pymc.inputs.data import Schema
from ewa_pymc.law.quantile import quantile
from ewa_pymc.runtime.jit import Array

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The exponentially weighted aggregate, its spread, and the Lasso beside it.

    Arrays have one entry for each feature, in the user's units and column order.

    Attributes
    ----------
    coef, sd : ndarray
        The mean and standard deviation of π_T.
    mcse : ndarray
        The Monte Carlo standard error of `coef`; zero where nothing was sampled.
    prob_positive : ndarray
        P(β_j > 0) under π_T.
    lasso : ndarray
        The exact Lasso at the same λ: the mode of π_T.
    intercept, lasso_intercept : float
    lam, temperature, sigma : float
        The settings, as given or as chosen.
    method : str
        What produced `coef`: "nuts", "importance", "ep", or "lasso" at T = 0.
    df : float
        Degrees of freedom, the intercept included.
    loo_mse : float
        The approximate leave-one-out mean squared error.
    diagnostics : Diagnostics
        The verdict; see ``diagnostics.ok``.
    idata : xarray.DataTree or None
        The draws, with ``posterior["beta"]`` by chain, draw and feature; None if none were made.
    """

    coef: Array
    sd: Array
    mcse: Array
    prob_positive: Array
    lasso: Array
    intercept: float
    lasso_intercept: float
    lam: float
    temperature: float
    sigma: float
    method: str
    df: float
    loo_mse: float
    diagnostics: Diagnostics
    idata: "xr.DataTree | None"
    schema: Schema
    scales: Array  # each column's root mean square after centring; 0 if constant
    marginals: Array  # EP's law (a, m, b) of each coefficient; zeros at T = 0

    @property
    def features(self) -> tuple[str, ...]:
        """The columns' names."""
        return self.schema.features

    def credible_interval(self, prob: float = 0.9) -> Array:
        """Equal-tailed quantiles of π_T: how firmly the criterion pins each coefficient.

        Their width goes as √T, so they are not confidence intervals.

        Parameters
        ----------
        prob : float
            The probability inside each interval.

        Returns
        -------
        ndarray of shape (p, 2)
        """
        return self._credible_interval(prob, np.arange(len(self.coef)))

    def _credible_interval(self, prob: float, columns: Array) -> Array:
        tail = (1 - checks.probability("prob", prob)) / 2
        if self.temperature == 0:
            return np.column_stack([self.coef[columns]] * 2)
        if self.idata is None:
            law = np.ascontiguousarray(self.marginals[:, columns])
            return np.column_stack([quantile(*law, -tail), quantile(*law, tail)])
        draws = self.idata["posterior"]["beta"].to_numpy().reshape(-1, len(self.coef))
        chunks = np.array_split(columns, len(columns) // 64 + 1)  # each sorts within the cache
        return np.vstack(
            [np.quantile(np.sort(draws.T[chunk]), [tail, 1 - tail], axis=1).T for chunk in chunks]
        )

    def predict(self, X: Any) -> Array:
        """Predict the response for new rows.

        Parameters
        ----------
        X : array-like of shape (rows, p)

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self.schema.encode(X) @ self.coef + self.intercept

    def summary(self, top: int | None = 20, prob: float = 0.9) -> "pd.DataFrame":
        """Tabulate the largest coefficients, measured per standard deviation of their column.

        Parameters
        ----------
        top : int or None
            How many rows; None for all.
        prob : float
            The probability inside the credible spread, from ``lower`` to ``upper``.

        Returns
        -------
        pandas.DataFrame
        """
        import pandas as pd

        rows = np.argsort(-abs(self.coef) * self.scales, kind="stable")
        rows = rows if top is None else rows[: checks.count("top", top, 1)]
        lower, upper = self._credible_interval(prob, rows).T
        return pd.DataFrame(
            {
                "coef": self.coef[rows],
                "sd": self.sd[rows],
                "lower": lower,
                "upper": upper,
                "prob_positive": self.prob_positive[rows],
                "mcse": self.mcse[rows],
                "lasso": self.lasso[rows],
            },
            index=pd.Index([self.features[j] for j in rows], name="feature"),
        )

    def __repr__(self) -> str:
        table = self.summary(10)
        return (
            f"EWA fit by {self.method}: λ = {self.lam:.4g}, T = {self.temperature:.4g}, "
            f"σ = {self.sigma:.4g}, df = {self.df:.1f}, intercept = {self.intercept:.6g}\n"
            f"{self.diagnostics!r}\n"
            f"The {len(table)} largest of {len(self.coef)} coefficients, "
            f"with 90% credible spreads:\n{table.to_string(float_format='{:.4g}'.format)}"
        )
