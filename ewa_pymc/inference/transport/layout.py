"""Lay conditionals and bounds out as the arrays that the map reads.

Any layout is an exact change of variables. Leaving out weak dependence costs a little sampling
efficiency, and lets one draw's coordinates vectorise.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.inference.transport.bounds import Bound, SignConstraints
from ewa_pymc.inference.transport.conditionals import Conditionals
from ewa_pymc.inference.transport.inactive import Inactive
from ewa_pymc.inference.transport.triangular import (
    BOUND,
    EXACT,
    NORMAL,
    PANEL,
    STEEP,
    TRUNCATED,
    TriangularMap,
)
from ewa_pymc.inference.true_loss import TrueLoss
from ewa_pymc.runtime.types import Array

_STEEP_FROM = 3.0  # at this t the cheap map adds 4·10⁻⁴ to the variance of the log weight
_NORMAL_FROM = 5.0  # own sds from zero, beyond the reach of the shift
_REACH = 8.0  # sds of the shift, whose tails may be exponential
_ONSET = 0.5  # softnesses before a bound at which draws begin to leak past it
_FEW_ROWS = 256  # up to which a batch does better with half a panel
_FLAT = 0.3  # a bound's length, in sds of the distribution that stands in for a flat one


class Transport(NamedTuple):
    """A triangular map, and its coefficients: θ[coefficient] = scale·(centre + δ).

    Arrays list the map's steps, then the inactive coordinates.
    """

    mapping: TriangularMap
    coefficient: Array
    scale: Array  # 0 in a BOUND step
    gain: Array  # EP's ∂δ/∂shift, of the steps alone
    sharpness: Array  # of the sign constraints that each coordinate meets
    innovation: Array  # the slope of δ on its own score, of the steps alone
    true_loss: TrueLoss | None = None  # in the map's rows

    def by_coefficient(self, values: Array) -> Array:
        """Per-step `values` in the coefficients' order. A truncated step overwrites its bound."""
        ordered = np.empty(self.coefficient.max() + 1, values.dtype)
        ordered[self.coefficient] = values
        return ordered

    @property
    def rows(self) -> int:
        """The length of a residual."""
        return self.mapping.inactive.shape[1]

    @property
    def arrays(self) -> tuple[Array, ...]:
        """The last arguments of the kernels in `density`."""
        return self.coefficient, self.scale, *self.mapping


def _flatten_copies(steps: Conditionals, bounds: list[Bound]) -> tuple[Array, Array, Array]:
    """Each distribution's a and its slope at zero, and where it still follows the residual.

    The bound's power stands for the later copies, so their Gaussian sites must not count as well.
    What is left is flat, but for the data's preference among near copies.
    """
    a, drift = steps.a.copy(), steps.a * steps.centre
    follows = np.ones(len(a), bool)
    for bound in bounds:
        if bound.copies.size:
            j, rate = bound.position, steps.rate_plus[bound.position]
            tilt = (rate - steps.rate_plus[bound.copies].min()) / bound.copies.size
            a[j], follows[j] = (_FLAT / bound.mean) ** 2, False
            drift[j] = rate - max(tilt, -1 / bound.mean) + a[j] * steps.centre[j]
    return a, drift, follows


def _coupling(x: Array, w: Array, panel: int) -> Array:
    """w_laterᵀx_earlier, between each step and the others of its panel."""
    coupling = np.zeros((len(x), panel))
    for low in range(0, len(x), panel):
        lower = np.tril(w[low : low + panel] @ x[low : low + panel].T, -1)
        coupling[low : low + panel, : len(lower)] = lower + lower.T
    return coupling


def _block_sizes(coupling: Array, variance: Array, kinds: Array, tolerance: float) -> Array:
    """Each step's block: the largest aligned power of two whose members barely interact."""
    if not tolerance:
        return np.ones(len(kinds), int)
    padding = -len(kinds) % PANEL
    variances = np.pad(variance, (0, padding)).reshape(-1, 1, PANEL)
    squared = np.pad(coupling, ((0, padding), (0, 0))).reshape(-1, PANEL, PANEL) ** 2
    squared = (squared * variances * variances.transpose(0, 2, 1)).reshape(-1, PANEL)
    alone, position = np.pad(kinds >= TRUNCATED, (0, padding)), np.arange(len(squared))
    sizes, size = np.ones(len(squared), int), 2
    while size <= PANEL:
        within = squared.reshape(len(squared), PANEL // size, size).sum(axis=2)
        fits = (within[position, position % PANEL // size] < tolerance) & ~alone
        sizes[np.repeat(fits.reshape(-1, size).all(axis=1), size)] = size
        size *= 2
    return sizes[: len(kinds)]


def lay_out(steps: Conditionals, constraints: SignConstraints, neglect: float) -> Transport:
    """The transport of the map's steps alone.

    A step may ignore others of its block, up to a sum of squared partial correlations of `neglect`.
    """
    bounds = constraints.bounds
    a, drift, follows = _flatten_copies(steps, bounds)
    scale = 1 / np.sqrt(a)
    up, down = steps.rate_plus, steps.rate_minus
    parameters = np.array([up - drift, down + drift, a * steps.centre, up, down]) * scale
    spread = np.sqrt(steps.shift_variance) * scale
    kinds = np.where(parameters[:2].min(axis=0) - 1.5 * spread > _STEEP_FROM, STEEP, EXACT)
    if not neglect:  # blocks would mix the kinds, and an extended model may reach any kink
        kinds[-parameters[0] - _REACH * spread > _NORMAL_FROM] = NORMAL
    truncated = np.array([bound.position for bound in bounds], int)
    kinds[truncated] = TRUNCATED

    # Each truncated step is taken twice; the first becomes its bound.
    source = np.sort(np.concatenate([np.arange(len(a)), truncated]))
    bound_steps = truncated + np.arange(len(bounds))
    x = np.multiply(steps.x, scale[:, None], order="C")
    w = np.multiply(steps.w, (scale * follows)[:, None], order="C")
    if bounds:
        x, w = x[source], w[source]
    parameters, kinds, gain = parameters[:, source], kinds[source], (steps.gain * a)[source]
    signed_scale = (steps.signs * scale)[source]
    for step, bound in zip(bound_steps, bounds, strict=True):
        unit = scale[bound.position]
        parameters[:, step] = (
            bound.mean / unit,
            bound.softness / unit,
            max(bound.copies.size, 1),
            _ONSET * bound.softness / bound.mean,
            0,
        )
        x[step], w[step] = 0, bound.w / unit
    kinds[bound_steps], gain[bound_steps], signed_scale[bound_steps] = BOUND, 0, 0

    halved = not neglect and x.shape[1] <= _FEW_ROWS
    coupling = _coupling(x, w, PANEL // 2 if halved else PANEL)
    # Marginal variances: a coordinate that is pinned given the earlier ones may still move far.
    variance = gain * (1 + steps.shift_variance * steps.gain)[source]
    sizes = _block_sizes(coupling, variance, kinds, neglect)
    block_end = np.minimum((np.arange(len(x)) // sizes + 1) * sizes, len(x))
    kinds[np.bincount(block_end, kinds == EXACT)[block_end] > 0] = EXACT
    no_inactive: Array = np.empty((0, x.shape[1]))
    mapping = TriangularMap(no_inactive, x, w, coupling, parameters.copy(), kinds, block_end)
    sharpness = constraints.sharpness[source]
    return Transport(mapping, steps.order[source], signed_scale, gain, sharpness, np.ones(len(x)))


def with_inactive(
    inactive: Inactive, constraints: SignConstraints, transport: Transport
) -> Transport:
    """The whole transport, from that of the map alone."""
    parameters = (
        inactive.negative,
        np.zeros_like(inactive.negative),
        inactive.centre,
        inactive.rate_plus,
        inactive.rate_minus,
    )
    mapping, steps = transport.mapping, len(constraints.sharpness) - len(inactive.x)
    return transport._replace(
        mapping=mapping._replace(
            inactive=np.ascontiguousarray(inactive.x),
            parameters=np.ascontiguousarray(np.hstack([mapping.parameters, parameters])),
        ),
        coefficient=np.append(transport.coefficient, inactive.coefficient),
        scale=np.append(transport.scale, inactive.scale),
        sharpness=np.append(transport.sharpness, constraints.sharpness[steps:]),
    )
