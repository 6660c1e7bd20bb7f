"""`fit` as a scikit-learn regressor."""

from typing import Any, Self

from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, column_or_1d

from ewa_pymc.api.estimator.base import EWAEstimator
from ewa_pymc.data.schema import is_frame
from ewa_pymc.runtime.types import Array

_FAMILIES = ("gaussian", "poisson", "huber")


class EWARegressor(RegressorMixin, EWAEstimator):
    """The exponentially weighted aggregate, for pipelines, searches and cross-validation.

    Parameters
    ----------
    lam, temperature, sigma, method, standardize, fit_intercept, penalty_factor, draws, tune, chains
        As in `ewa_pymc.fit`, with the same defaults. ``method="ep"`` suits searches.
    average : bool
        Whether to fit `ewa_pymc.average`. Setting λ, T or how to sample is then an error. The
        result is the same for any `random_state`.
    family : {"gaussian", "poisson", "huber"}
        It is never guessed, so a y of 0 and 1 is regressed as a number. See `EWAClassifier`.
    impute : bool
        As in `ewa_pymc.fit`.
    sampler_options : dict, optional
        For ``nutpie.sample``, such as ``{"target_accept": 0.95}``.
    random_state : int, numpy.random.RandomState or numpy.random.Generator, optional
        `ewa_pymc.fit`'s seed.
    progressbar : bool

    Attributes
    ----------
    fit_ : Fit or Average
        The whole result, with its verdict, intervals and report.
    coef_ : ndarray
        One for each of ``fit_.features``: X's columns, unless some were encoded or left out.
    intercept_, lam_, temperature_, sigma_ : float
    n_features_in_ : int
    feature_names_in_ : ndarray
        Only if X's columns had names.
    expected_failed_checks : dict
        For the argument of that name of scikit-learn's ``check_estimator``. Only the ratios of
        weights count here, so the checks that a weight acts as copies of its row fail.

    Examples
    --------
    >>> import ewa_pymc as ewa
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(ewa.EWARegressor(method="ep").fit(X, y).score(X, y), 1)
    0.5
    """

    def __init__(
        self,
        lam: float | str | None = None,
        temperature: float | str | None = None,
        sigma: float | None = None,
        method: str = "nuts",
        *,
        average: bool = False,
        family: str = "gaussian",
        standardize: bool = True,
        fit_intercept: bool = True,
        penalty_factor: Any = None,
        impute: bool = False,
        draws: int | None = None,
        tune: int | None = None,
        chains: int | None = None,
        sampler_options: dict[str, Any] | None = None,
        random_state: Any = None,
        progressbar: bool = False,
    ) -> None:
        super().__init__(
            lam,
            temperature,
            method,
            average=average,
            standardize=standardize,
            fit_intercept=fit_intercept,
            penalty_factor=penalty_factor,
            impute=impute,
            draws=draws,
            tune=tune,
            chains=chains,
            sampler_options=sampler_options,
            random_state=random_state,
            progressbar=progressbar,
        )
        self.sigma = sigma
        self.family = family

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family == "poisson"
        return tags

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None
    ) -> Self:
        """Fit the aggregate.

        Parameters
        ----------
        X, y, sample_weight, groups, offset
            As in `ewa_pymc.fit`.

        Returns
        -------
        self
        """
        if self.family not in _FAMILIES:
            raise ValueError(
                f"family must be one of {_FAMILIES}, not {self.family!r}. For labels use "
                "EWAClassifier, and for survival times ewa_pymc.fit."
            )
        X = self._checked(X, reset=True)
        if not (is_frame(y) or hasattr(y, "to_frame")):  # a series keeps its name and index
            y = column_or_1d(y, warn=True)
        result = self._fitted(X, y, sample_weight=sample_weight, groups=groups, offset=offset)
        self.fit_, self.coef_, self.intercept_ = result, result.coef, result.intercept
        self.lam_, self.temperature_, self.sigma_ = result.lam, result.temperature, result.sigma
        return self

    def predict(self, X: Any, offset: Any = None) -> Array:
        """Predict the mean response of new rows.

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
        X = self._checked(X, reset=False)
        return self.fit_.predict(X, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Compute the R² of the predictions.

        Parameters
        ----------
        X, y, sample_weight, offset
            As in `fit`.

        Returns
        -------
        float
        """
        return r2_score(y, self.predict(X, offset), sample_weight=sample_weight)
