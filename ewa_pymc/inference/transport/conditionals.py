"""Each coordinate's distribution given the earlier ones, with the later ones integrated out.

With EP's sites of precision π in place of the later penalties, it is a Lasso distribution with

    w_j = (I + Σ_{k>j} x_k x_kᵀ/π_k)⁻¹ x_j,    a_j = w_jᵀx_j

One backward pass of Sherman–Morrison updates gives them all, in O(n²p).
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.inference.ep.gaussian import LEAST_CAVITY
from ewa_pymc.inference.ep.propagation import Approximation
from ewa_pymc.inference.transport.inactive import Split, keeps_sign
from ewa_pymc.runtime.jit import summing_kernel
from ewa_pymc.runtime.threads import blas_threads_for
from ewa_pymc.runtime.types import Array

_PANEL = 32


class Conditionals(NamedTuple):
    """In the map's order and the target's units, with signs that make every EP mean positive.

    Distribution j is exp(−a·(θ − centre)²/2 + wᵀr·θ − rate±·|θ|), where r is the residual of the
    coordinates before it, measured from their centres.
    """

    order: Array
    signs: Array
    x: Array
    w: Array
    a: Array
    centre: Array
    rate_plus: Array
    rate_minus: Array
    gain: Array  # 1/(a + π): the Gaussian variance given the earlier coordinates
    shift_variance: Array  # of wᵀr
    keeps_sign: Array  # where the penalty holds the coordinate above zero


@summing_kernel
def _eliminate(x: Array, w: Array, precision: Array, a: Array) -> None:
    """Integrate a panel's coordinates out, last first, from the w of those before them."""
    for j in range(len(x) - 1, -1, -1):
        for k in range(j, -1, -1):
            overlap, norm = 0.0, 0.0
            for i in range(x.shape[1]):
                overlap += w[j, i] * x[k, i]
            if k == j:
                for i in range(x.shape[1]):
                    norm += x[j, i] * x[j, i]
                a[j] = max(overlap, LEAST_CAVITY * norm)
            else:
                overlap /= a[j] + precision[j]
                for i in range(x.shape[1]):
                    w[k, i] -= overlap * w[j, i]


def conditionals(approximation: Approximation, split: Split, key: Array) -> Conditionals:
    """One backward pass over the rest, by rising `key`: w_j = (I + Σ_{k>j} x_k x_kᵀ/π_k)⁻¹x_j."""
    ranks = np.argsort(key[split.rest], kind="stable")
    order = split.rest[ranks]
    problem, gaussian = approximation.problem, approximation.gaussian
    signs = np.where(gaussian.mean[order] < 0, -1.0, 1.0)
    x = split.columns[ranks]
    x *= signs[:, None]
    precision = approximation.site_precision[order]
    w, a, remaining = np.empty_like(x), np.empty(len(x)), np.eye(x.shape[1])
    with blas_threads_for(x.size * x.shape[1]):
        for low in reversed(range(0, len(x), _PANEL)):
            panel = slice(low, low + _PANEL)
            np.dot(x[panel], remaining, w[panel])
            _eliminate(x[panel], w[panel], precision[panel], a[panel])
            remaining -= (w[panel].T / (a[panel] + precision[panel])) @ w[panel]

    scores, b = signs * gaussian.scores[order], problem.b[order]
    cavity = approximation.a[order]
    # The marginal variance 1/(cavity + π) is the conditional one plus that of the conditional mean.
    shift_variance = np.maximum(a - cavity, 0) * (a + precision) / (cavity + precision)
    return Conditionals(
        order=order,
        signs=signs,
        x=x,
        w=w,
        a=a,
        centre=abs(gaussian.mean[order]),
        rate_plus=b - scores,
        rate_minus=b + scores,
        gain=1 / (a + precision),
        shift_variance=shift_variance,
        keeps_sign=keeps_sign(approximation)[order],
    )
