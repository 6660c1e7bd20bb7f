"""Weighted sums of draws, and of the control variate that corrects their mean, in bins of draws.

The control variate of step j is its *Stein term* h_j: minus the derivative of the transported log
density in that step's m. Shifting m changes the map but not the posterior's total mass, so h_j has
mean zero. This is Stein's identity, as in Mira, Solgi and Imparato (2013), "Zero variance Markov
chain Monte Carlo for Bayesian estimators".
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ewa_pymc.inference.transport.batch import Batch
from ewa_pymc.inference.transport.triangular import CENTRE, SCORE, TriangularMap, reverse
from ewa_pymc.runtime.jit import summing_kernel
from ewa_pymc.runtime.types import Array

BINS = 64
_WIDEST = 32  # draws of a batch that are summed together


class Sums(NamedTuple):
    """A row for each bin. Weights are relative to exp(`reference`)."""

    reference: float
    weight: Array
    delta: Array
    square: Array  # of δ
    positive: Array  # of [u > 0]
    stein: Array  # of the steps alone
    score: Array  # of the steps, and not weighted: its mean is zero under the proposal


def bin_width(draws: int) -> int:
    """How many of a batch's draws to sum together, so that `draws` fill all the bins."""
    return min(2 ** int(math.log2(max(draws / BINS, 1))), _WIDEST)


@summing_kernel
def _weighted_sums(values: Array, least: Array, weights: Array, width: int, out: Array) -> None:
    """Each row's sums of v, v² and [v > least], over each `width` columns."""
    for j in range(len(values)):
        for k in range(out.shape[1]):
            row, shares = values[j, k * width :], weights[k * width : (k + 1) * width]
            first = second = above = 0.0
            for i in range(shares.size):
                share, value = shares[i], row[i]
                value = value if share > 0 else 0.0  # a draw without weight may not be finite
                first += share * value
                second += share * value * value
                above += share if value > least[j] else 0.0
            out[0, k, j], out[1, k, j], out[2, k, j] = first, second, above


@np.errstate(all="ignore")
def sum_batch(mapping: TriangularMap, batch: Batch, width: int) -> Sums:
    """The sums over each `width` draws. This uses the batch's `saved` and `adjoint` up."""
    reference = max(batch.log_weights.max(), np.finfo(float).min)
    weights = np.exp(batch.log_weights - reference)
    starts, least = np.arange(0, len(weights), width), -mapping.parameters[CENTRE]
    moments, stein = (np.empty((3, len(starts), len(part))) for part in (batch.delta, mapping.x))
    _weighted_sums(batch.delta, least, weights, width, moments)
    score = np.add.reduceat(batch.saved[SCORE], starts, axis=1).T
    reverse(mapping, batch.adjoint, batch.saved)
    _weighted_sums(batch.saved[SCORE], least, weights, width, stein)
    weight = np.add.reduceat(weights, starts)
    return Sums._make([reference, weight, *moments, stein[0].copy(), score])


def pooled(parts: list[Sums], bins: Array) -> Sums:
    """Add all the rows of `parts` up, in these `bins`, which count from 0 and leave none out."""
    reference = max(part.reference for part in parts)
    factors = np.concatenate(
        [np.full(len(part.weight), math.exp(part.reference - reference)) for part in parts]
    )
    shape, places = (bins.max() + 1, len(bins)), (bins, np.arange(len(bins)))
    weighted, plain = (csr_array((f, places), shape) for f in (factors, np.ones(len(bins))))
    *others, score = (np.concatenate(rows) for rows in list(zip(*parts, strict=True))[1:])
    return Sums._make([reference, *(weighted @ rows for rows in others), plain @ score])
