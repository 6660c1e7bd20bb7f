"""An asymmetric Laplace law: the law's limit when both sides are steep.

It is exponential on each side of zero, and continuous there. In units in which the two sides' mean
sizes sum to 1, each side's mean size is also its probability, so one number fixes it: `negative`,
which is at most ½.
"""

from ewa_pymc.law.elementary import log
from ewa_pymc.law.quantile import above_and_below
from ewa_pymc.runtime.jit import inlined


@inlined
def laplace_draw(negative: float, tail: float) -> tuple[float, float]:
    """The point with this signed tail, and the log density there."""
    above = above_and_below(tail)[0]
    is_negative = above > 1.0 - negative
    length = -negative if is_negative else 1.0 - negative
    # Reciprocals, so that a loop over one law's draws has no division of its own.
    log_f = log(tail * (-1.0 / negative) if is_negative else above * (1.0 / (1.0 - negative)))
    return -length * log_f, log_f


@inlined
def laplace_slope(negative: float, u: float) -> float:
    """The log density's derivative."""
    return 1.0 / (negative - 1.0 if u > 0.0 else negative)


@inlined
def laplace_mean(negative: float) -> float:
    return 1.0 - 2.0 * negative


@inlined
def stein_kernel(negative: float, u: float) -> float:
    """The k with E[(u − mean)·g(u)] = E[k(u)·g′(u)] for every smooth g."""
    return negative * (1.0 - negative) + u * (1.0 - negative if u > 0.0 else -negative)
