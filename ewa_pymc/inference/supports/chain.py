"""One Markov chain over supports: its state, its cache of Gram rows, and blocks of its draws."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ewa_pymc.inference.supports.gibbs import run_sweeps
from ewa_pymc.inference.supports.model import BACKGROUNDS, Model
from ewa_pymc.runtime.types import Array

_CACHED_NUMBERS = 2**21  # a chain's Gram rows take 16 MB, or the least number of rows
_LEAST_ROWS = 32
_SPARE_SLOTS = 6


class State(NamedTuple):
    """A support, and the positions of g and γ on their grids."""

    support: Array
    slab: int
    level: int


class Block(NamedTuple):
    """Consecutive draws, and means over them of conditional expectations."""

    draws: sparse.csr_array  # (sweeps, p): β, without the background
    sigma: Array  # (sweeps,)
    inclusion: Array  # (p,)
    coef: Array  # (p,)
    dual: Array  # (m,): γW(ỹ − Zβ), so that E[u] = diag(o/p)·Zᵀ·dual
    residual: Array  # (m,): ỹ − Z(β + u)


class Chain:
    """The slots only ever grow, so from some sweep on the chain is an ordinary Gibbs sampler."""

    def __init__(self, model: Model, start: State, rng: np.random.Generator) -> None:
        self._model, self._rng, p = model, rng, len(model.odds)
        self._slots = np.array(start.support, np.int64)
        slab = min(start.slab, len(model.slabs) - 1)
        self._state = np.array([len(start.support), slab, start.level], np.int64)
        rows = min(max(_CACHED_NUMBERS // p, _LEAST_ROWS), len(BACKGROUNDS) * p)
        places, owners = np.zeros(len(BACKGROUNDS) * p, np.int32), np.append(np.full(rows, -1), 0)
        self._cache = np.empty((rows, p + 1)), places, owners
        self.fit_slots()

    @property
    def state(self) -> State:
        size, slab, level = self._state.tolist()
        return State(self._slots[:size].copy(), slab, level)

    def fit_slots(self) -> None:
        """Leave over half of the slots empty."""
        support = self.state.support
        self._slots = np.append(support, np.zeros(len(support) + _SPARE_SLOTS, np.int64))

    def advance(self, sweeps: int) -> Block:
        p, scalars = len(self._model.odds), np.empty((sweeps, 4))
        inclusion, coef, residuals = np.zeros(p), np.zeros(p), np.zeros_like(self._model.shrinkage)
        columns, values, done = [], [], 0
        while done < sweeps:
            if 2 * self._state[0] > len(self._slots):
                self.fit_slots()
            members = np.full((sweeps - done, len(self._slots)), -1)
            effects = np.empty(members.shape)
            outputs = members, effects, scalars[done:], inclusion, coef, residuals
            done += run_sweeps(
                *self._model, *self._cache, self._slots, self._state, self._rng, *outputs
            )
            columns.append(members[members >= 0])
            values.append(effects[members >= 0])
        starts = np.append(0, np.cumsum(scalars[:, 1], dtype=np.int64))
        return Block(
            sparse.csr_array((np.hstack(values), np.hstack(columns), starts), shape=(sweeps, p)),
            scalars[:, 0],
            inclusion / sweeps,
            coef / sweeps,
            BACKGROUNDS @ residuals / sweeps,
            residuals.sum(0) / sweeps,
        )
