"""Posterior moments from weighted draws, with the mean corrected by a Stein control variate.

Draws are summed in bins. The bins' spread gives the Monte Carlo error, for chains as for
independent draws, and the linear part of the correction is applied to bins rather than to draws.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.runtime.jit import Array, summing_kernel
from ewa_pymc.transport.batch import Batch
from ewa_pymc.transport.layout import Transport
from ewa_pymc.transport.scan import CENTRE, PANEL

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


class Sums(NamedTuple):
    """Weighted sums over draws. The first three have a row for each bin."""

    weight: Array
    delta: Array
    stein: Array
    square: Array
    positive: Array

    @classmethod
    def zeros(cls, bins: int, steps: int) -> "Sums":
        return cls(np.zeros(bins), *np.zeros((2, bins, steps)), *np.zeros((2, steps)))

    def add(self, other: "Sums", first_bin: int, factor: float = 1.0) -> None:
        """Add `factor` times `other`, its bins counted round from `first_bin`."""
        bins = (first_bin + np.arange(len(other.weight))) % len(self.weight)
        for total, part in zip(self[:3], other[:3], strict=True):
            total[bins] += factor * part
        for total, part in zip(self[3:], other[3:], strict=True):
            total += factor * part


@summing_kernel
def _accumulate(delta: Array, stein: Array, centre: Array, weights: Array, sums: Sums) -> None:
    (bins, width), real = weights.shape, delta.dtype.type
    for j in range(len(delta)):
        zero, nothing = real(-centre[j]), real(0)
        for k in range(bins):
            values, steins, shares = delta[j, k * width :], stein[j, k * width :], weights[k]
            first = correction = second = positive = nothing
            for i in range(width):
                share, value, term = shares[i], values[i], steins[i]
                if share == 0:  # a draw without weight may not be finite
                    value = term = nothing
                first += share * value
                correction += share * term
                second += share * value * value
                positive += share if value > zero else nothing
            sums.delta[k, j], sums.stein[k, j] = first, correction
            sums.square[j] += second
            sums.positive[j] += positive


def batch_sums(batch: Batch, weights: Array, bins: int) -> Sums:
    """The sums over a batch that has just been scanned."""
    sums, weights = (
        Sums.zeros(bins, len(batch.delta)),
        weights.reshape(bins, -1).astype(batch.delta.dtype),
    )
    sums.weight[:] = weights.sum(axis=1, dtype=float)
    _accumulate(batch.delta, batch.stein(), batch.transport.scan.laws[CENTRE], weights, sums)
    return sums


def _carry(transport: Transport, stein: Array) -> Array:
    """Add to each step's term the linear effect of the earlier ones, as the scan does to draws."""
    scan, gain = transport.scan, transport.gain
    leading = len(scan.x) - len(scan.w)
    carried = np.ascontiguousarray(stein.T)
    residual = -scan.x[:leading].T @ carried[:leading]
    for low in range(leading, len(carried), PANEL):
        steps, later = slice(low, low + PANEL), slice(low - leading, low - leading + PANEL)
        size = len(carried[steps])
        feedback = np.eye(size) + gain[steps, None] * np.tril(scan.coupling[later, :size], -1)
        pushed = carried[steps] + gain[steps, None] * (scan.w[later] @ residual)
        carried[steps] = np.linalg.inv(feedback) @ pushed
        residual -= scan.x[steps].T @ carried[steps]
    return carried.T


def _ratio(weight: Array, values: Array) -> tuple[Array, Array]:
    """A weighted mean from binned sums, and its standard error."""
    shares = weight / weight.sum()
    mean = values.sum(axis=0) / weight.sum()
    misses = values / weight.sum() - shares[:, None] * mean
    return mean, np.sqrt(np.einsum("kj,kj->j", misses, misses) / max(1 - shares @ shares, 1e-12))


def estimate_from(transport: Transport, sums: Sums, draws: float, *, correct: bool) -> Estimate:
    """The moments in the target's units. `draws` is the effective number behind the sums."""
    total = sums.weight.sum()
    mean, error = _ratio(sums.weight, sums.delta)
    sd = np.sqrt(np.maximum(sums.square / total - mean**2, 0))
    if correct:
        # Beside a cliff the Stein term is rare and huge, so the draws may have missed its mean.
        unseen = _UNSEEN * np.maximum(transport.sharpness, 1) / draws
        stein = sums.stein * (unseen < 1 / np.sqrt(draws))
        corrected, least = _ratio(sums.weight, sums.delta - _carry(transport, stein))
        least = np.maximum(least, unseen * sd)
        helps = (least < 0.8 * error) & (abs(corrected - mean) < _AGREEMENT * error)
        mean, error = np.where(helps, corrected, mean), np.where(helps, least, error)

    scale, positive = transport.scale, np.minimum(sums.positive / total, 1)
    by_step = Estimate(
        mean=scale * (transport.scan.laws[CENTRE] + mean),
        sd=abs(scale) * sd,
        mcse=abs(scale) * error,
        prob_positive=np.where(scale > 0, positive, 1 - positive),
    )
    return Estimate(*transport.by_coefficient(np.array(by_step).T).T)
