"""Posterior moments from weighted draws, with the mean corrected by a control variate.

    mean = Σ w_i (δ_i − C h_i) / Σ w_i

h holds the Stein terms of `sums`, whose mean is zero, and C is the map's linear part. For a
Gaussian posterior δ = Ch, and no error is left. Inactive coordinates get their plain mean.
The Monte Carlo error comes from the spread of bins of draws, as in the method of batch means.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.inference.samplers.sums import Sums
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.inference.transport.triangular import CENTRE
from ewa_pymc.runtime.jit import summing_kernel
from ewa_pymc.runtime.types import Array

_UNSEEN = 3  # an event of probability 3/draws is missed one time in twenty
# Standard errors by which the corrected mean may differ from the plain one. Chance must not reach
# it on any of 10⁵ coefficients, or the very plain means that most need correcting would be kept.
_AGREEMENT = 7


class Estimate(NamedTuple):
    """Per coefficient."""

    mean: Array
    sd: Array
    mcse: Array
    prob_positive: Array


@summing_kernel
def _carry(x: Array, w: Array, gain: Array, stein: Array) -> None:
    """Add to each step's term the linear effect of the earlier ones, as the map does to draws."""
    residual = np.zeros((len(stein), x.shape[1]))
    for j in range(len(x)):
        for k in range(len(stein)):
            shift = 0.0
            for i in range(x.shape[1]):
                shift += w[j, i] * residual[k, i]
            stein[k, j] = term = stein[k, j] + gain[j] * shift
            for i in range(x.shape[1]):
                residual[k, i] -= term * x[j, i]


def _ratio(weight: Array, values: Array) -> tuple[Array, Array]:
    """A weighted mean from binned sums, and its standard error by the delta method."""
    total = weight.sum()
    mean, spare = values.sum(axis=0) / total, max(1 - weight @ weight / total**2, 1e-12)
    return mean, np.linalg.norm(values - np.outer(weight, mean), axis=0) / (total * np.sqrt(spare))


def _zero_means(
    transport: Transport, sums: Sums, draws: float, proposals: int | None
) -> tuple[Array, Array]:
    """Each bin's terms of mean zero, and the error in sds that the draws could have missed in each.

    Beside a sign constraint the Stein term is rare and huge, so the draws may have missed its mean.
    A step's score has no such values, but serves only independent draws, and leaves their weights'
    noise.
    """
    rarity = transport.sharpness[: len(transport.mapping.x)]
    unseen = _UNSEEN * np.maximum(rarity, 1) / draws
    terms = sums.stein * (unseen < 1 / np.sqrt(draws))
    if proposals is not None:
        noise = np.sqrt(np.clip(proposals / draws - 1, 0, 1) / draws)
        swapped = np.flatnonzero((unseen > noise) & (rarity > 1))
        terms[:, swapped] = sums.score[:, swapped] * (sums.weight.sum() / proposals)
        unseen[swapped] = _UNSEEN / draws
    return terms, unseen


@np.errstate(invalid="ignore")
def estimate_from(
    transport: Transport, sums: Sums, draws: float, *, correct: bool, proposals: int | None = None
) -> Estimate:
    """The moments in the target's units.

    `draws` is the effective number behind the sums, and `proposals` the real one if independent.
    """
    total = sums.weight.sum()
    mean, error = _ratio(sums.weight, sums.delta)
    sd = np.sqrt(np.maximum(sums.square.sum(axis=0) / total - mean**2, 0))
    if correct:
        stein, unseen = _zero_means(transport, sums, draws, proposals)
        stein *= transport.innovation
        _carry(transport.mapping.x, transport.mapping.w, transport.gain, stein)
        steps = slice(len(unseen))
        corrected, least = _ratio(sums.weight, sums.delta[:, steps] - stein)
        least = np.maximum(least, unseen * sd[steps])
        agrees = abs(corrected - mean[steps]) < _AGREEMENT * error[steps]
        helps = np.flatnonzero((least < 0.8 * error[steps]) & agrees)
        mean[helps], error[helps] = corrected[helps], least[helps]

    scale, positive = transport.scale, np.minimum(sums.positive.sum(axis=0) / total, 1)
    by_step = Estimate(
        mean=scale * (transport.mapping.parameters[CENTRE] + mean),
        sd=abs(scale) * sd,
        mcse=abs(scale) * error,
        prob_positive=np.where(scale > 0, positive, 1 - positive),
    )
    return Estimate._make(map(transport.by_coefficient, by_step))
