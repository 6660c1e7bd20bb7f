"""The true loss as a function of the working problem's residual, which makes the samplers exact.

Let r = −X̃(θ − EP's mean), in the working problem's rows. Apart from terms that are linear in θ,
that problem's log density has g(r) = −‖r‖²/2. The true one has in its place

    g(r) = −[L(η₀ + Δ) − L(η₀) + ρᵀΔ]/(σ²T)

where L is the loss, η₀ the linear predictor at EP's mean, Δ = Mr its change, and ρ the sites' pull
at η₀. So however rough the sites are, the samplers' target is π_T itself.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.losses.compiled import COMPILED, value_and_slope
from ewa_pymc.losses.loss import Loss
from ewa_pymc.runtime.jit import kernel
from ewa_pymc.runtime.types import Array

QUADRATIC = -1  # the kind of a loss that the working problem holds exactly


class TrueLoss(NamedTuple):
    """The weights and the pull are divided by σ²T."""

    loss: Loss
    weights: Array
    eta: Array
    pull: Array
    to_eta: Array  # Mᵀ: (the working problem's rows, the data's rows)

    @property
    def level(self) -> Array:
        return self.loss.expansion(self.eta, self.weights).value

    def of_batch(self, residuals: Array) -> tuple[Array, Array]:
        """g(r) and −∇g(r), for each column r."""
        change = residuals.T @ self.to_eta
        value, slope, _ = self.loss.expansion(self.eta + change, self.weights)
        return self.level - value - change @ self.pull, self.to_eta @ (slope + self.pull).T


def kernel_arguments(true_loss: TrueLoss | None) -> tuple[int, Array, Array]:
    """The first arguments of `data_term`."""
    if true_loss is None:
        return QUADRATIC, np.empty((0, 0)), np.empty((0, 0))
    loss, weights, eta, pull, to_eta = true_loss
    rows = np.vstack([weights, eta, pull, np.full(len(eta), true_loss.level), loss.table])
    return COMPILED.index(loss.name), rows, np.ascontiguousarray(to_eta)


@kernel
def data_term(kind: int, rows: Array, to_eta: Array, residual: Array) -> tuple[float, Array]:
    """g(r) and −∇g(r), for one r."""
    if kind == QUADRATIC:
        return -0.5 * np.dot(residual, residual), residual
    weights, eta, pull, level = rows[0], rows[1], rows[2], rows[3, 0]
    change = np.dot(residual, to_eta)
    value, slope = value_and_slope(kind, rows[4:], weights, eta + change)
    return level - value - np.dot(change, pull), np.dot(to_eta, slope + pull)
