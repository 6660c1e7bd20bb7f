"""Plots of fits and studies. Each takes matplotlib axes as ``ax``, and returns them."""

from ewa_pymc.presentation.chains import plot_energy as energy
from ewa_pymc.presentation.chains import plot_rank as rank
from ewa_pymc.presentation.chains import plot_trace as trace
from ewa_pymc.presentation.coefficients import plot_coefficients as coefficients

__all__ = ["coefficients", "energy", "rank", "trace"]
