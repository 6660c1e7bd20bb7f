"""The numbers of a fit, in the user's units, and its table of coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.inference.diagnostics.verdict import Diagnostics
from ewa_pymc.intervals import credible
from ewa_pymc.intervals.confidence import Confidence
from ewa_pymc.results.deferred import Deferred
from ewa_pymc.results.discoveries import ratio_columns
from ewa_pymc.results.predictor import Predictor
from ewa_pymc.runtime.types import Array

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

EVIDENCE = (
    "Only the confidence interval is evidence about the true coefficient. The credible spread says "
    "how firmly the criterion pins it, and shrinks with T."
)
_GAUSSIAN_ONLY = "it belongs to the theory of the Gaussian loss. Use loo_loss"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FitResult(Predictor):
    """All that `ewa_pymc.Fit` holds, which documents it."""

    sd: Array
    mcse: Array
    prob_positive: Array
    lasso: Array
    lasso_intercept: float
    lam: float
    temperature: float
    sigma: float
    chosen: Mapping[str, str]
    risk_curve: Array
    method: str
    df: float
    theory: Mapping[str, float]  # `sure` and `H`, for the Gaussian loss
    diagnostics: Diagnostics
    idata: "xr.DataTree | None"
    marginals: Array  # EP's distribution (a, m, b) of each coefficient; zeros at T = 0
    confidence: Deferred[Confidence]
    slope: Deferred[Array]
    doubled: Deferred[Array]  # `coef` of a refit at twice λ, less that at λ; NaN if unknown

    @property
    def sensitivity(self) -> Array:
        """d coef/d log λ, at this T and σ."""
        return self.slope.value

    @property
    def sure(self) -> float:
        """Stein's unbiased estimate of ‖X(β* − coef)‖²/n."""
        self._require("sure" in self.theory, "sure", _GAUSSIAN_ONLY)
        return self.theory["sure"]

    @property
    def H(self) -> float:
        """Half of what the aggregate's oracle bound adds to the Lasso's."""
        self._require("H" in self.theory, "H", _GAUSSIAN_ONLY)
        return self.theory["H"]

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
        prob = checks.probability("prob", prob)
        if self.temperature == 0:
            return np.column_stack([self.coef[columns]] * 2)
        if self.idata is None:
            return credible.from_marginals(self.marginals[:, columns], prob)
        draws = self.idata["posterior"]["beta"].to_numpy().reshape(-1, len(self.coef))
        return credible.from_draws(draws, prob, columns)

    def conf_int(self, prob: float = 0.95) -> Array:
        """Confidence intervals for the true coefficients, one at a time.

        They allow for unequal noise, and do not depend on the fit's λ or T, so they need not
        contain `coef`. With more columns than rows they assume that few coefficients are large.
        One that the data cannot determine, as of a constant column, is infinite.

        Parameters
        ----------
        prob : float
            The share of repeated experiments in which an interval should cover.

        Returns
        -------
        ndarray of shape (p, 2)
        """
        prob = checks.probability("prob", prob)
        return self.confidence.value.interval(prob)

    def summary(self, top: int | None = 20, prob: float = 0.9) -> "pd.DataFrame":
        """Tabulate the largest coefficients, measured per standard deviation of their column.

        Parameters
        ----------
        top : int or None
            How many rows; None for all.
        prob : float
            The probability inside the credible spread.

        Returns
        -------
        pandas.DataFrame
            ``coef`` with its ``sd`` and credible spread, from ``lower`` to ``upper``; the 95%
            confidence interval, from ``conf_lower`` to ``conf_upper``, which alone is evidence
            about the true coefficient; ``mcse`` and ``lasso``. Where the family has one, also the
            ``odds_ratio``, ``rate_ratio`` or ``hazard_ratio``, with the confidence interval from
            ``ratio_lower`` to ``ratio_upper``.
        """
        import pandas as pd

        rows = self.largest(top)
        spread, confidence = self._credible_interval(prob, rows), self.conf_int()[rows]
        columns = {
            "coef": self.coef[rows],
            "sd": self.sd[rows],
            "lower": spread[:, 0],
            "upper": spread[:, 1],
            "conf_lower": confidence[:, 0],
            "conf_upper": confidence[:, 1],
            "mcse": self.mcse[rows],
            "lasso": self.lasso[rows],
        }
        columns |= ratio_columns(self.family, self.coef[rows], confidence)
        table = pd.DataFrame(columns, pd.Index([self.features[j] for j in rows], name="feature"))
        table.columns.name, table.attrs["note"] = "evidence: conf_* only", EVIDENCE
        return table

    def __repr__(self) -> str:
        table = self.summary(10).drop(columns=["sd", "mcse"]).rename_axis(columns=None)
        noise = f"σ = {self.sigma:.4g}, " * self.loss_type.has_sigma
        intercept = f", intercept = {self.intercept:.6g}" * (self.baseline is None)
        return "\n".join(
            [
                f"EWA {self.family} fit by {self.method}: λ = {self.lam:.4g}, "
                f"T = {self.temperature:.4g}, {noise}df = {self.df:.1f}{intercept}",
                repr(self.diagnostics),
                *self.schema.notes,
                self._performance_line(),
                f"The {len(table)} largest of {len(self.coef)} coefficients, with 90% credible "
                "spreads (lower, upper) and 95% confidence intervals (conf_lower, conf_upper):",
                table.to_string(float_format="{:.4g}".format),
                EVIDENCE,
            ]
        )
