"""The families, by name."""

from ewa_pymc.losses.binomial import Binomial
from ewa_pymc.losses.cox import Cox
from ewa_pymc.losses.gaussian import Gaussian
from ewa_pymc.losses.huber import Huber
from ewa_pymc.losses.loss import Loss
from ewa_pymc.losses.poisson import Poisson

FAMILIES: dict[str, type[Loss]] = {
    loss.name: loss for loss in (Gaussian, Binomial, Poisson, Cox, Huber)
}


class FamilyError(ValueError, AttributeError):
    """What was asked for has no meaning for this family. ``hasattr`` takes it for absence."""
