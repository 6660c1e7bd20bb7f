"""The coefficients along the wavelengths."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ewa_pymc.data import checks
from ewa_pymc.report.plots.axes import axes_or_new, short_name
from ewa_pymc.report.plots.numbered import longest_series
from ewa_pymc.results.predictor import Predictor


def plot_spectrum(fit: Predictor, wavelengths: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the coefficients along the wavelengths, in the units of their columns.

    Parameters
    ----------
    fit : Fit or Average
    wavelengths : array-like of shape (p,), optional
        By default the numbers in the features' names, such as ``nm900`` or ``1100.5``. Features
        that are named otherwise are then left out.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if wavelengths is None:
        _, places, wavelengths = longest_series(fit.features)
        if len(places) < 2:
            raise ValueError("The features' names hold no series of numbers. Pass wavelengths.")
        first, last = (short_name(fit.features[j]) for j in places[[0, -1]])
        label = f"{first} to {last}"
    else:
        places, label = np.arange(len(fit.coef)), "wavelength"
        wavelengths = checks.vector("wavelengths", wavelengths, len(places), "features")
    ax, order = axes_or_new(ax, height=3.2), np.argsort(wavelengths)
    ax.axhline(0, color="0.5", linewidth=0.8)
    ax.plot(wavelengths[order], fit.coef[places[order]], linewidth=1)
    ax.set_xlabel(label, parse_math=False)
    ax.set_ylabel("coefficient")
    return ax
