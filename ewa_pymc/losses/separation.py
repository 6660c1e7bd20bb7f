"""Whether a maximum-likelihood fit exists, by a linear programme (Albert and Anderson 1984)."""

import numpy as np

from ewa_pymc.runtime.types import Array


def is_separable(gains: Array, fixed: Array | None = None) -> bool:
    """Whether some direction u has gains·u ≥ 0 in every row and > 0 in one, with fixed·u = 0.

    Along such a direction the loss falls for ever.
    """
    from scipy.optimize import LinearConstraint, milp

    rules = [LinearConstraint(gains, 0, 1)]
    if fixed is not None:
        rules.append(LinearConstraint(fixed, 0, 0))
    best = milp(-gains.sum(axis=0), bounds=(-np.inf, np.inf), constraints=rules)
    return bool(best.success and best.fun < -0.5)  # the greatest sum is either 0 or at least 1
