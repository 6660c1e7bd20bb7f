"""Put the chosen settings and a method's answer together as a `Fit`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ewa_pymc.api.fitting.result import Fit
from ewa_pymc.data.dataset import Data
from ewa_pymc.data.design import Coefficients
from ewa_pymc.inference.diagnostics.verdict import Diagnostics
from ewa_pymc.inference.solution import Solution, at_lam, sensitivity
from ewa_pymc.intervals.confidence import confidence
from ewa_pymc.intervals.extent import Extent
from ewa_pymc.intervals.rows import checked_rows
from ewa_pymc.intervals.validation import validation
from ewa_pymc.losses.cox import Cox
from ewa_pymc.losses.regression import Regression
from ewa_pymc.results.deferred import Deferred
from ewa_pymc.results.moments import Moments, marginals, theory, user_rule
from ewa_pymc.selection.cross_validation import HeldOut
from ewa_pymc.selection.noise import Pilot
from ewa_pymc.selection.settings import Choice

if TYPE_CHECKING:
    import xarray as xr


class Answer(NamedTuple):
    """What a method gives."""

    method: str
    moments: Moments
    diagnostics: Diagnostics
    idata: "xr.DataTree | None" = None


def predictor_fields(data: Data, regression: Regression, rule: Coefficients) -> dict[str, Any]:
    """What a `Predictor` with this rule, in the user's units, needs beside its validation."""
    design, loss = regression.design, regression.loss
    standard, baseline = design.from_original(rule), None
    if isinstance(loss, Cox):
        baseline = loss.baseline(regression.eta(standard), regression.weights)
    return {
        "coef": rule.coef,
        "intercept": rule.intercept,
        "schema": data.schema,
        "scales": design.expand(design.scales),
        "family": loss.name,
        "classes": data.response.classes,
        "needs_offset": data.offset is not None,
        "extent": Extent.of(design, standard.coef),
        "baseline": baseline,
    }


def held_out_fields(
    data: Data, pilot: Pilot, solution: Solution, refits: Callable[[], HeldOut], progressbar: bool
) -> dict[str, Any]:
    """A `Predictor`'s validation and rows, from refits that are made once, on first use."""
    names, held_out = data.row_names, Deferred(refits, label="Refitting on the folds" * progressbar)
    summary = Deferred(lambda: validation(pilot.cv, held_out.value))
    return {
        "validation": summary,
        "rows": Deferred(
            lambda: checked_rows(names, solution, held_out.value.eta, summary.value.spread)
        ),
    }


def assemble(data: Data, choice: Choice, answer: Answer, progressbar: bool) -> Fit:
    """The fit. Its deferred parts use the standardised copy of the data, never the user's own."""
    solution, pilot, moments = choice.solution, choice.pilot, answer.moments
    posterior, unscaled = solution.posterior, pilot.regression.design.unscaled
    lasso = user_rule(posterior, solution.mode)
    refitting = "Refitting at another λ" * progressbar
    return Fit(
        **predictor_fields(data, pilot.regression, Coefficients(moments.intercept, moments.coef)),
        sd=moments.sd,
        mcse=moments.mcse,
        prob_positive=moments.prob_positive,
        lasso=lasso.coef,
        lasso_intercept=lasso.intercept,
        lam=posterior.lam,
        temperature=posterior.temperature,
        sigma=posterior.sigma,
        chosen={"family": data.response.reason} | choice.reasons,
        risk_curve=np.empty((0, 3)) if choice.curve is None else choice.curve.table,
        method=answer.method,
        df=solution.df,
        theory=theory(solution),
        diagnostics=answer.diagnostics,
        idata=answer.idata,
        marginals=marginals(data, solution),
        **held_out_fields(data, pilot, solution, choice.held_out, progressbar),
        confidence=Deferred(lambda: confidence(pilot), label="Confidence intervals" * progressbar),
        slope=Deferred(lambda: unscaled(sensitivity(solution)), label=refitting),
        doubled=Deferred(
            lambda: unscaled(at_lam(solution, 2 * posterior.lam).mean.coef - solution.mean.coef),
            label=refitting,
        ),
    )
