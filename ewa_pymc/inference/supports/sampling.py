"""Several chains from unlike starts, which double in length until they agree."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, entr

from ewa_pymc.inference.diagnostics.verdict import Diagnostics
from ewa_pymc.inference.supports.agreement import judge_chains
from ewa_pymc.inference.supports.candidates import Candidates, candidate_sets
from ewa_pymc.inference.supports.chain import Block, Chain, State, merge
from ewa_pymc.inference.supports.model import Model
from ewa_pymc.runtime.threads import map_on_cores
from ewa_pymc.runtime.types import Array

# Positions on the grids. Two chains start with no background, and two with γ = 1 and 100.
_FIRST_LEVELS, _FIRST_SLAB = (0, 0, 7, 15), 4
_SWEEPS_AT_ONCE = 200  # between updates of the bar, and chances to interrupt
_NEGLIGIBLE = 20  # nats under the best mode's mass, with room for the error of `_log_mass`


class Sample(NamedTuple):
    whole: Block  # the chains, one after another
    candidates: Candidates
    probabilities: Array  # of the candidates
    diagnostics: Diagnostics


def warm_chains(
    model: Model, states: Sequence[State] | None, sweeps: int, rng: np.random.Generator
) -> list[Chain]:
    """Chains that have run `sweeps` from the given states, or from the empty support."""
    starts = states or [State(np.empty(0, np.int64), _FIRST_SLAB, at) for at in _FIRST_LEVELS]
    chains = [Chain(model, *each) for each in zip(starts, rng.spawn(len(starts)), strict=True)]

    def warm(chain: Chain) -> None:
        if states is None and chain.state.level == 0:
            chain.fill_without_background()
        chain.advance(sweeps)
        chain.move_to(chain.state)  # the first sweeps may have needed more slots

    map_on_cores(warm, chains)
    return chains


def _advance(chains: Sequence[Chain], sweeps: int, show: Callable[[float], None]) -> list[Block]:
    parts = []
    for done in range(0, sweeps, _SWEEPS_AT_ONCE):
        step = min(_SWEEPS_AT_ONCE, sweeps - done)
        parts.append(map_on_cores(partial(Chain.advance, sweeps=step), chains))
        show((done + step) / sweeps)
    return parts[0] if len(parts) == 1 else [merge(blocks) for blocks in zip(*parts, strict=True)]


def _log_mass(model: Model, block: Block) -> float:
    """The mass of a chain's mode: its mean log density, plus its entropy if columns were apart."""
    held, p = block.held, len(model.odds)
    sizes, frequency = held.sum(1), held.mean(0).clip(0, 1)
    prior = betaln(1 + sizes, p / 4 + p - sizes) + held @ np.log(model.odds)
    return np.mean(block.log_likelihood + prior) + np.sum(entr(frequency) + entr(1 - frequency))


def _held_out_sd(model: Model, block: Block) -> Array:
    """Draws of a new row's noise given β. Wide data pin it, even where σ and γ trade off."""
    return block.sigma * np.sqrt(model.inflation[block.level])


def _judge(model: Model, halves: Sequence[Block], copies: Array, rows: int) -> Sample:
    whole = merge(halves)
    held, sigma = whole.held, _held_out_sd(model, whole)
    candidates = candidate_sets(held, model.rotated[:-1], copies)
    hits = np.array([(half.held @ candidates.members > 0).sum(0) for half in halves])
    hits = hits / len(halves[0].sigma)
    scalars = np.stack([held.sum(1), sigma], axis=-1).reshape(len(halves) // 2, -1, 2)
    fitted = np.array([half.residual for half in halves]) / (np.median(sigma) * np.sqrt(rows))
    # The slots' summed probabilities vary least for a rare column, and counts for a sure one.
    frequency = held.mean(0)
    inclusion = np.minimum(frequency**2 + (1 - frequency) * whole.inclusion, 1)
    verdict = judge_chains(scalars, hits, fitted)
    return Sample(whole._replace(inclusion=inclusion), candidates, hits.mean(0), verdict)


def sample_until_agreed(
    model: Model,
    chains: Sequence[Chain],
    copies: Array,
    rows: int,
    sweeps: int,
    most_sweeps: int,
    show: Callable[[float], None],
) -> Sample:
    """A chain that is caught in a mode of negligible mass restarts from the best one's state."""
    half, early = sweeps // 2, None
    history: tuple[str, ...] = ()
    while True:
        early = early or _advance(chains, half, lambda done: show(done / 2))
        late = _advance(chains, half, lambda done: show((1 + done) / 2))
        pairs = list(zip(early, late, strict=True))
        sample = _judge(model, [block for pair in pairs for block in pair], copies, rows)
        if sample.diagnostics.ok or 4 * half > most_sweeps:
            return sample._replace(diagnostics=replace(sample.diagnostics, history=history))
        masses = np.array([_log_mass(model, block) for block in late])
        caught = np.flatnonzero(masses < masses.max() - _NEGLIGIBLE).tolist()
        for i in caught:
            chains[i].move_to(chains[int(masses.argmax())].state)
        if len(caught):
            history += (f"{len(caught)} of the chains were moved from far less likely supports.",)
        early, half = None if len(caught) else [merge(pair) for pair in pairs], 2 * half
