"""A fit as one self-contained HTML page, and as a fragment for notebooks."""

import math
from functools import cache
from importlib.metadata import version
from os import PathLike
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from ewa_pymc.report.tables import coefficient_table
from ewa_pymc.results.discoveries import EFFECT, DiscoveriesResult
from ewa_pymc.results.fit import EVIDENCE, FitResult
from ewa_pymc.results.predictor import Predictor
from ewa_pymc.runtime.atomic import atomic_path
from ewa_pymc.runtime.threads import serial_blas

_SHOWN = 20
_MOST_LISTED = 5000  # a browser slows down beyond this many rows
_IN_NOTEBOOK = 10
_GOOD_WITHIN = 0.1
_ERASED = 0.1  # of a coefficient: what a refit may leave of one that it has in effect erased


def _number(value: float, digits: int = 3) -> str:
    if not math.isfinite(value):
        return "n/a" if math.isnan(value) else "∞" if value > 0 else "−∞"
    text = f"{value + 0.0:.{digits}g}"
    if "e+" in text and abs(value) < 1e7:
        text = f"{value:,.0f}"
    return text.replace("-", "−")


def _ratio(log_ratio: float) -> str:
    """With the digits that tell it from 1, up to seven."""
    zeros = -math.floor(math.log10(max(abs(log_ratio), 1e-5))) if abs(log_ratio) < 0.1 else 1
    with np.errstate(over="ignore"):
        return _number(float(np.exp(log_ratio)), 2 + zeros)


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("ewa_pymc.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=_number, ratio=_ratio)
    environment.globals["evidence"] = EVIDENCE
    return environment


def _rows(fit: FitResult, top: int) -> list[dict[str, Any]]:
    table, order = coefficient_table(fit, top), fit.largest(top)
    table = table.assign(on_doubling=fit.doubled.value[order], scale=fit.scales[order])
    return table.reset_index(names="feature").to_dict("records")


def _robustness(fit: FitResult, rows: list[dict[str, Any]]) -> dict[str, Any]:
    """The range of λ that predicts about as well as the best, and the signs that λ could undo."""
    from ewa_pymc.report.figures import risk_picture
    from ewa_pymc.results.robustness import good_range

    # Only where the Lasso selects: the rest lie near zero at any λ.
    selected = [row for row in rows if row["lasso"]]
    found = {
        "selected": len(selected),
        "fragile": [
            row["feature"] for row in selected if row["on_doubling"] / row["coef"] < _ERASED - 1
        ],
        "refitted": bool(np.isfinite(fit.doubled.value).all()),
        "within": _GOOD_WITHIN,
        "good": None,
    }
    lams, risks, _ = fit.risk_curve[::-1].T
    if np.isfinite(risks).sum() > 1:
        limit = (1 + _GOOD_WITHIN) * np.nanmin(risks)
        found |= {
            "good": good_range(lams, risks, limit),
            "null_is_good": fit.validation.value.null_loss <= limit,
            "picture": risk_picture(fit),
        }
    return found


def _discoveries(fit: FitResult, found: DiscoveriesResult) -> dict[str, Any]:
    from ewa_pymc.report.figures import inclusion_picture

    if not isinstance(found, DiscoveriesResult):
        raise TypeError(f"discoveries must come from discover, not be a {type(found).__name__}.")
    if (found.features, found.family) != (fit.features, fit.family):
        raise ValueError("The discoveries must have the same features and family as the fit.")
    rows = found.summary().to_dict("records")
    return {"found": found, "rows": rows, "note": EFFECT, "picture": inclusion_picture(found)}


def render_page(template: str, fit: Predictor, include_data: bool, **own: Any) -> str:
    """A page with the sections that a fit and an average share, and the template's `own` values."""
    from ewa_pymc.report.checks import row_checks, spectrum_picture
    from ewa_pymc.report.figures import predictions_picture

    shared = {
        "margin": fit.validation.value.reach(0.9),
        "predictions": predictions_picture(fit),
        "checks": row_checks(fit, include_data),
        "spectrum": spectrum_picture(fit),
        "version": version("ewa-pymc"),
    }
    return templates().get_template(template).render(fit=fit, **shared, **own)


@serial_blas()
def write_report(
    fit: FitResult, path: str | PathLike[str], found: DiscoveriesResult | None, include_data: bool
) -> None:
    """Write the page. It loads nothing from elsewhere, and runs no script."""
    from ewa_pymc.report.figures import coefficients_picture, draws_picture

    with atomic_path(path) as temporary:
        rows = _rows(fit, _MOST_LISTED)
        page = render_page(
            "report.html.jinja",
            fit,
            include_data,
            rows=rows[:_SHOWN],
            more_rows=rows[_SHOWN:],
            lasso_size=np.count_nonzero(fit.lasso),
            robustness=_robustness(fit, rows[:_SHOWN]),
            coefficients=coefficients_picture(fit),
            discoveries=None if found is None else _discoveries(fit, found),
            draws=draws_picture(fit),
        )
        temporary.write_text(page, encoding="utf-8")


def fit_html(fit: FitResult) -> str:
    """The verdict, the settings and the largest coefficients, in the notebook's own style."""
    template = templates().get_template("notebook.html.jinja")
    return template.render(fit=fit, rows=_rows(fit, _IN_NOTEBOOK))
