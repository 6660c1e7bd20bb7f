"""Held-out predictions against what was observed, in bins of rising prediction."""

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from ewa_pymc.losses.families import FamilyError
from ewa_pymc.report.plots.axes import axes_or_new, short_name
from ewa_pymc.results.predictor import Predictor
from ewa_pymc.runtime.types import Array


def _wilson_interval(shares: Array, rows: Array) -> Array:
    """The 95% score interval of a proportion (Wilson 1927), which has a width at 0 and at 1."""
    k = ndtri(0.975) ** 2 / rows
    reach = np.sqrt(k * shares * (1 - shares) + k**2 / 4)
    return (shares + k / 2 + np.array([-reach, reach])) / (1 + k)


def plot_calibration(fit: Predictor, ax: Axes | None = None) -> Axes:
    """Draw the mean response against the mean held-out prediction, in up to ten bins of rows.

    The points of a well calibrated fit lie near the diagonal. For two labels, each has the 95%
    interval that its share would have among independent rows of equal weight.

    Parameters
    ----------
    fit : Fit
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if fit.baseline is not None:
        raise FamilyError(
            "A calibration plot has no meaning for family='cox': a relative risk is not on the "
            "response's scale. Use plots.survival."
        )
    predicted, observed, rows = fit.validation.value.calibration
    if not rows.size:
        raise ValueError("This fit was saved without its calibration. Refit it to plot that.")
    ax = axes_or_new(ax)
    ax.axline((predicted[0],) * 2, slope=1, color="0.4", ls="--", lw=0.8, label="perfect")
    ax.plot(predicted, observed, "o", color="C0", label=f"bins of about {rows.mean():.0f} rows")
    labels, limits = ("mean held-out prediction", "mean response"), None
    if fit.classes:
        interval = _wilson_interval(observed.clip(0, 1), rows)
        ax.vlines(predicted, *interval, color="C0", alpha=0.4, label="95% interval")
        name, limits = short_name(repr(fit.classes[1])), (-0.03, 1.03)
        labels = f"held-out probability of {name}", f"observed share of {name}"
    ax.set_xlabel(labels[0], parse_math=False)
    ax.set_ylabel(labels[1], parse_math=False)
    ax.set(xlim=limits, ylim=limits)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize="small")
    return ax
