"""What the rest of the package asks of a family's loss.

The criterion is V(β) = [Σ w_i ℓ(y_i, η_i) + nλ Σ f_j|β_j|]/σ², where η is the linear predictor,
any offset included. In every method η and the weights have the rows on their last axis, and may
have a leading axis of folds.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ewa_pymc.runtime.types import Array


class Expansion(NamedTuple):
    """Σ w·ℓ, with its slope and its curvature in each row's η."""

    value: Array
    slope: Array
    curvature: Array


@dataclass(frozen=True)
class Loss(ABC):
    """A family's loss on the response `y`."""

    y: Array

    name: ClassVar[str]
    risk_name: ClassVar[str]  # of the mean held-out loss
    ratio_name: ClassVar[str] = ""  # of exp(β), where that has a meaning
    is_quadratic: ClassVar[bool] = False  # least squares is then exact
    is_shift_invariant: ClassVar[bool] = False  # there is then no intercept
    least_sigma: ClassVar[float] = 0.0
    has_sigma: ClassVar[bool] = True  # or else σ = 1
    # Of the null model's loss: a search for λ ends at a fit whose own loss is this small. Where the
    # outcomes separate, a smaller λ only scales β up, and turns the loss into a hard constraint.
    negligible_risk: ClassVar[float] = 1e-2

    def on(self, rows: Array) -> Self:
        """The loss of some of the rows."""
        return replace(self, y=self.y[rows])

    def at_sigma(self, sigma: float) -> Self:
        """The loss at this noise scale: itself, unless its shape depends on σ."""
        return self

    @abstractmethod
    def check(self) -> None:
        """Raise a ValueError that names the cause if y does not suit the family."""

    @abstractmethod
    def expansion(self, eta: Array, weights: Array) -> Expansion:
        """The loss to second order."""

    @abstractmethod
    def symbolic(self, eta: Any, weights: Array) -> Any:
        """Σ w·ℓ as a PyTensor expression, equal to `expansion`'s value."""

    @abstractmethod
    def held_out_losses(self, eta: Array, weights: Array, held_out: Array) -> Array:
        """The loss of each row in the mask `held_out`, given a fit to the others."""

    @staticmethod
    @abstractmethod
    def mean(eta: Array) -> Array:
        """The prediction on the response's scale."""

    @property
    def table(self) -> Array:
        """What `losses.compiled` needs of this loss, with a column for each row."""
        return self.y[None]

    def first_intercept(self, offset: Array, weights: Array) -> float:
        """A start for the null model."""
        return 0.0

    def times_hessian(self, columns: Array, eta: Array, weights: Array) -> Array:
        """Each of (columns, rows) times the Hessian in η."""
        return columns * self.expansion(eta, weights).curvature

    def information(self, eta: Array, weights: Array) -> Array:
        """The curvature averaged over the noise, for confidence intervals."""
        return self.expansion(eta, weights).curvature

    def dispersion(self, eta: Array, weights: Array) -> float:
        """σ², if η were the truth."""
        return 1.0

    def scores(self, eta: Array, weights: Array) -> dict[str, float]:
        """The measures of predictions that the family's users expect, by name."""
        return {}

    def has_finite_fit(self, columns: Array) -> bool:
        """Whether the loss rises in every direction that these unpenalised columns span."""
        return True


class RowLoss(Loss):
    """A loss that is a sum over rows."""

    risk_factor: ClassVar[float] = 2.0  # the held-out loss is this multiple of ℓ

    @abstractmethod
    def values(self, eta: Array) -> Array:
        """Each row's ℓ, less its least value over η."""

    @abstractmethod
    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        """Each row's ℓ′ and ℓ″."""

    def expansion(self, eta: Array, weights: Array) -> Expansion:
        slope, curvature = self.derivatives(eta)
        return Expansion(np.vecdot(weights, self.values(eta)), weights * slope, weights * curvature)

    def held_out_losses(self, eta: Array, weights: Array, held_out: Array) -> Array:
        return self.risk_factor * self.values(eta)[held_out]

    def is_likelihood(self, sigma: float, weights: Array) -> bool:
        """Whether exp(−w·ℓ/σ²) is proportional to a density of y, which the next two then give."""
        return False

    def log_likelihood(self, eta: Array, sigma: float, weights: Array) -> Array:
        """Each row's log density, with its constants."""
        raise NotImplementedError

    def replicate(
        self, eta: Array, sigma: float, weights: Array, rng: np.random.Generator
    ) -> Array:
        """A draw of y."""
        raise NotImplementedError

    @staticmethod
    def misses(y: Array, predicted: Array) -> Array:
        """Residuals on a scale on which their spread does not depend on the mean."""
        return y - predicted

    @staticmethod
    def within(predicted: Array, reach: Array) -> Array:
        """The least and the greatest y whose miss is at most `reach` in size."""
        return np.column_stack([predicted - reach, predicted + reach])
