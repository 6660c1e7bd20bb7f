"""Lay conditionals and walls out as the arrays that the scan reads.

Any layout is an exact change of variables. Leaving out weak dependence costs a little sampling
efficiency, and lets one draw's coordinates vectorise.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.inference.transport.conditionals import Conditionals
from ewa_pymc.inference.transport.leading import Leading
from ewa_pymc.inference.transport.scan import BUDGET, EXACT, NORMAL, PANEL, STEEP, WALLED, Scan
from ewa_pymc.inference.transport.walls import Cliffs, Wall
from ewa_pymc.runtime.types import Array

_STEEP_FROM = 3.0  # at this t the cheap map adds 4·10⁻⁴ to the variance of the log weight
_NORMAL_FROM = 5.0  # own sds from zero, beyond the reach of the shift
_REACH = 8.0  # sds of the shift, whose tails may be exponential
_ONSET = 0.5  # softnesses before a wall at which draws begin to leak past it
_FEW_ROWS = 256  # up to which a batch does better with half a panel
_FLAT = 0.3  # a budget's length, in sds of the law that stands in for a flat one


class Transport(NamedTuple):
    """A scan, and how it maps to coefficients: θ[coefficient] = scale·(centre + δ).

    Arrays list the scan's steps, then the leading coordinates.
    """

    scan: Scan
    coefficient: Array
    scale: Array  # 0 in a BUDGET step
    gain: Array  # EP's ∂δ/∂shift, of the steps alone
    sharpness: Array
    innovation: Array  # the slope of δ on its own score, of the steps alone

    def by_coefficient(self, values: Array) -> Array:
        """Per-step `values` in the coefficients' order. A walled step overwrites its budget."""
        ordered = np.empty(self.coefficient.max() + 1, values.dtype)
        ordered[self.coefficient] = values
        return ordered

    @property
    def rows(self) -> int:
        """The length of a residual."""
        return self.scan.leading.shape[1]

    @property
    def arrays(self) -> tuple[Array, ...]:
        """The last arguments of the kernels in `density`."""
        return self.coefficient, self.scale, *self.scan


def _flatten_copies(steps: Conditionals, walls: list[Wall]) -> tuple[Array, Array, Array]:
    """Each law's a and its slope at zero, and where it still follows the residual.

    The wall's power stands for the later copies, so their Gaussian sites must not count as well.
    What is left is flat, but for the data's preference among near copies.
    """
    a, drift = steps.a.copy(), steps.a * steps.centre
    follows = np.ones(len(a), bool)
    for wall in walls:
        if wall.copies.size:
            j, rate = wall.position, steps.rate_plus[wall.position]
            tilt = (rate - steps.rate_plus[wall.copies].min()) / wall.copies.size
            a[j], follows[j] = (_FLAT / wall.mean) ** 2, False
            drift[j] = rate - max(tilt, -1 / wall.mean) + a[j] * steps.centre[j]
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
    alone, position = np.pad(kinds >= WALLED, (0, padding)), np.arange(len(squared))
    sizes, size = np.ones(len(squared), int), 2
    while size <= PANEL:
        within = squared.reshape(len(squared), PANEL // size, size).sum(axis=2)
        fits = (within[position, position % PANEL // size] < tolerance) & ~alone
        sizes[np.repeat(fits.reshape(-1, size).all(axis=1), size)] = size
        size *= 2
    return sizes[: len(kinds)]


def lay_out(steps: Conditionals, cliffs: Cliffs, neglect: float) -> Transport:
    """The transport of the scan's steps alone.

    A step may ignore others of its block, up to a sum of squared partial correlations of `neglect`.
    """
    walls = cliffs.walls
    a, drift, follows = _flatten_copies(steps, walls)
    scale = 1 / np.sqrt(a)
    up, down = steps.rate_plus, steps.rate_minus
    laws = np.array([up - drift, down + drift, a * steps.centre, up, down]) * scale
    spread = np.sqrt(steps.shift_variance) * scale
    kinds = np.where(laws[:2].min(axis=0) - 1.5 * spread > _STEEP_FROM, STEEP, EXACT)
    if not neglect:  # blocks would mix the kinds, and an extended model may reach any kink
        kinds[-laws[0] - _REACH * spread > _NORMAL_FROM] = NORMAL
    walled = np.array([wall.position for wall in walls], int)
    kinds[walled] = WALLED

    # Each walled step is taken twice; the first becomes its budget.
    source = np.sort(np.concatenate([np.arange(len(a)), walled]))
    budgets = walled + np.arange(len(walls))
    x = np.multiply(steps.x, scale[:, None], order="C")
    w = np.multiply(steps.w, (scale * follows)[:, None], order="C")
    if walls:
        x, w = x[source], w[source]
    laws, kinds, gain = laws[:, source], kinds[source], (steps.gain * a)[source]
    signed_scale = (steps.signs * scale)[source]
    for step, wall in zip(budgets, walls, strict=True):
        unit = scale[wall.position]
        laws[:, step] = (
            wall.mean / unit,
            wall.softness / unit,
            max(wall.copies.size, 1),
            _ONSET * wall.softness / wall.mean,
            0,
        )
        x[step], w[step] = 0, wall.w / unit
    kinds[budgets], gain[budgets], signed_scale[budgets] = BUDGET, 0, 0

    halved = not neglect and x.shape[1] <= _FEW_ROWS
    coupling = _coupling(x, w, PANEL // 2 if halved else PANEL)
    # Marginal variances: a coordinate that is pinned given the earlier ones may still move far.
    variance = gain * (1 + steps.shift_variance * steps.gain)[source]
    sizes = _block_sizes(coupling, variance, kinds, neglect)
    block_end = np.minimum((np.arange(len(x)) // sizes + 1) * sizes, len(x))
    kinds[np.bincount(block_end, kinds == EXACT)[block_end] > 0] = EXACT
    no_leading: Array = np.empty((0, x.shape[1]))
    scan = Scan(no_leading, x, w, coupling, laws.copy(), kinds, block_end)
    sharpness = cliffs.sharpness[source]
    return Transport(scan, steps.order[source], signed_scale, gain, sharpness, np.ones(len(x)))


def led_by(leading: Leading, cliffs: Cliffs, transport: Transport) -> Transport:
    """The whole transport, from that of the scan alone."""
    laws = (
        leading.negative,
        np.zeros_like(leading.negative),
        leading.centre,
        leading.rate_plus,
        leading.rate_minus,
    )
    scan, steps = transport.scan, len(cliffs.sharpness) - len(leading.x)
    return transport._replace(
        scan=scan._replace(
            leading=np.ascontiguousarray(leading.x),
            laws=np.ascontiguousarray(np.hstack([scan.laws, laws])),
        ),
        coefficient=np.append(transport.coefficient, leading.coefficient),
        scale=np.append(transport.scale, leading.scale),
        sharpness=np.append(transport.sharpness, cliffs.sharpness[steps:]),
    )
