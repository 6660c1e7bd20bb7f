"""ArviZ's trace, rank and energy plots, on the caller's axes and for the worst coefficients."""

import warnings
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ewa_pymc.data import checks
from ewa_pymc.report.plots.axes import axes_or_new, short_name
from ewa_pymc.results.fit import FitResult
from ewa_pymc.runtime.types import Array

_PANEL_COLUMNS = 2


def _collection(data: xr.Dataset, axes: Array, dim: str, **aes: list[str]) -> Any:
    """An ArviZ plot collection that draws each position along `dim` on one of our axes."""
    from arviz_plots import PlotCollection

    grid = xr.Dataset(
        {"figure": np.array(axes[0].figure, dtype=object), "plot": (dim, axes)}, {dim: data[dim]}
    )
    return PlotCollection(data, xr.DataTree(grid), aes=aes, backend="matplotlib")


def _worst_draws(fit: FitResult, top: int) -> xr.DataTree:
    """The draws of the coefficients that the verdict names, then of the largest."""
    if fit.idata is None:
        raise ValueError(f"A fit by {fit.method!r} has no draws to plot. Use method='nuts'.")
    top = checks.count("top", top, 1)
    largest = fit.largest(top)
    named = [name for name in fit.diagnostics.worst if name in fit.features]
    names = list(dict.fromkeys(named + [fit.features[j] for j in largest]))[:top]
    groups = {"posterior": fit.idata["posterior"].to_dataset()[["beta"]].sel(feature=names)}
    if "sample_stats" in fit.idata.children:
        groups["sample_stats"] = fit.idata["sample_stats"].to_dataset()
    return xr.DataTree.from_dict(groups)


def _panels(count: int, ax: Any) -> Array:
    if ax is None:
        columns = min(count, _PANEL_COLUMNS)
        rows = -(-count // columns)
        figure = plt.figure(figsize=(4.2 * columns, 2.2 * rows), layout="constrained")
        ax = [figure.add_subplot(rows, columns, k + 1) for k in range(count)]
    axes = np.ravel(ax)
    if len(axes) < count:
        raise ValueError(f"ax holds {len(axes)} axes for {count} coefficients. Lower top.")
    return axes[:count]


def _by_coefficient(plot: Any, fit: FitResult, top: int, ax: Any, visuals: dict[str, Any]) -> Array:
    draws = _worst_draws(fit, top)
    posterior = draws["posterior"].to_dataset()
    axes = _panels(posterior.sizes["feature"], ax)
    collection = _collection(posterior, axes, "feature", color=["chain"], overlay=["chain"])
    with warnings.catch_warnings():  # the verdict has said so, and these plots are to show why
        warnings.filterwarnings("ignore", "At least one parameter has an ESS below", UserWarning)
        plot(draws, plot_collection=collection, visuals=visuals | {"title": False})
    for panel, name in zip(axes, posterior["feature"].to_numpy(), strict=True):
        panel.set_title(short_name(name), parse_math=False)
    return axes


def plot_trace(fit: FitResult, top: int = 4, ax: Any = None) -> Array:
    """Draw each chain's draws, with a tick at each divergence. Chains should look alike.

    Parameters
    ----------
    fit : Fit
    top : int
        How many coefficients: those in ``fit.diagnostics.worst``, then the largest.
    ax : sequence of matplotlib.axes.Axes, optional
        One for each coefficient.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
    """
    from arviz_plots import plot_trace as draw

    return _by_coefficient(draw, fit, top, ax, {"trace": {"width": 0.5, "alpha": 0.7}})


def plot_rank(fit: FitResult, top: int = 4, ax: Any = None) -> Array:
    """Draw how far each chain's ranks are from uniform. Lines should stay near zero.

    ArviZ marks the stretches that fail its test of uniformity.

    Parameters
    ----------
    fit, top, ax
        As in `trace`.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
    """
    from arviz_plots import plot_rank as draw

    if fit.idata is not None and fit.idata["posterior"].sizes["chain"] < 2:
        raise ValueError("A rank plot compares chains, but this fit has only one.")
    return _by_coefficient(draw, fit, top, ax, {})


def plot_energy(fit: FitResult, ax: Axes | None = None) -> Axes:
    """Draw NUTS's energy beside its change from draw to draw. The two should be about as wide.

    Parameters
    ----------
    fit : Fit
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    from arviz_plots import plot_energy as draw

    if fit.idata is None or "energy" not in fit.idata.children.get("sample_stats", ()):
        raise ValueError(f"A fit by {fit.method!r} has no energies to plot. Use method='nuts'.")
    ax = axes_or_new(ax, height=3)
    kinds = ["marginal", "transition"]
    layout = xr.Dataset(
        {"Energy": (("column", "energy"), np.zeros((1, 2)))},
        {"column": ["energy"], "energy": kinds},
    )
    collection = _collection(layout, np.array([ax]), "column", color=["energy"])
    hidden: Any = {"legend": False, "title": False}
    draw(fit.idata, plot_collection=collection, show_bfmi=False, visuals=hidden)
    ax.legend(ax.lines[-2:], kinds)
    ax.set_xlabel("energy, centred")
    if "bfmi_min" in fit.diagnostics.statistics:
        ax.set_title(f"Least E-BFMI of a chain: {fit.diagnostics.statistics['bfmi_min']:.2f}")
    return ax
