"""The coefficients along the wavelengths."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ewa_pymc.data import checks
from ewa_pymc.report.plots.axes import axes_or_new, short_name
from ewa_pymc.results.predictor import Predictor
from ewa_pymc.runtime.types import Array

_NUMBERED = re.compile(r"(\D*)(\d+(?:[.,]\d+)?)(.*)")


def numbered_features(features: Sequence[str]) -> tuple[Array, Array]:
    """The places and numbers of the largest series of names, such as nm900, nm902 and so on."""
    series = defaultdict(list)
    for place, name in enumerate(features):
        if match := _NUMBERED.fullmatch(name):
            series[match[1], match[3]].append((place, float(match[2].replace(",", "."))))
    places, numbers = np.reshape(max(series.values(), key=len, default=[]), (-1, 2)).T
    return places.astype(int), numbers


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
        places, wavelengths = numbered_features(fit.features)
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
