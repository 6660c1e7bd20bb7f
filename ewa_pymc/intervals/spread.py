"""How the size of a miss changes with the linear predictor, for normalised conformal intervals.

The mean size is proportional to 1 + θ·t, where t runs from −1 to 1 between the 5% and 95% quantiles
of the held-out η, and is level beyond them. θ is its posterior mean under a Gamma quasi-likelihood
(Wedderburn 1974), with most of the prior on θ = 0, so that equal noise keeps equal widths.
"""

import numpy as np
from scipy.special import softmax

from ewa_pymc.runtime.types import Array

_ENDS = (0.05, 0.95)
_SLOPES = np.linspace(-0.9, 0.9, 37)  # θ: one end is at most 19 times as wide as the other
_LEVEL_PRIOR = 0.75
_LEAST_DISPERSION = np.pi / 2 - 1  # that of the size of Gaussian noise


def level_spread() -> Array:
    return np.array([[0.0, 1.0], [1.0, 1.0]])


def fit_spread(eta: Array, sizes: Array, units: int) -> Array:
    """Two values of η, and the relative size of a miss at each. Its mean over the rows is 1."""
    ends = np.quantile(eta, _ENDS)
    if ends[0] == ends[1] or not sizes.any():
        return level_spread()
    position = np.interp(eta, ends, [-1, 1])
    scales = 1 + _SLOPES[:, None] * position
    ratios = sizes / scales
    means = ratios.mean(axis=1)
    profile = -np.log(scales).mean(axis=1) - np.log(means)
    best = profile.argmax()
    dispersion = max(np.var(ratios[best] / means[best]), _LEAST_DISPERSION)
    prior = np.full(len(_SLOPES), (1 - _LEVEL_PRIOR) / (len(_SLOPES) - 1))
    prior[len(_SLOPES) // 2] = _LEVEL_PRIOR
    slope = softmax(np.log(prior) + units * profile / dispersion) @ _SLOPES
    return np.array([ends, np.array([1 - slope, 1 + slope]) / (1 + slope * position.mean())])
