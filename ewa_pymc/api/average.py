"""`average`: from data to the rule that predicts best, in one call."""

from typing import Any

from ewa_pymc.api.averaging.halves import fit_halves
from ewa_pymc.api.averaging.result import Average
from ewa_pymc.api.fitting.assemble import held_out_fields, predictor_fields
from ewa_pymc.api.inputs import pose
from ewa_pymc.inference.diagnostics.verdict import warn_unless_ok
from ewa_pymc.runtime.progress import progress_when_slow
from ewa_pymc.runtime.threads import serial_blas


@serial_blas()
def average(
    X: Any,
    y: Any,
    *,
    sigma: float | None = None,
    standardize: bool = True,
    fit_intercept: bool = True,
    penalty_factor: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    family: str | None = None,
    offset: Any = None,
    impute: bool = False,
    progressbar: bool = True,
) -> Average:
    """Average the aggregate over supports and the aggregate at T = 1, half and half.

    Use it when prediction is the aim. There is nothing to tune, and the same data always give the
    same result.

    Parameters
    ----------
    X, y
        As in `fit`.
    sigma : float, optional
        The noise's scale, for both halves. By default each estimates its own.
    standardize, fit_intercept, penalty_factor, sample_weight, groups, family, offset, impute
        As in `fit`. Over supports, a penalty factor divides a column's prior odds.
    progressbar : bool

    Returns
    -------
    Average

    Warns
    -----
    ConvergenceWarning
        If ``diagnostics.ok`` is False.

    Examples
    --------
    >>> import ewa_pymc as ewa
    >>> X, y, _ = ewa.simulate(50, 80, 3, seed=0)
    >>> ewa.average(X, y).predict_interval(X[:3]).shape
    (3, 2)
    """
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
    with progress_when_slow("Averaging", progressbar):
        halves = fit_halves(regression, sigma)
    pilot, warm, design = halves.warm.pilot, halves.warm.solution, regression.design
    warn_unless_ok(halves.diagnostics)
    return Average(
        **predictor_fields(data, pilot.regression, design.to_original(halves.rule)),
        **held_out_fields(data, pilot, warm, halves.held_out, bool(progressbar)),
        supports_coef=design.unscaled(2 * halves.rule.coef - warm.mean.coef),
        warm_coef=design.unscaled(warm.mean.coef),
        lam=warm.posterior.lam,
        sigma=warm.posterior.sigma,
        chosen={"family": data.response.reason} | halves.warm.reasons,
        diagnostics=halves.diagnostics,
    )
