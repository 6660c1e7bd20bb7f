"""The training rows' held-out predictions, residuals and leverages."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Annotation

from ewa_pymc.intervals.rows import OUTLYING, leverage_limit
from ewa_pymc.losses.families import FamilyError
from ewa_pymc.report.plots.axes import axes_or_new, short_name
from ewa_pymc.results.predictor import Predictor

if TYPE_CHECKING:
    import pandas as pd

_MOST_NAMED = 8
_LABEL = np.array([0.08, 0.05])  # the shares of the width and the height that a name takes
_GUIDE: dict[str, Any] = {"color": "0.5", "linewidth": 0.8, "zorder": 0}
_PREDICTED = {"binomial": "probability", "poisson": "count", "cox": "log relative risk"}


def _scatter(ax: Axes, table: "pd.DataFrame", x: str, y: str, names: bool) -> None:
    """Outliers are red, and rows of high leverage are triangles."""
    for (outlier, high), rows in table.groupby(["outlier", "high_leverage"]):
        ax.plot(
            rows[x],
            rows[y],
            "^" if high else "o",
            color="C3" if outlier else "C1" if high else "C0",
            markersize=5 if outlier or high else 3.5,
            alpha=0.9 if outlier or high else 0.55,
            markeredgewidth=0,
        )
    unusual = table.query("outlier or high_leverage")
    shown = unusual.sort_values("residual", key=abs, ascending=False)[: _MOST_NAMED * names]
    middle, room = (table[x].min() + table[x].max()) / 2, np.ptp(table[[x, y]].to_numpy(), axis=0)
    labels: list[Annotation] = []
    for name, across, up in zip(shown.index, shown[x], shown[y], strict=True):
        taken = (abs(np.subtract(text.xy, (across, up))) < _LABEL * room for text in labels)
        if any(map(np.all, taken)):
            continue
        side = -1 if across > middle else 1
        label = ax.annotate(
            short_name(name),
            (across, up),
            (4 * side, 2),
            textcoords="offset points",
            horizontalalignment="left" if side > 0 else "right",
            fontsize="x-small",
            parse_math=False,
        )
        labels.append(label)


def _residual_axis(fit: Predictor, ax: Axes) -> None:
    ax.axhline(0, **_GUIDE)
    for limit in (-OUTLYING, OUTLYING):
        ax.axhline(limit, linestyle="--", **_GUIDE)
    ax.set_ylabel("held-out residual, in sds" if fit.loss_type.has_sigma else "deviance residual")


def _prediction_label(fit: Predictor) -> str:
    return f"held-out {_PREDICTED.get(fit.family, 'prediction')}"


def plot_predictions(fit: Predictor, names: bool = False, ax: Axes | None = None) -> Axes:
    """Draw each row's held-out prediction against its observed response, with their R².

    Outliers are red, and rows of high leverage are triangles; see ``fit.held_out``.

    Parameters
    ----------
    fit : Fit or Average
        Of a number or a count.
    names : bool
        Whether to name the most unusual rows.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    from sklearn.metrics import r2_score

    if not fit.loss_type.has_sigma:
        instead = "calibration" if fit.classes else "survival"
        raise FamilyError(
            f"plots.predictions has no meaning for family={fit.family!r}. Use plots.{instead}."
        )
    table, ax, found = fit.held_out(), axes_or_new(ax), fit.validation.value
    _scatter(ax, table, "observed", "predicted", names)
    ax.axline((table["observed"].mean(),) * 2, slope=1, **_GUIDE)
    r2 = found.scores.get("r2", r2_score(table["observed"], table["predicted"]))
    ax.set(xlabel="observed", ylabel=_prediction_label(fit))
    ax.set_title(f"R² = {r2:.3f}, root mean squared error {found.mse**0.5:.3g}", fontsize="medium")
    return ax


def plot_residuals(fit: Predictor, names: bool = False, ax: Axes | None = None) -> Axes:
    """Draw each row's held-out residual against its prediction. Outliers lie beyond the dashes.

    Parameters
    ----------
    fit : Fit or Average
    names, ax
        As in `predictions`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    table, ax = fit.held_out(), axes_or_new(ax)
    if fit.baseline is not None:
        table["predicted"] = np.log(table["predicted"])
    _scatter(ax, table, "predicted", "residual", names)
    _residual_axis(fit, ax)
    ax.set_xlabel(_prediction_label(fit))
    return ax


def plot_leverage(fit: Predictor, names: bool = False, ax: Axes | None = None) -> Axes:
    """Draw each row's held-out residual against its leverage, with the limit on each as dashes.

    Parameters
    ----------
    fit : Fit or Average
    names, ax
        As in `predictions`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    table, ax = fit.held_out(), axes_or_new(ax)
    _scatter(ax, table, "leverage", "residual", names)
    _residual_axis(fit, ax)
    limit = leverage_limit(table["leverage"].to_numpy())
    ax.axvline(limit, linestyle="--", **_GUIDE)
    ax.set(xlabel="leverage", xlim=(0, None))
    return ax
