"""`fit` as a scikit-learn classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import log_expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ewa_pymc.api.averaging.result import Average
from ewa_pymc.api.estimator.base import EWAEstimator
from ewa_pymc.api.fitting.result import Fit
from ewa_pymc.runtime.types import Array


def _two_labels(y: Any, is_second: Array, labels: list[Any]) -> Any:
    """A response with `labels` in that order. A series keeps its name and index."""
    values = pd.Categorical.from_codes(is_second.astype(int), labels)
    return pd.Series(values, y.index, name=y.name) if isinstance(y, pd.Series) else values


class EWAClassifier(ClassifierMixin, EWAEstimator):
    """The aggregate of logistic regressions, for pipelines, searches and cross-validation.

    Three or more classes are fitted as one against the rest. Each gets its own λ, and their
    probabilities are scaled to sum to 1.

    Parameters
    ----------
    lam, temperature, method, standardize, fit_intercept, penalty_factor, draws, tune, chains
        As in `ewa_pymc.fit`, with the same defaults. ``method="ep"`` suits searches.
    average, impute, sampler_options, random_state, progressbar
        As in `EWARegressor`.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    fits_ : list of Fit or of Average
        The whole results: one for the second of two classes, or else one for each class.
    coef_ : ndarray of shape (fits, features)
    intercept_, lam_, temperature_ : ndarray of shape (fits,)
    n_features_in_ : int
    feature_names_in_ : ndarray
        Only if X's columns had names.
    expected_failed_checks : dict
        As in `EWARegressor`.

    Examples
    --------
    >>> import ewa_pymc as ewa
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> ewa.EWAClassifier(lam=0.05, method="ep").fit(X, y).predict_proba(X).shape
    (178, 3)
    """

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None
    ) -> Self:
        """Fit the aggregate.

        Parameters
        ----------
        X, sample_weight, groups
            As in `ewa_pymc.fit`.
        y : array-like of shape (n,)
            Labels.
        offset : array-like of shape (n,), optional
            A known part of the log odds of the second class. Only for two classes.

        Returns
        -------
        self
        """
        X, labels = self._checked(X, reset=True), column_or_1d(y, warn=True)
        if missing := np.count_nonzero(pd.isna(labels)):
            raise ValueError(f"y contains NaN: {missing} of its labels are missing.")
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        names, rows = classes.tolist(), {"sample_weight": sample_weight, "groups": groups}
        if len(names) == 1:
            raise ValueError(f"y has only one class, {names[0]!r}. A classifier needs two.")
        if len(names) == 2:
            fits = [self._fitted(X, _two_labels(y, codes, names), offset=offset, **rows)]
        elif offset is not None:
            raise ValueError(f"offset is for two classes, but y has {len(names)}.")
        else:
            fits = [
                self._against_rest(X, y, codes == k, name, rows) for k, name in enumerate(names)
            ]
        self.classes_, self.fits_ = classes, fits
        self.coef_, self.intercept_, self.lam_, self.temperature_ = (
            np.array([getattr(fit, name) for fit in fits])
            for name in ("coef", "intercept", "lam", "temperature")
        )
        return self

    def _against_rest(
        self, X: Any, y: Any, members: Array, name: Any, rows: dict[str, Any]
    ) -> Fit | Average:
        try:
            fit = self._fitted(X, _two_labels(y, members, [f"not {name}", str(name)]), **rows)
        except ValueError as error:
            raise ValueError(f"Fitting class {name!r} against the rest: {error}") from error
        note = "y has more than two classes, so each was fitted as one against the rest."
        return replace(fit, schema=replace(fit.schema, notes=(*fit.schema.notes, note)))

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """Compute the log odds of new rows.

        Parameters
        ----------
        X, offset
            As in `predict`.

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
            Of the second of two classes, or else of each class against the rest.
        """
        X = self._checked(X, reset=False)
        if offset is not None and len(self.classes_) > 2:
            raise ValueError(f"offset is for two classes, but the fit has {len(self.classes_)}.")
        odds = [fit.linear_predictor(X, offset) for fit in self.fits_]
        return odds[0] if len(odds) == 1 else np.column_stack(odds)

    def _odds_by_class(self, X: Any, offset: Any) -> Array:
        odds = self.decision_function(X, offset)
        return np.column_stack([-odds, odds]) if odds.ndim == 1 else odds

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """Predict the probability of each of `classes_` for new rows.

        Parameters
        ----------
        X, offset
            As in `predict`.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        return softmax(log_expit(self._odds_by_class(X, offset)), axis=1)

    def predict(self, X: Any, offset: Any = None) -> Array:
        """Predict the likeliest class of new rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            With the columns that `fit` was given, in the same order.
        offset : array-like of shape (rows,), optional
            The new rows' own. It is required if the fit had one.

        Returns
        -------
        ndarray of shape (rows,)
        """
        likeliest = self._odds_by_class(X, offset).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Compute the share of rows whose class is predicted.

        Parameters
        ----------
        X, y, sample_weight, offset
            As in `fit`.

        Returns
        -------
        float
        """
        return accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight)
