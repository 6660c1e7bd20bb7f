"""Coefficients against λ, with their credible spreads, over the Lasso's."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ewa_pymc.data import checks
from ewa_pymc.report.plots.axes import axes_or_new, effect_label, short_name
from ewa_pymc.results.study import Study


def _chosen_temperature(study: Study, temperature: float | None) -> float:
    held = np.atleast_1d(study["temperature"])
    if temperature is None:
        return float(held[held > 0].min()) if held.any() else 0.0
    wanted, held = checks.positive("temperature", temperature, or_zero=True), np.union1d(0, held)
    nearest = held[np.argmin(abs(held - wanted))]
    if abs(nearest - wanted) > 0.01 * wanted:  # lets a value be typed as it was printed
        listed = ", ".join(f"{value:.3g}" for value in held)
        raise ValueError(f"temperature must be one of the study's ({listed}), not {wanted:g}.")
    return float(nearest)


def plot_paths(
    study: Study,
    temperature: float | None = None,
    features: int | Sequence[str] = 8,
    ax: Axes | None = None,
) -> Axes:
    """Draw coefficients against λ at one T, with credible bands, over the Lasso's dashed paths.

    Each is multiplied by its column's standard deviation, so that they share one axis. A grey
    area holds all the coefficients that are not drawn.

    Parameters
    ----------
    study : Study
    temperature : float, optional
        One of the study's. By default, the lowest above zero.
    features : int or sequence of str
        Which coefficients: by name, or how many of the largest at the best λ.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    temperature, grid = _chosen_temperature(study, temperature), study.with_lasso()
    curves, names = grid.sel(temperature=temperature), study.indexes["feature"]
    lams, scale = grid["lam"].to_numpy(), study["scale"].to_numpy()
    coef, lower, upper = (curves[name].to_numpy() * scale for name in ("coef", "lower", "upper"))
    lasso = grid["coef"][0].to_numpy() * scale
    best = np.argmin(curves["risk"].fillna(np.inf).to_numpy())
    if isinstance(features, str):
        features = [features]
    if np.ndim(features):
        shown = names.get_indexer(features)
        if (shown < 0).any():
            raise ValueError(f"The study has no feature {np.array(features)[shown < 0][0]!s}.")
    else:
        shown = np.argsort(-abs(coef[best]), kind="stable")[: checks.count("features", features, 1)]

    ax = axes_or_new(ax)
    entries: list[tuple[Artist, str]] = []
    for k, j in enumerate(shown):
        ax.fill_between(lams, lower[:, j], upper[:, j], color=f"C{k}", alpha=0.15, linewidth=0)
        ax.plot(lams, lasso[:, j], "--", color=f"C{k}", linewidth=0.9)
        entries.append((ax.plot(lams, coef[:, j], color=f"C{k}")[0], short_name(names[j])))
    entries.append((Line2D([], [], color="0.3", linestyle="--", linewidth=0.9), "Lasso"))
    if (rest := np.delete(coef, shown, axis=1)).size:
        area = ax.fill_between(lams, rest.min(1), rest.max(1), color="0.88", linewidth=0, zorder=0)
        entries.append((area, f"{rest.shape[1]} others"))
    entries.append((ax.axvline(lams[best], color="0.4", linestyle=":", linewidth=1), "best λ"))
    if (failed := ~curves["ok"].to_numpy()).any():
        marks = ax.plot(lams[failed], np.zeros(failed.sum()), "x", color="0.2", markersize=4)
        entries.append((marks[0], "not ok"))

    ax.set(xscale="log", xlabel="λ", ylabel=effect_label(study.attrs.get("family", "gaussian")))
    ax.set_title(f"T = {temperature:.3g}, with {study.attrs['prob']:.0%} credible spreads")
    handles, labels = zip(*entries, strict=True)
    legend = ax.legend(
        handles, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small"
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return ax
