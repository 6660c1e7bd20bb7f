"""The largest coefficients with both kinds of interval, beside the Lasso's."""

import numpy as np
from matplotlib.axes import Axes

from ewa_pymc.report.plots.axes import axes_or_new, effect_label, short_name
from ewa_pymc.results.fit import FitResult


def plot_coefficients(
    fit: FitResult, top: int = 20, prob: float = 0.9, ax: Axes | None = None
) -> Axes:
    """Draw the `top` coefficients of a fit, each per standard deviation of its column.

    The grey confidence interval is evidence about the true coefficient; the credible spread is not.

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
    # An infinite interval runs past every finite one.
    finite = table[["lower", "upper", "conf_lower", "conf_upper"]].replace(
        [-np.inf, np.inf], np.nan
    )
    edge = 1.1 * finite.abs().max(axis=None)
    confidence = table[["conf_lower", "conf_upper"]].clip(-edge, edge).to_numpy().T
    ax.hlines(
        rows, *confidence, color="0.8", linewidth=6, zorder=1, label="95% confidence interval"
    )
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
