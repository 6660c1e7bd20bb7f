"""What the regressor and the classifier share: their settings, their checks of X, and the fit."""

from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ewa_pymc.api.average import average
from ewa_pymc.api.averaging.result import Average
from ewa_pymc.api.fitting.fit import fit
from ewa_pymc.api.fitting.result import Fit
from ewa_pymc.data.schema import is_frame

_ONLY_RATIOS = "Only the ratios of weights count: a row of weight 2 is one observation, not two."
# The settings that an average has no use for, with their defaults.
_FOR_ONE_FIT: dict[str, Any] = dict.fromkeys(
    ("lam", "temperature", "draws", "tune", "chains", "sampler_options")
)
_FOR_ONE_FIT |= {"method": "nuts"}


class EWAEstimator(BaseEstimator):
    """The settings are those of `ewa_pymc.fit`, with `random_state` for its seed."""

    expected_failed_checks: ClassVar[dict[str, str]] = {
        "check_sample_weight_equivalence_on_dense_data": _ONLY_RATIOS,
        "check_sample_weight_equivalence_on_sparse_data": _ONLY_RATIOS,
    }
    # Groups that a search holds out together must stay together in the fit's own folds too.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        lam: float | str | None = None,
        temperature: float | str | None = None,
        method: str = "nuts",
        *,
        average: bool = False,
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
        self.method = method
        self.average = average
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
        if not reset:
            check_is_fitted(self, "coef_")
        return validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=is_frame(X),
            accept_sparse=True,
            ensure_all_finite=False,  # reported later, by column
        )

    def _fitted(self, X: Any, y: Any, **arguments: Any) -> Fit | Average:
        settings = self.get_params(deep=False)
        if settings.pop("average"):
            for name, default in _FOR_ONE_FIT.items():
                if settings.pop(name) != default:
                    raise ValueError(f"{name} has no effect with average=True.")
            del settings["random_state"]  # scikit-learn's ensembles set it on every estimator
            return average(X, y, **arguments, **settings)
        seed, options = settings.pop("random_state"), settings.pop("sampler_options") or {}
        return fit(X, y, seed=seed, **arguments, **settings, **options)
