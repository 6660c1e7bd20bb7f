"""`fit`: from data to the aggregate in one call."""

from typing import Any

from ewa_pymc.api.methods import METHODS, fit_cell
from ewa_pymc.data import checks
from ewa_pymc.data.dataset import read_data
from ewa_pymc.inference.diagnostics.verdict import warn_unless_ok
from ewa_pymc.inference.samplers.draws import plan_run
from ewa_pymc.problem.standardized import standardized
from ewa_pymc.results.fit import Fit
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.selection.settle import settle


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
    seed: Any = None,
    progressbar: bool = True,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    **sampler_options: Any,
) -> Fit:
    """Fit the exponentially weighted aggregate: the mean of π_T(β) ∝ exp(−V(β)/T), where

    ``V(β) = ‖y − Xβ‖²/(2σ²) + (λn/σ²) Σ f_j|β_j|``.

    Parameters
    ----------
    X : array-like of shape (n, p)
    y : array-like of shape (n,)
    lam : float or {"loo", "1se", "theory"}, optional
        λ, as scikit-learn's ``alpha``. By default ("loo") it is chosen by leave-one-out error.
        "1se" takes the largest within one standard error of the best, and "theory" that of the
        oracle bounds, which is too large for prediction.
    temperature : float or "loo", optional
        T. 0 is the Lasso and 1 the Bayesian Lasso. By default 1/p, where the theory holds. "loo"
        chooses it by leave-one-out error, which pays when many coefficients matter a little.
    sigma : float, optional
        The noise's standard deviation. By default √(RSS/(n − df)) at the fit, unless that nearly
        interpolates; ``fit.chosen`` says what was done.
    method : {"nuts", "importance", "ep"}
        NUTS and importance sampling are exact up to Monte Carlo error; importance sampling is the
        faster. Expectation propagation is a close approximation that takes milliseconds. If NUTS
        fails its verdict, it is run again with smaller steps, then replaced by importance draws.
    standardize : bool
        Whether λ applies to columns scaled to mean square 1. Results are in X's units either way.
    fit_intercept : bool
        Whether to fit an intercept, which has a flat prior.
    penalty_factor : array-like of shape (p,), optional
        The f_j, all 1 by default. 0 leaves a column unpenalised.
    sample_weight : array-like of shape (n,), optional
        A weight of k counts as k copies of the row.
    groups : array-like of shape (n,), optional
        A label for each row; rows that share one, such as replicates, are held out together.
        The choice of λ and T, `loo_mse` and the prediction intervals then speak of new groups.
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
    _refuse_unused(method, {"draws": draws, "chains": chains}, {"tune": tune} | sampler_options)
    run = plan_run(draws, chains, seed, progressbar)
    data = read_data(X, y, sample_weight, penalty_factor, groups)
    problem = standardized(data, standardize=standardize, fit_intercept=fit_intercept)
    result = fit_cell(settle(problem, lam, temperature, sigma), method, run, tune, sampler_options)
    warn_unless_ok(result.diagnostics)
    return result
