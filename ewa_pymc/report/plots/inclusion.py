"""Inclusion probabilities along the columns, with the discovered sets marked."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ewa_pymc.report.plots.axes import axes_or_new, short_name
from ewa_pymc.report.plots.numbered import longest_series
from ewa_pymc.results.discoveries import DiscoveriesResult

_MOST_NAMES, _MOST_NUMBERED = 30, 20
_COLOURS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9")  # C7 is grey


def plot_inclusion(found: DiscoveriesResult, ax: Axes | None = None) -> Axes:
    """Draw each column's inclusion probability, and mark the sets by their numbers in the summary.

    Columns whose names differ only in a number, such as wavelengths ("900" or "nm900"), are placed
    at it. Unpenalised columns are left out.

    Parameters
    ----------
    found : Discoveries
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax, shown = axes_or_new(ax), np.flatnonzero(~found.unpenalised)
    names, places = [found.features[j] for j in shown], np.arange(len(found.features), dtype=float)
    series = longest_series(names)
    if len(series.places) == len(shown) and (not series.text or len(shown) > _MOST_NAMES):
        places[shown] = series.numbers
        ax.set_xlabel(short_name(series.text) or "column", parse_math=False)
    elif len(shown) <= _MOST_NAMES:
        ax.set_xticks(shown, list(map(short_name, names)), rotation=90, parse_math=False)
    else:
        ax.set_xlabel("column's position")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))

    # As pixels, since a drawing of 50,000 lines would make a page of megabytes.
    ax.vlines(places[shown], 0, found.inclusion[shown], color="0.6", rasterized=len(shown) > 1000)
    for k, (members, probability) in enumerate(zip(found.sets, found.probabilities, strict=True)):
        colour, lead = _COLOURS[k % len(_COLOURS)], places[found.leads[k]]
        ax.vlines(places[members], 0, found.inclusion[members], color=colour)
        ax.plot(places[members], found.inclusion[members], "o", color=colour, markersize=4)
        ax.plot(lead, probability, "D", color=colour, markerfacecolor="none", markersize=8)
        ax.hlines(probability, places[members].min(), places[members].max(), colour, linewidth=0.8)
        if k < _MOST_NUMBERED:
            ax.text(lead, probability + 0.035, str(k + 1), color=colour, ha="center")
    ax.set(ylim=(0, 1.1), ylabel="inclusion probability")
    count = len(found.leads)
    ax.set_title(
        f"{count or 'No'} set{'s' * (count != 1)} at a false discovery rate of {100 * found.fdr:g}%"
        + "\nDots are a set's members, and its diamond is the whole set's probability."
        * bool(count),
        fontsize="medium",
    )
    return ax
