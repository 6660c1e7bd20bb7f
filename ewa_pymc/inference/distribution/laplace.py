"""The asymmetric Laplace distribution: the Lasso distribution's limit when b − |m| ≫ √a.

f(u) = exp(u/κ) for u < 0 and exp(−u/(1 − κ)) for u > 0. In these units each side's mean size is
also its probability, so one number fixes it: κ, called `negative`, which is at most ½.
"""

from ewa_pymc.inference.distribution.elementary import log
from ewa_pymc.runtime.jit import inlined


@inlined
def laplace_draw(negative: float, tail: float) -> tuple[float, float]:
    """The point with this signed tail, and the log density there."""
    outward = tail + 1.0 if tail < -negative else tail  # the signed probability away from zero
    positive = outward > 0.0
    # Reciprocals, so that a loop over one distribution's draws has no division of its own.
    log_f = log(outward * (1.0 / (1.0 - negative) if positive else -1.0 / negative))
    return (negative - 1.0 if positive else negative) * log_f, log_f


@inlined
def laplace_slope(negative: float, u: float) -> float:
    """The log density's derivative."""
    return 1.0 / (negative - 1.0 if u > 0.0 else negative)
