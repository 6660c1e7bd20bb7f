"""What every result with one set of coefficients can do: predict, and say how well."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.data.schema import Schema
from ewa_pymc.intervals.extent import Extent, widening
from ewa_pymc.intervals.rows import OUTLYING, Rows, leverage_limit
from ewa_pymc.intervals.validation import Validation
from ewa_pymc.losses.families import FAMILIES, FamilyError
from ewa_pymc.losses.loss import Loss, RowLoss
from ewa_pymc.results.deferred import Deferred
from ewa_pymc.runtime.types import Array
from ewa_pymc.runtime.warning import warn

if TYPE_CHECKING:
    import pandas as pd


class ExtrapolationWarning(UserWarning):
    """Some rows to predict lie far outside the training data."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Predictor:
    """A linear rule in the user's units, with what its held-out predictions showed."""

    coef: Array
    intercept: float
    schema: Schema
    scales: Array  # each column's root mean square after centring; 0 if it is not used
    validation: Deferred[Validation]
    family: str = "gaussian"
    classes: tuple[Any, ...] = ()
    needs_offset: bool = False
    extent: Extent | None = None
    baseline: Array | None = None  # Cox's event times, and the log cumulative hazard at each
    rows: Deferred[Rows | None] = field(default_factory=lambda: Deferred(None))  # if they were kept

    @property
    def features(self) -> tuple[str, ...]:
        """The columns' names."""
        return self.schema.features

    @property
    def loss_type(self) -> type[Loss]:
        return FAMILIES[self.family]

    def _require(self, holds: bool, what: str, reason: str) -> None:
        if not holds:
            raise FamilyError(f"{what} has no meaning for family={self.family!r}: {reason}.")

    @property
    def loo_loss(self) -> float:
        """The mean loss of held-out rows."""
        return self.validation.value.loss

    @property
    def loo_se(self) -> float:
        """The standard error of `loo_loss`."""
        return self.validation.value.error

    @property
    def loo_mse(self) -> float:
        """The mean squared error of held-out predictions."""
        self._require(self.baseline is None, "loo_mse", "a relative risk is no time. Use loo_loss")
        return self.validation.value.mse

    def performance(self) -> "pd.DataFrame":
        """Tabulate how well held-out rows were predicted, beside a model with no column.

        Returns
        -------
        pandas.DataFrame
            The columns ``held_out`` and ``null``. The first row is `loo_loss`. The others are R²;
            AUC and Brier score; dispersion; concordance; or the median absolute error.
        """
        import pandas as pd

        found, name = self.validation.value, self.loss_type.risk_name
        return pd.DataFrame(
            {
                "held_out": {name: found.loss, **found.scores},
                "null": {name: found.null_loss, **found.null_scores},
            }
        )

    def held_out(self) -> "pd.DataFrame":
        """Tabulate each training row's held-out prediction, residual and leverage, by name.

        Returns
        -------
        pandas.DataFrame
            The ``observed`` response, or time, and what the refit without the row ``predicted``.
            The ``residual`` is in standard deviations of the noise at that prediction; for the
            binomial and Cox families it is the deviance residual. A row is an ``outlier`` if that
            exceeds 3 in size. Its ``leverage`` h is the pull of its response on its own fitted
            value; it has ``high_leverage`` if h/(1 − h) is over three times that of the mean h.

        Raises
        ------
        ValueError
            If the result was saved without ``include_data=True``.
        """
        import pandas as pd

        if (rows := self.rows.value) is None:
            raise ValueError(
                "This result was saved without the rows of its data, so it has no held-out "
                "predictions to show. Refit it, and save it with include_data=True."
            )
        columns = {
            "observed": rows.observed,
            "predicted": rows.predicted,
            "residual": rows.residual,
            "leverage": rows.leverage,
            "outlier": abs(rows.residual) > OUTLYING,
            "high_leverage": rows.leverage > leverage_limit(rows.leverage),
        }
        return pd.DataFrame(columns, pd.Index(rows.names, name="row"))

    def unusual_rows(self) -> "pd.DataFrame":
        """Tabulate the training rows that are outliers or have high leverage.

        Returns
        -------
        pandas.DataFrame
            Those rows of `held_out`, the largest residual first.
        """
        table = self.held_out().query("outlier or high_leverage")
        return table.sort_values("residual", key=abs, ascending=False)

    def largest(self, top: int | None) -> Array:
        """The positions of the largest effects, per standard deviation of their column."""
        rows = np.argsort(-abs(self.coef) * self.scales, kind="stable")
        return rows if top is None else rows[: checks.count("top", top, 1)]

    def _performance_line(self) -> str:
        return "Held out: " + ", ".join(
            f"{name} {ours:.4g}" + f" (null model {null:.4g})" * bool(np.isfinite(null))
            for name, (ours, null) in self.performance().iterrows()
        )

    def _product(self, matrix: Array) -> Array:
        return matrix @ self.coef

    def _eta(self, matrix: Array, offset: Any) -> Array:
        if offset is None and self.needs_offset:
            raise ValueError(
                "The fit had an offset, so predictions need one for each new row: pass offset, or "
                "--offset in the command. Zeros leave it out."
            )
        rows = matrix.shape[0]
        if offset is not None:
            offset = np.full(rows, offset) if np.ndim(offset) == 0 else offset
            offset = checks.vector("offset", offset, rows, "rows")
        return self._product(matrix) + self.intercept + (0 if offset is None else offset)

    def _checked_eta(self, X: Any, offset: Any) -> tuple[Array, Array]:
        """η and each row's distance from the training data, after a warning of the far ones."""
        matrix = self.schema.encode(X)
        eta = self._eta(matrix, offset)
        distances = np.zeros(len(eta)) if self.extent is None else self.extent.distances(matrix)
        if (far := np.flatnonzero(distances > 1)).size:
            positions = checks.listed([*map(str, far)], str)
            warn(
                f"{far.size} of {len(eta)} rows lie far outside the training data, so their "
                f"predictions are extrapolations: positions {positions}. "
                "extrapolates(X) marks them.",
                ExtrapolationWarning,
            )
        return eta, distances

    def extrapolates(self, X: Any) -> Array:
        """Flag the rows that lie far outside the training data.

        Parameters
        ----------
        X : array-like of shape (rows, p)

        Returns
        -------
        ndarray of bool, of shape (rows,)
        """
        if self.extent is None:
            raise ValueError(
                "This fit was saved without the training data's ranges. Refit it to find out which "
                "rows it extrapolates to."
            )
        return self.extent.distances(self.schema.encode(X)) > 1

    def linear_predictor(self, X: Any, offset: Any = None) -> Array:
        """Compute η = intercept + offset + X·coef for new rows.

        Parameters
        ----------
        X, offset
            As in `predict`.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self._checked_eta(X, offset)[0]

    def predict(self, X: Any, offset: Any = None) -> Array:
        """Predict the mean response of new rows.

        Parameters
        ----------
        X : array-like of shape (rows, p)
        offset : array-like of shape (rows,), optional
            The new rows' own. It is required if the fit had one.

        Returns
        -------
        ndarray of shape (rows,)
            A number, the probability of ``classes[1]``, an expected count, or a relative risk.

        Warns
        -----
        ExtrapolationWarning
            If some rows lie far outside the training data.
        """
        return self.loss_type.mean(self.linear_predictor(X, offset))

    def predict_label(self, X: Any, offset: Any = None) -> Array:
        """Predict the likelier of the two `classes` for new rows.

        Parameters
        ----------
        X, offset
            As in `predict`.

        Returns
        -------
        ndarray of shape (rows,)
        """
        self._require(bool(self.classes), "predict_label", "the response has no labels")
        return np.array(self.classes)[(self.linear_predictor(X, offset) > 0).astype(int)]

    def predict_survival(self, X: Any, times: Any, offset: Any = None) -> Array:
        """Predict the probability that each new row is still without its event at each time.

        It uses Breslow's baseline hazard, which stays level after the last observed event.

        Parameters
        ----------
        X, offset
            As in `predict`.
        times : array-like of shape (k,)

        Returns
        -------
        ndarray of shape (rows, k)
        """
        self._require(self.baseline is not None, "predict_survival", "the response is not a time")
        assert self.baseline is not None
        times = np.atleast_1d(checks.finite_array("times", times))
        if times.ndim != 1 or (times < 0).any():
            raise ValueError("times must be a flat list of numbers that are not negative.")
        passed = np.searchsorted(self.baseline[0], times, "right")
        log_hazard = np.append(-np.inf, self.baseline[1])[passed]
        return np.exp(-self.loss_type.mean(self.linear_predictor(X, offset)[:, None] + log_hazard))

    def predict_interval(self, X: Any, prob: float = 0.9, offset: Any = None) -> Array:
        """Intervals for the responses of new rows.

        Each is the prediction ± the ⌈prob·(n + 1)⌉-th smallest absolute held-out residual; for
        counts, on the scale of their square root. Where the residuals' size changes with the
        prediction, the width follows it. It widens for a row that lies outside the training data.
        For the other rows it stops at zero if no training response was negative. With fewer than
        prob/(1 − prob) rows, or groups, it is infinite.

        Parameters
        ----------
        X, offset
            As in `predict`.
        prob : float
            The share of new responses that should fall inside.

        Returns
        -------
        ndarray of shape (rows, 2)
        """
        loss = self.loss_type
        instead = "predict gives a probability" if self.classes else "use predict_survival"
        self._require(loss.has_sigma, "predict_interval", instead)
        assert issubclass(loss, RowLoss)
        found = self.validation.value
        reach = found.reach(prob := checks.probability("prob", prob))
        if found.groups and reach == np.inf:
            warn(
                f"{found.groups} groups are too few for an interval that covers {prob:.0%} of new "
                f"groups, so it is infinite. That needs {math.ceil(prob / (1 - prob) - 1e-9)}."
            )
        eta, distances = self._checked_eta(X, offset)
        predicted = loss.mean(eta)
        bounds = loss.within(predicted, reach * np.interp(eta, *found.spread) * widening(distances))
        if found.never_negative and reach < np.inf:
            bounds[(bounds[:, 0] < 0) & (predicted > 0) & (distances <= 1), 0] = 0
        return bounds
