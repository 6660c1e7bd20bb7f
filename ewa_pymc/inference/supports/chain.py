"""One Markov chain over supports: its state, its cache of Gram rows, and blocks of its draws."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ewa_pymc.inference.supports.gibbs import run_sweeps
from ewa_pymc.inference.supports.model import BACKGROUNDS, Model
from ewa_pymc.runtime.types import Array

_CACHED_NUMBERS = 2**23  # 64 MB of Gram rows a chain, within these bounds on their number
_LEAST_ROWS, _MOST_ROWS = 64, 2048
_SPARE_SLOTS = 6
_FILLING_SWEEPS, _FILLED = 25, 300  # these bound the cost of a start, not the support


class State(NamedTuple):
    """A support, and the positions of g and γ on their grids."""

    support: Array
    slab: int
    level: int


class Block(NamedTuple):
    """Consecutive draws, and means over them of conditional expectations."""

    draws: sparse.csr_array  # (sweeps, p): β, without the background
    sigma: Array  # (sweeps,)
    level: Array  # (sweeps,): γ's position
    log_likelihood: Array  # (sweeps,): log p(y, g, γ | S)
    inclusion: Array  # (p,)
    coef: Array  # (p,)
    dual: Array  # (m,): γW(ỹ − Zβ), so that E[u] = diag(o/p)·Zᵀ·dual
    residual: Array  # (m,): ỹ − Z(β + u), inflated to the size of held-out residuals

    @property
    def held(self) -> sparse.csr_array:
        """The draws of the support, as ones."""
        draws = self.draws
        return sparse.csr_array((np.ones(draws.nnz), draws.indices, draws.indptr), draws.shape)


def merge(blocks: Sequence[Block]) -> Block:
    draws, sigmas, levels, log_likelihoods, *means = zip(*blocks, strict=True)
    lengths = [len(sigma) for sigma in sigmas]
    return Block(
        sparse.vstack(draws, format="csr"),
        *map(np.hstack, (sigmas, levels, log_likelihoods)),
        *(np.average(mean, axis=0, weights=lengths) for mean in means),
    )


class Chain:
    """The slots only ever grow, so from some sweep on the chain is an ordinary Gibbs sampler."""

    def __init__(self, model: Model, start: State, rng: np.random.Generator) -> None:
        self._model, self._rng, p = model, rng, len(model.odds)
        rows = min(max(_CACHED_NUMBERS // p, _LEAST_ROWS), _MOST_ROWS, len(BACKGROUNDS) * p)
        places, owners = np.zeros(len(BACKGROUNDS) * p, np.int32), np.append(np.full(rows, -1), 0)
        self._cache = np.empty((rows, p + 1)), places, owners
        self.move_to(start)

    @property
    def state(self) -> State:
        size, slab, level = self._state.tolist()
        return State(self._slots[:size].copy(), slab, level)

    def move_to(self, state: State) -> None:
        """Go on from `state`, with over half of the slots empty."""
        size, slab = len(state.support), min(state.slab, len(self._model.slabs) - 1)
        level = min(state.level, np.isfinite(self._model.log_prior).sum() - 1)
        self._state = np.array([size, slab, level], np.int64)
        self._slots = np.append(state.support, np.zeros(size + _SPARE_SLOTS)).astype(np.int64)

    def fill_without_background(self) -> None:
        """Let the support grow at γ = 0.

        Many signals of like size look like a background until most of them are in the support, so
        a chain that is free to take a background may never find them.
        """
        model = self._model
        self._model = model._replace(log_prior=np.where(BACKGROUNDS > 0, -np.inf, 0))
        self.move_to(self.state._replace(level=0))
        for _ in range(_FILLING_SWEEPS):
            if self._state[0] <= _FILLED:
                self.advance(1)
        self._model = model

    def advance(self, sweeps: int) -> Block:
        p, scalars = len(self._model.odds), np.empty((sweeps, 4))
        inclusion, coef, residuals = np.zeros(p), np.zeros(p), np.zeros_like(self._model.shrinkage)
        columns, values, done = [], [], 0
        while done < sweeps:
            if 2 * self._state[0] > len(self._slots):
                self.move_to(self.state)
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
            scalars[:, 2].astype(int),
            scalars[:, 3],
            inclusion / sweeps,
            coef / sweeps,
            BACKGROUNDS @ residuals / sweeps,
            self._model.inflation @ residuals / sweeps,
        )
