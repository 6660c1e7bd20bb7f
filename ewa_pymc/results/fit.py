"""The result of a fit: plain arrays in the user's units, with no reference to the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.data.dataset import Schema
from ewa_pymc.inference.diagnostics.verdict import Diagnostics
from ewa_pymc.inference.distribution.quantile import quantile
from ewa_pymc.results.predictor import Predictor
from ewa_pymc.runtime.types import Array

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Predictor):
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
    sensitivity : ndarray
        d coef/d log λ, at this T and σ.
    lasso : ndarray
        The exact Lasso at the same λ: the mode of π_T.
    intercept, lasso_intercept : float
    lam, temperature, sigma : float
        The settings, as given or as chosen.
    chosen : mapping of str to str
        How each of "lam", "temperature" and "sigma" was set, in a sentence.
    risk_curve : ndarray of shape (k, 3)
        Each λ that was tried, in decreasing order, with its leave-one-out error and that error's
        standard error. Empty if λ was not searched for.
    method : str
        What produced `coef`: "nuts", "importance", "ep", or "lasso" at T = 0.
    df : float
        Degrees of freedom, the intercept included.
    loo_mse, loo_se : float
        The approximate leave-one-out mean squared error, and its standard error. Given `groups`,
        whole groups are left out.
    sure : float
        Stein's unbiased estimate of ‖X(β* − coef)‖²/n. Add σ² to compare it with `loo_mse`.
    H : float
        Half of what the aggregate's oracle bound adds to the Lasso's; between 0 and pσ²T/n.
    diagnostics : Diagnostics
        The verdict; see ``diagnostics.ok``.
    idata : xarray.DataTree or None
        The draws, with ``posterior["beta"]`` by chain, draw and feature; None if none were made.
    """

    coef: Array
    sd: Array
    mcse: Array
    prob_positive: Array
    sensitivity: Array
    lasso: Array
    intercept: float
    lasso_intercept: float
    lam: float
    temperature: float
    sigma: float
    chosen: Mapping[str, str]
    risk_curve: Array
    method: str
    df: float
    loo_mse: float
    loo_se: float
    sure: float
    H: float
    diagnostics: Diagnostics
    idata: "xr.DataTree | None"
    schema: Schema
    scales: Array  # each column's root mean square after centring; 0 if constant
    marginals: Array  # EP's law (a, m, b) of each coefficient; zeros at T = 0
    debiased: Array  # each confidence interval's centre, and its root mean square error
    misses: Array  # the absolute leave-one-out residuals, rising, and the coverage of each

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
        chunks = np.array_split(columns, len(columns) // 64 + 1)  # each is copied within the cache
        return np.hstack([np.quantile(draws.T[c], [tail, 1 - tail], axis=1) for c in chunks]).T

    def conf_int(self, prob: float = 0.95) -> Array:
        """Confidence intervals for the true coefficients, one at a time.

        They are centred on a debiased estimate, so they need not contain `coef`. With more columns
        than rows they assume that few coefficients are large. A constant column's is infinite.

        Parameters
        ----------
        prob : float
            The share of repeated experiments in which an interval should cover.

        Returns
        -------
        ndarray of shape (p, 2)
        """
        z = -NormalDist().inv_cdf((1 - checks.probability("prob", prob)) / 2)
        centre, error = self.debiased
        return np.column_stack([centre - z * error, centre + z * error])

    def predict_interval(self, X: Any, prob: float = 0.9) -> Array:
        """Intervals for the responses of new rows.

        Each is the prediction ± the ⌈prob·(n + 1)⌉-th smallest absolute leave-one-out residual.
        It is infinite if there are fewer than prob/(1 − prob) rows, as no such residual exists.

        Parameters
        ----------
        X : array-like of shape (rows, p)
        prob : float
            The share of new responses that should fall inside.

        Returns
        -------
        ndarray of shape (rows, 2)
        """
        sizes, coverage = self.misses
        rank = np.searchsorted(coverage, checks.probability("prob", prob) - 1e-12)
        return self.predict(X)[:, None] + np.array([-1, 1]) * np.append(sizes, np.inf)[rank]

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

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit to one netCDF file, which `ewa_pymc.load` and ArviZ read.

        Parameters
        ----------
        path : str or path-like
        """
        from ewa_pymc.results.storage import save_fit

        save_fit(self, path)

    def report(self, path: str | PathLike[str]) -> None:
        """Write a self-contained HTML page on the fit.

        Parameters
        ----------
        path : str or path-like
        """
        from ewa_pymc.report.page import write_report

        write_report(self, path)

    def _repr_html_(self) -> str:
        from ewa_pymc.report.page import fit_html

        return fit_html(self)

    def __repr__(self) -> str:
        table = self.summary(10)
        notes = "".join(f"{note}\n" for note in self.schema.notes)
        return (
            f"EWA fit by {self.method}: λ = {self.lam:.4g}, T = {self.temperature:.4g}, "
            f"σ = {self.sigma:.4g}, df = {self.df:.1f}, intercept = {self.intercept:.6g}\n"
            f"{self.diagnostics!r}\n{notes}"
            f"The {len(table)} largest of {len(self.coef)} coefficients, "
            f"with 90% credible spreads:\n{table.to_string(float_format='{:.4g}'.format)}"
        )
