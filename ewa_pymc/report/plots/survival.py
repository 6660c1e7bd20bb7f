"""A Cox fit's survival curves, S(t) = exp(−H₀(t)·e^η), with Breslow's baseline hazard H₀."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ewa_pymc.losses.families import FamilyError
from ewa_pymc.report.plots.axes import axes_or_new, short_name
from ewa_pymc.results.predictor import Predictor
from ewa_pymc.runtime.types import Array

_MOST_NAMED = 10  # as many as there are colours
_HAZARDS = {"half its hazard": 0.5, "a mid-range row": 1.0, "twice its hazard": 2.0}


def _reference_curves(fit: Predictor) -> Array:
    """Around a row in the middle of every feature's range: η = 0 may be far from any real row."""
    assert fit.extent is not None
    assert fit.baseline is not None
    used = np.isfinite(fit.extent.low)
    middle = (fit.extent.low[used] + fit.extent.high[used]) / 2
    etas = middle @ fit.coef[used] + np.log(list(_HAZARDS.values()))
    return np.exp(-fit.loss_type.mean(etas[:, None] + np.append(-np.inf, fit.baseline[1])))


def plot_survival(
    fit: Predictor, X: Any = None, offset: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw each row's probability of being still without its event, up to the last event seen.

    Parameters
    ----------
    fit : Fit
        Of the Cox family.
    X : array-like of shape (rows, p), optional
        Up to ten rows are named in a legend. By default the curves are those of a row in the middle
        of every feature's range, with no offset, and of half and twice its hazard.
    offset : array-like of shape (rows,), optional
        X's own. It is required with X if the fit had one.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if fit.baseline is None:
        raise FamilyError(
            f"A survival curve has no meaning for family={fit.family!r}: y is not a time."
        )
    times = np.append(0, fit.baseline[0])
    if X is not None:
        curves = fit.predict_survival(X, times, offset)
        index = X.index if hasattr(X, "iloc") else range(len(curves))
        names = [short_name(name if isinstance(name, str) else f"row {name}") for name in index]
    elif offset is not None:
        raise ValueError("offset belongs to the rows of X, so it has no effect without X.")
    else:
        curves, names = _reference_curves(fit), list(_HAZARDS)
    ax, is_crowd = axes_or_new(ax), len(curves) > _MOST_NAMED
    style: dict[str, Any] = {"color": "C0", "alpha": 0.3, "linewidth": 0.8} if is_crowd else {}
    lines = ax.step(times, curves.T, where="post", **style)
    ax.set(xlabel="time", ylabel="probability of no event yet", xlim=(0, None), ylim=(0, 1.02))
    if not is_crowd:
        for text in ax.legend(lines, names, frameon=False, fontsize="small").get_texts():
            text.set_parse_math(False)
    return ax
