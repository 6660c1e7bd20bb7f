"""A study's risk and its H, over λ and T."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm

from ewa_pymc.losses.families import FAMILIES, FamilyError
from ewa_pymc.report.plots.axes import axes_or_new
from ewa_pymc.results.study import Study
from ewa_pymc.runtime.types import Array

_EXCESS_LEVELS = (0, 2, 5, 10, 20, 50, 100)  # percent above the least risk
_HEADROOM = 3  # times the least risk: the plateau of the empty model would flatten the valleys


def _label(temperature: float) -> str:
    return f"T = {temperature:.3g}" if temperature else "Lasso"


def _colours(temperatures: Array) -> list[tuple[float, ...]]:
    """Black for the Lasso, then from cold to warm."""
    warm = colormaps["plasma"](np.linspace(0.1, 0.8, np.count_nonzero(temperatures)))
    return [(0.0, 0.0, 0.0)] * int(0 in temperatures) + [tuple(colour) for colour in warm]


def _legend(ax: Axes) -> None:
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")


def plot_risk_curves(study: Study, ax: Axes | None = None) -> Axes:
    """Draw the held-out loss against λ for each T. A wide valley means a robust T.

    A large dot marks each line's least, with its standard error.

    Parameters
    ----------
    study : Study
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    grid, ax = study.with_lasso(), axes_or_new(ax)
    lams, temperatures = grid["lam"].to_numpy(), grid["temperature"].to_numpy()
    risks, errors = grid["risk"].to_numpy(), grid["loo_se"].to_numpy()
    for k, colour in enumerate(_colours(temperatures)):
        ax.plot(lams, risks[k], color=colour, label=_label(temperatures[k]))
        best = np.argmin(np.nan_to_num(risks[k], nan=np.inf))
        ax.errorbar(lams[best], risks[k, best], errors[k, best], fmt="o", color=colour, lw=0.7)
    rows, columns = np.nonzero(~grid["ok"].to_numpy())
    if rows.size:
        ax.plot(lams[columns], risks[rows, columns], "x", color="0.4", ms=4, label="not ok")
    top = max(_HEADROOM * np.nanmin(risks), 1.2 * float(grid["risk"].min("lam").max()))
    if np.nanmax(risks) > top > 0:
        ax.set_ylim(0.5 * np.nanmin(risks), top)
    ax.set(
        xscale="log",
        xlabel="λ",
        ylabel=f"held-out {FAMILIES[study.attrs.get('family', 'gaussian')].risk_name}",
    )
    _legend(ax)
    return ax


def _log_edges(lams: Array) -> Array:
    x = np.log(lams)
    half = np.diff(x) / 2 if len(x) > 1 else np.array([0.5])
    return np.exp(np.concatenate([x[:1] - half[0], x[:-1] + half, x[-1:] + half[-1]]))


def plot_risk_map(study: Study, ax: Axes | None = None) -> Axes:
    """Colour each cell of λ × T by how far its held-out loss is above the least.

    Parameters
    ----------
    study : Study
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    grid = study.with_lasso()
    lams, temperatures = grid["lam"].to_numpy(), grid["temperature"].to_numpy()
    risks, ax = grid["risk"].to_numpy(), axes_or_new(ax)
    excess = 100 * (risks / max(np.nanmin(risks), np.finfo(float).tiny) - 1)
    mesh = ax.pcolormesh(
        _log_edges(lams),
        np.arange(len(temperatures) + 1) - 0.5,
        excess,
        cmap="YlGnBu_r",
        norm=BoundaryNorm(_EXCESS_LEVELS, 256, extend="max"),
    )
    ax.figure.colorbar(mesh, ax=ax, label="held-out loss, % above the least")
    row, column = np.unravel_index(np.nanargmin(risks), risks.shape)
    ax.plot(lams[column], row, "*", color="white", mec="black", ms=13, label="least")
    rows, columns = np.nonzero(~grid["ok"].to_numpy())
    if rows.size:
        ax.plot(lams[columns], rows, "x", color="tab:red", ms=4, label="not ok")
    ax.set_yticks(range(len(temperatures)), [_label(T) for T in temperatures])
    ax.set(xscale="log", xlabel="λ")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize="small")
    return ax


def plot_h_bound(study: Study, ax: Axes | None = None) -> Axes:
    """Draw H against λ for each T, under its bound pτ = pσ²T/n.

    The aggregate's oracle bound is the Lasso's plus 2H.

    Parameters
    ----------
    study : Study
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if "H" not in study:
        raise FamilyError(
            f"H has no meaning for family={study.attrs['family']!r}: the oracle bounds are for "
            "the Gaussian loss alone."
        )
    temperatures = np.atleast_1d(study["temperature"])
    heights = study["H"].to_numpy().reshape(len(temperatures), -1)[temperatures > 0]
    temperatures = temperatures[temperatures > 0]
    if not temperatures.size:
        raise ValueError("H is zero at T = 0, and this study has no other temperature.")
    ax = axes_or_new(ax)
    bounds = study.sizes["feature"] * study.attrs["sigma"] ** 2 * temperatures / study.attrs["n"]
    for k, colour in enumerate(_colours(temperatures)):
        ax.plot(study["lam"], heights[k], color=colour, label=_label(temperatures[k]))
        ax.axhline(bounds[k], color=colour, linestyle="--", linewidth=0.8)
    ax.plot([], [], "--", color="0.4", linewidth=0.8, label="bound pτ")
    ax.set(xscale="log", yscale="log", xlabel="λ", ylabel="H")
    _legend(ax)
    return ax
