"""The largest coefficients with both kinds of interval, beside the Lasso's."""

import numpy as np
from matplotlib.axes import Axes

from ewa_pymc.report.plots.axes import axes_or_new, effect_label, short_name
from ewa_pymc.results.fit import FitResult
from ewa_pymc.runtime.types import Array


def _edge(estimates: Array, confidence: Array) -> float:
    """How far from zero to draw, so that a few wide intervals do not flatten all the rest.

    It takes in the estimates, half of the finite intervals whole, and the nearer end of each.
    """
    nearest, farthest = abs(np.clip(0, *confidence)), abs(confidence).max(axis=0)
    finite = np.isfinite(farthest)
    usual = np.median(farthest[finite]) if finite.any() else 0
    return float(1.5 * max(abs(estimates).max(), usual, nearest[finite].max(initial=0))) or 1.0


def plot_coefficients(
    fit: FitResult, top: int = 20, prob: float = 0.9, ax: Axes | None = None
) -> Axes:
    """Draw the `top` coefficients of a fit, each per standard deviation of its column.

    The grey confidence interval is evidence about the true coefficient; the credible spread is not.
    An arrowhead marks an interval that runs on beyond the plot.

    Parameters
    ----------
    fit : Fit
    top : int
        How many coefficients.
    prob : float
        The probability inside each credible spread.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    table = fit.summary(top, prob).mul(fit.scales[fit.largest(top)], axis=0)
    rows = np.arange(len(table))
    ax = axes_or_new(ax, height=2.3 + 0.26 * len(table))
    ax.axvline(0, color="0.4", linewidth=0.8)
    confidence = table[["conf_lower", "conf_upper"]].to_numpy().T
    edge = _edge(table[["lower", "upper", "lasso"]].to_numpy(), confidence)
    shown = confidence.clip(-edge, edge)
    ax.hlines(rows, *shown, color="0.8", linewidth=6, zorder=1, label="95% confidence interval")
    for ends, is_cut, arrow in zip(shown, abs(confidence) > edge, "<>", strict=True):
        ax.plot(ends[is_cut], rows[is_cut], arrow, color="0.8", markersize=11, zorder=1)
    if fit.temperature:
        spread = table["lower"], table["upper"]
        ax.hlines(rows, *spread, color="C0", label=f"{prob:.0%} credible spread")
    ax.plot(table["coef"], rows, "o", color="C0", markersize=4, label="EWA")
    ax.plot(table["lasso"], rows, "x", color="C1", markersize=5, label="Lasso")
    ax.set_yticks(rows, [short_name(name) for name in table.index], parse_math=False)
    ax.set(ylim=(len(rows) - 0.5, -0.5))
    ax.set_xlabel(
        f"{effect_label(fit.family)}\n"
        "Only the confidence interval is evidence about the true coefficient."
    )
    ax.set_title(f"λ = {fit.lam:.3g}, T = {fit.temperature:.3g}", pad=36)
    ax.legend(
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=2,
        frameon=False,
        fontsize="small",
        borderaxespad=0,
    )
    return ax
