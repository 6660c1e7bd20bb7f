"""`fit` as a scikit-learn regressor."""

from typing import Any, Self

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from ewa_pymc.api.fitting.fit import fit
from ewa_pymc.data.schema import is_frame
from ewa_pymc.runtime.types import Array


class EWARegressor(RegressorMixin, BaseEstimator):
    """The exponentially weighted aggregate, for pipelines, searches and cross-validation.

    Parameters
    ----------
    lam, temperature, sigma, method, standardize, fit_intercept, penalty_factor, draws, tune, chains
        As in `ewa_pymc.fit`, with the same defaults. ``method="ep"`` suits searches.
    impute : bool
        As in `ewa_pymc.fit`.
    sampler_options : dict, optional
        For ``nutpie.sample``, such as ``{"target_accept": 0.95}``.
    random_state : int, numpy.random.RandomState or numpy.random.Generator, optional
        `ewa_pymc.fit`'s seed.
    progressbar : bool

    Attributes
    ----------
    fit_ : Fit
        The whole result, with its verdict, intervals and report.
    coef_ : ndarray
        One for each of ``fit_.features``: X's columns, unless some were encoded or left out.
    intercept_, lam_, temperature_, sigma_ : float
    n_features_in_ : int
    feature_names_in_ : ndarray
        Only if X's columns had names.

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
        self.lam = lam
        self.temperature = temperature
        self.sigma = sigma
        self.method = method
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.penalty_factor = penalty_factor
        self.impute = impute
        self.draws = draws
        self.tune = tune
        self.chains = chains
        self.sampler_options = sampler_options
        self.random_state = random_state
        self.progressbar = progressbar

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = bool(self.impute)
        return tags

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """Record or check X's names and width. Frames stay frames, to keep their categories."""
        return validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=is_frame(X),
            accept_sparse=True,
            ensure_all_finite=False,  # reported later, by column
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the aggregate.

        Parameters
        ----------
        X, y, sample_weight, groups
            As in `ewa_pymc.fit`.

        Returns
        -------
        self
        """
        X = self._checked(X, reset=True)
        if not (is_frame(y) or hasattr(y, "to_frame")):  # a series keeps its name and index
            y = column_or_1d(y, warn=True)
        settings = self.get_params(deep=False)
        seed, options = settings.pop("random_state"), settings.pop("sampler_options") or {}
        result = fit(
            X, y, sample_weight=sample_weight, groups=groups, seed=seed, **settings, **options
        )
        self.fit_, self.coef_, self.intercept_ = result, result.coef, result.intercept
        self.lam_, self.temperature_, self.sigma_ = result.lam, result.temperature, result.sigma
        return self

    def predict(self, X: Any) -> Array:
        """Predict the response for new rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            With the columns that `fit` was given, in the same order.

        Returns
        -------
        ndarray of shape (rows,)
        """
        check_is_fitted(self, "fit_")
        return self.fit_.predict(self._checked(X, reset=False))
