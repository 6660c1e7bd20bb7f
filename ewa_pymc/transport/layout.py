"""Lay conditionals and walls out as the arrays that the scan reads.

Any layout is an exact change of variables. Leaving out weak dependence costs a little sampling
efficiency, and saves the products with w or lets one draw's coordinates vectorise.
"""

from typing import NamedTuple

import numpy as np

from ewa_pymc.runtime.jit import Array
from ewa_pymc.transport.conditionals import Conditionals
from ewa_pymc.transport.scan import BUDGET, EXACT, PANEL, STEEP, WALLED, Scan
from ewa_pymc.transport.walls import Cliffs, Wall

_STEEP_FROM = 3.0  # at this t the cheap map adds 4·10⁻⁴ to the variance of the log weight
_ONSET = 0.5  # softnesses before a wall at which draws begin to leak past it
_FLAT = 0.3  # a budget's length, in sds of the law that stands in for a flat one


class Neglect(NamedTuple):
    """How much dependence a layout may leave out, as sums of squared partial correlations."""

    leading: float  # among all the leading coordinates
    block: float  # between one coordinate and the rest of its block


class Transport(NamedTuple):
    """A scan, and how its steps map to coefficients: θ[coefficient] = scale·(centre + δ)."""

    scan: Scan
    coefficient: Array
    scale: Array  # 0 in a BUDGET step
    gain: Array  # EP's ∂δ/∂shift
    sharpness: Array

    def by_coefficient(self, values: Array) -> Array:
        """Per-step `values`, along the first axis, in the coefficients' order."""
        drawn = np.flatnonzero(self.scale)
        return values[drawn[np.argsort(self.coefficient[drawn])]]

    def astype(self, dtype: type) -> "Transport":
        """The same map, with matrices of another precision."""
        x, w, coupling = (np.asarray(matrix, np.dtype(dtype)) for matrix in self.scan[:3])
        return self._replace(scan=self.scan._replace(x=x, w=w, coupling=coupling))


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


def _panel_coupling(x: Array, w: Array) -> Array:
    """For each step, w_laterᵀx_earlier with every step of its panel."""
    coupling = np.zeros((len(x), PANEL), x.dtype)
    for low in range(0, len(x), PANEL):
        lower = np.tril(w[low : low + PANEL] @ x[low : low + PANEL].T, -1)
        coupling[low : low + PANEL, : len(lower)] = lower + lower.T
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


def lay_out(steps: Conditionals, cliffs: Cliffs, neglect: Neglect, dtype: type) -> Transport:
    """The transport for these conditionals, with matrices of type `dtype`."""
    walls = cliffs.walls
    a, drift, follows = _flatten_copies(steps, walls)
    scale = 1 / np.sqrt(a)
    up, down = steps.rate_plus, steps.rate_minus
    laws = np.array([up - drift, down + drift, a * steps.centre, up, down]) * scale
    least_t = laws[:2].min(axis=0) - 1.5 * np.sqrt(steps.shift_variance) * scale
    kinds = np.where(least_t > _STEEP_FROM, STEEP, EXACT)
    walled = np.array([wall.position for wall in walls], int)
    kinds[walled] = WALLED

    dependence = np.cumsum(steps.shift_variance * steps.gain)
    leading = int(np.min(walled, initial=np.searchsorted(dependence, neglect.leading)))
    leading -= leading % 4  # whole vectors

    # Each walled step is taken twice; the first becomes its budget.
    source = np.sort(np.concatenate([np.arange(len(a)), walled]))
    budgets = walled + np.arange(len(walls))
    x = np.multiply(steps.x, scale[:, None], dtype=dtype)
    w = np.multiply(steps.w[leading:], (scale * follows)[leading:, None], dtype=dtype)
    if walls:
        x, w = x[source], w[source[leading:] - leading]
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
        x[step], w[step - leading] = 0, wall.w / unit
    kinds[budgets], gain[budgets], signed_scale[budgets] = BUDGET, 0, 0

    coupling = _panel_coupling(x[leading:], w)
    # Marginal variances: a coordinate that is pinned given the earlier ones may still move far.
    variance = gain * (1 + steps.shift_variance * steps.gain)[source]
    sizes = _block_sizes(coupling, variance[leading:], kinds[leading:], neglect.block)
    position = np.arange(len(x))
    block_end = np.concatenate(
        [
            np.minimum((position[:leading] // PANEL + 1) * PANEL, leading),
            np.minimum(leading + (position[: len(w)] // sizes + 1) * sizes, len(x)),
        ]
    )
    kinds[np.isin(block_end, block_end[kinds == EXACT])] = EXACT
    scan = Scan(x, w, coupling, np.ascontiguousarray(laws), kinds, block_end)
    return Transport(scan, steps.order[source], signed_scale, gain, cliffs.sharpness[source])
