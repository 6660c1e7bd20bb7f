"""The largest coefficients with their credible spreads, beside the Lasso's."""

import numpy as np
from matplotlib.axes import Axes

from ewa_pymc.report.plots.axes import axes_or_new, short_name
from ewa_pymc.results.fit import Fit


def plot_coefficients(fit: Fit, top: int = 20, prob: float = 0.9, ax: Axes | None = None) -> Axes:
    """Draw the `top` coefficients of a fit, each per standard deviation of its column.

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
    table = fit.summary(top, prob)
    scales = dict(zip(fit.features, fit.scales, strict=True))
    table = table.mul([scales[name] for name in table.index], axis=0)
    rows = np.arange(len(table))
    ax = axes_or_new(ax, height=1.8 + 0.26 * len(table))
    ax.axvline(0, color="0.8", linewidth=1)
    ax.hlines(rows, table["lower"], table["upper"], color="C0", label=f"{prob:.0%} credible spread")
    ax.plot(table["coef"], rows, "o", color="C0", markersize=4, label="EWA")
    ax.plot(table["lasso"], rows, "x", color="C1", markersize=5, label="Lasso")
    ax.set_yticks(rows, [short_name(name) for name in table.index], parse_math=False)
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel="coefficient × its column's sd")
    ax.set_title(f"λ = {fit.lam:.3g}, T = {fit.temperature:.3g}")
    ax.legend()
    return ax
