"""The figures of the report and of the command. None is known to pyplot, so none needs closing."""

import base64
import io
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ewa_pymc.report.plots.calibration import plot_calibration
from ewa_pymc.report.plots.coefficients import plot_coefficients
from ewa_pymc.report.plots.inclusion import plot_inclusion
from ewa_pymc.report.plots.survival import plot_survival
from ewa_pymc.results.discoveries import DiscoveriesResult
from ewa_pymc.results.fit import FitResult
from ewa_pymc.results.predictor import Predictor

if TYPE_CHECKING:
    from ewa_pymc.results.study import Study

_WIDTH = 8.4
_PLOTTED = 20
_TRACED = 2  # each of ArviZ's panels is slow to draw


class Picture(NamedTuple):
    """A figure as a data URI, with its caption."""

    source: str
    caption: str


def new_figure(height: float, width: float = _WIDTH) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def _plain_ticks(axis: Axis) -> None:
    """Powers of ten crowd each other, and are slow to typeset."""
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def picture(figure: Figure, caption: str) -> Picture:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=140, metadata={"Software": None})
    return Picture(f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}", caption)


def coefficients_picture(fit: FitResult) -> Picture:
    """The largest coefficients beside the Lasso's."""
    shown = min(_PLOTTED, len(fit.coef))
    figure = new_figure(2.1 + 0.22 * shown)
    plot_coefficients(fit, shown, ax=figure.subplots())
    which = f"The {shown} largest coefficients" if shown < len(fit.coef) else "The coefficients"
    return picture(
        figure, f"{which}, each per standard deviation of its column, beside the Lasso's."
    )


def predictions_picture(fit: Predictor) -> Picture | None:
    """The calibration of probabilities, or survival curves; none for the other families."""
    if fit.classes:
        plot_calibration(fit, (figure := new_figure(3.8)).subplots())
        caption = (
            "The rows, in bins by their held-out probability. If those probabilities "
            "can be taken at face value, the points lie near the diagonal."
        )
    elif fit.baseline is not None:
        plot_survival(fit, ax=(figure := new_figure(3.4)).subplots())
        caption = (
            "The fitted survival of a row in the middle of every feature's range"
            f"{', with an offset of 0' * fit.needs_offset}. The other two curves show what a "
            "hazard ratio of ½ or 2 does to it."
        )
    else:
        return None
    return picture(figure, caption)


def inclusion_figure(found: DiscoveriesResult) -> Figure:
    """The inclusion probabilities, with the sets marked."""
    figure = new_figure(3.8)
    plot_inclusion(found, figure.subplots())
    return figure


def inclusion_picture(found: DiscoveriesResult) -> Picture:
    """That figure, for the report."""
    return picture(inclusion_figure(found), "Each column's probability of being a signal.")


def risk_picture(fit: FitResult) -> Picture:
    """The held-out loss at each λ that was tried."""
    lams, risk, error = fit.risk_curve.T
    figure = new_figure(3)
    ax = figure.subplots()
    ax.fill_between(lams, risk - error, risk + error, alpha=0.2, linewidth=0)
    ax.plot(lams, risk, marker=".")
    ax.axvline(fit.lam, color="0.3", linestyle="--", linewidth=1)
    ax.set(xscale="log", xlabel="λ", ylabel=f"held-out {fit.loss_type.risk_name}")
    decades = np.log10(lams.max() / lams.min())
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 3 else (1,)))
    _plain_ticks(ax.xaxis)
    return picture(
        figure,
        "The held-out loss at each λ tried, give or take one standard error. "
        "The dashed line is this fit's λ.",
    )


def _chains_picture(fit: FitResult, chains: int, has_energy: bool) -> Picture:
    from ewa_pymc.report.plots.chains import plot_energy, plot_rank, plot_trace

    top, rows = min(_TRACED, len(fit.coef)), 1 + (chains > 1) + has_energy
    figure = new_figure(2.2 * rows)
    grid = figure.add_gridspec(rows, top)
    plot_trace(fit, top, [figure.add_subplot(grid[0, k]) for k in range(top)])
    caption = "ArviZ's plots, for the worst-sampled coefficients. Traces: chains should look alike."
    if chains > 1:
        plot_rank(fit, top, [figure.add_subplot(grid[1, k]) for k in range(top)])
        caption += " Ranks: the lines should stay near zero."
    if has_energy:
        plot_energy(fit, figure.add_subplot(grid[-1, :]))
        caption += " Energy: the two curves should be about as wide."
    return picture(figure, caption)


def draws_picture(fit: FitResult) -> Picture | None:
    """The evidence on the draws, if there are any."""
    if fit.idata is None:
        return None
    if "importance" not in fit.idata.children:
        sizes = fit.idata["posterior"].sizes
        if "rhat_max" not in fit.diagnostics.statistics:  # too few draws to judge, or to plot
            return None
        has_energy = "energy" in fit.idata.children.get("sample_stats", ())
        return _chains_picture(fit, sizes["chain"], has_energy)
    # Resampled draws are independent whatever went wrong, so only the weights are evidence.
    log_weights = fit.idata["importance"]["log_weight"].to_numpy()
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.mean()
    figure = new_figure(2.6)
    ax = figure.subplots()
    ax.stairs(*np.histogram(weights, 80, (0, max(2, weights.max()))), fill=True)
    ax.set(xlabel="weight ÷ mean weight", ylabel="draws", yscale="log", ylim=(0.5, None))
    _plain_ticks(ax.yaxis)
    return picture(figure, "The importance weights. They should gather near 1, with no long tail.")


def risk_figure(study: "Study") -> Figure:
    """A study's held-out loss, as curves and as a map."""
    from ewa_pymc.report.plots.risk import plot_risk_curves, plot_risk_map

    figure = new_figure(4.4, width=12)
    curves, surface = figure.subplots(1, 2)
    plot_risk_curves(study, curves)
    plot_risk_map(study, surface)
    return figure


def paths_figure(study: "Study") -> Figure:
    """A study's largest coefficients against λ."""
    from ewa_pymc.report.plots.paths import plot_paths

    figure = new_figure(4.8)
    plot_paths(study, ax=figure.subplots())
    return figure
