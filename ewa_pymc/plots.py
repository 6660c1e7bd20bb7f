"""Plots of results. Each takes matplotlib axes as ``ax``, and returns them."""

from ewa_pymc.report.plots.calibration import plot_calibration as calibration
from ewa_pymc.report.plots.chains import plot_energy as energy
from ewa_pymc.report.plots.chains import plot_rank as rank
from ewa_pymc.report.plots.chains import plot_trace as trace
from ewa_pymc.report.plots.coefficients import plot_coefficients as coefficients
from ewa_pymc.report.plots.held_out import plot_leverage as leverage
from ewa_pymc.report.plots.held_out import plot_predictions as predictions
from ewa_pymc.report.plots.held_out import plot_residuals as residuals
from ewa_pymc.report.plots.inclusion import plot_inclusion as inclusion
from ewa_pymc.report.plots.paths import plot_paths as paths
from ewa_pymc.report.plots.risk import plot_h_bound as h_bound
from ewa_pymc.report.plots.risk import plot_risk_curves as risk_curves
from ewa_pymc.report.plots.risk import plot_risk_map as risk_map
from ewa_pymc.report.plots.spectrum import plot_spectrum as spectrum
from ewa_pymc.report.plots.survival import plot_survival as survival

__all__ = [
    "calibration",
    "coefficients",
    "energy",
    "h_bound",
    "inclusion",
    "leverage",
    "paths",
    "predictions",
    "rank",
    "residuals",
    "risk_curves",
    "risk_map",
    "spectrum",
    "survival",
    "trace",
]
