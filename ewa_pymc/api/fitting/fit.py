"""`fit`: from data to the aggregate in one call."""

from typing import Any

from ewa_pymc.api.fitting.assemble import assemble
from ewa_pymc.api.fitting.draws import add_pointwise
from ewa_pymc.api.fitting.methods import METHODS, Task, answer
from ewa_pymc.api.fitting.result import Fit
from ewa_pymc.api.inputs import pose
from ewa_pymc.data import checks
from ewa_pymc.inference.diagnostics.verdict import warn_unless_ok
from ewa_pymc.inference.samplers.draws import plan_run
from ewa_pymc.inference.samplers.options import check_sampler_options
from ewa_pymc.runtime.progress import progress_when_slow
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.selection.settings import choose


def _refuse_unused(method: str, sizes: dict[str, Any], nuts_only: dict[str, Any]) -> None:
    unused = {"nuts": {}, "importance": nuts_only, "ep": sizes | nuts_only}[method]
    if given := [name for name, value in unused.items() if value is not None]:
        raise ValueError(f"{given[0]} has no effect with method={method!r}.")


@serial_blas()
def fit(
    X: Any,
    y: Any,
    lam: float | str | None = None,
    temperature: float | str | None = None,
    sigma: float | None = None,
    method: str = "nuts",
    *,
    standardize: bool = True,
    fit_intercept: bool = True,
    penalty_factor: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    family: str | None = None,
    offset: Any = None,
    impute: bool = False,
    seed: Any = None,
    progressbar: bool = True,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    **sampler_options: Any,
) -> Fit:
    """Fit the exponentially weighted aggregate: the mean of π_T(β) ∝ exp(−V(β)/T), where

    ``V(β) = [Σ w_i ℓ(y_i, intercept + offset_i + x_iᵀβ) + nλ Σ f_j|β_j|] / σ²``

    and ℓ is the family's loss: (y − η)²/2 for a Gaussian response.

    Parameters
    ----------
    X : array-like of shape (n, p)
    y : array-like of shape (n,)
        Numbers, or two labels. For survival, a table, dictionary or structured array with the
        columns ``time`` and ``event``; with ``family="cox"``, any such pair.
    lam : float or {"loo", "1se", "theory"}, optional
        λ, as scikit-learn's ``alpha`` and glmnet's ``lambda``. By default ("loo") it has the least
        loss on left-out rows, by ten-fold cross-validation. "1se" takes the largest within one
        standard error of that, and "theory" that of the oracle bounds, which is too large for
        prediction.
    temperature : float or "loo", optional
        T. 0 is the Lasso and 1 the Bayesian Lasso. By default 1/p, where the theory holds. "loo"
        chooses it by the same loss, which pays when many coefficients matter a little.
    sigma : float, optional
        The noise's scale. By default it comes from the residuals of the cross-validated Lasso. The
        binomial and Cox families have none.
    method : {"nuts", "importance", "ep"}
        NUTS and importance sampling are exact up to Monte Carlo error; importance sampling is the
        faster. Expectation propagation is a close approximation that takes milliseconds. If one
        sampler fails its verdict, the other takes over, and ``fit.method`` says so.
    standardize : bool
        Whether λ applies to columns scaled to mean square 1. Results are in X's units either way.
    fit_intercept : bool
        Whether to fit an intercept, which has a flat prior.
    penalty_factor : array-like of shape (p,), optional
        The f_j, all 1 by default. 0 leaves a column unpenalised, and infinity leaves it out.
    sample_weight : array-like of shape (n,), optional
        Only their ratios count: they are scaled to mean 1, and each row is one observation.
    groups : array-like of shape (n,), optional
        A label for each row; rows that share one, such as a patient's, are held out together.
        The choice of λ and T, the held-out loss and the intervals then speak of new groups.
    family : {"gaussian", "binomial", "poisson", "cox", "huber"}, optional
        By default binomial for a y of two labels, of booleans or of 0 and 1; Cox for a named time
        and event; and otherwise, or if `sigma` is given, Gaussian. Counts are never guessed.
    offset : array-like of shape (n,), optional
        A known part of the linear predictor, such as the log of an exposure.
    impute : bool
        Whether to fill X's missing values with the column's mean or commonest level, also in new
        rows.
    seed : int or numpy.random.Generator, optional
    progressbar : bool
    draws, chains : int, optional
        1000 draws in each of 4 chains by default. Importance sampling continues until its
        effective sample size is their product.
    tune : int, optional
        NUTS's tuning draws for each chain, 150 by default.
    **sampler_options
        For ``nutpie.sample``, such as ``target_accept``.

    Returns
    -------
    Fit

    Warns
    -----
    ConvergenceWarning
        If ``fit.diagnostics.ok`` is False.

    Examples
    --------
    >>> import ewa_pymc as ewa
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ewa.fit(X, y, seed=0, progressbar=False).diagnostics.ok
    True
    """
    checks.one_of("method", method, METHODS)
    check_sampler_options(sampler_options)
    _refuse_unused(method, {"draws": draws, "chains": chains}, {"tune": tune} | sampler_options)
    run = plan_run(draws, chains, seed, progressbar)
    data, regression = pose(
        X,
        y,
        family=family,
        sigma=sigma,
        standardize=standardize,
        fit_intercept=fit_intercept,
        penalty_factor=penalty_factor,
        sample_weight=sample_weight,
        groups=groups,
        offset=offset,
        impute=impute,
    )
    with progress_when_slow("Fitting", run.progressbar):
        choice = choose(regression, lam, temperature, sigma)
    found = answer(Task(data, choice.solution, run, tune, sampler_options), method)
    if found.idata is not None:
        add_pointwise(data, choice.solution.posterior, found.idata, run.rng)
    warn_unless_ok(found.diagnostics)
    return assemble(data, choice, found, run.progressbar)
