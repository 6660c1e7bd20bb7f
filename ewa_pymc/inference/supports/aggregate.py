"""The aggregate over supports of a least-squares problem (Rigollet and Tsybakov 2011).

`model` states the posterior and `gibbs` the sampler. The chains double in length until they agree.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ewa_pymc.inference.diagnostics.verdict import Diagnostics
from ewa_pymc.inference.supports.agreement import judge_chains
from ewa_pymc.inference.supports.candidates import Candidates, candidate_sets
from ewa_pymc.inference.supports.chain import Block, Chain, State
from ewa_pymc.inference.supports.columns import Distinct, distinct_columns
from ewa_pymc.inference.supports.model import (
    BACKGROUNDS,
    Model,
    build_model,
    orthonormal,
    project_out,
)
from ewa_pymc.inference.supports.replicates import Groups, likeliest_ratio
from ewa_pymc.runtime.progress import progress_bar
from ewa_pymc.runtime.threads import map_on_cores, serial_blas
from ewa_pymc.runtime.types import Array

CHAINS = 4
_EM_STEPS, _EM_SWEEPS = 3, 30
_SWEEPS_AT_ONCE = 200  # between updates of the bar, and chances to interrupt


class Aggregate(NamedTuple):
    """The posterior, in the units of the columns and the response that were given."""

    inclusion: Array  # (p,)
    coef: Array  # (p,): E[β + u], the predictor
    sparse_coef: Array  # (p,): E[β]
    fixed_coef: Array  # (q,): goes with `coef`
    sigma: float  # the posterior median; within groups, if there are any
    group_ratio: float  # τ, the variance of a group's noise over σ²; infinite if y repeats
    draws: sparse.csr_array  # (chain·draw, p): β. A draw's effect is split between copies
    diagnostics: Diagnostics
    states: tuple[State, ...]  # where each chain ended, in the positions of the given columns
    # What the sets are chosen from.
    distinct: Distinct
    rotated: Array
    candidates: Candidates
    candidate_probability: Array


def _merge(blocks: Sequence[Block]) -> Block:
    draws, sigmas, *means = zip(*blocks, strict=True)
    lengths = [len(sigma) for sigma in sigmas]
    averages = (np.average(mean, axis=0, weights=lengths) for mean in means)
    return Block(sparse.vstack(draws, format="csr"), np.hstack(sigmas), *averages)


def _advance(chains: Sequence[Chain], sweeps: int, tick: Callable[[int], None]) -> list[Block]:
    parts = []
    for done in range(0, sweeps, _SWEEPS_AT_ONCE):
        step = min(_SWEEPS_AT_ONCE, sweeps - done)
        parts.append(map_on_cores(lambda chain, step=step: chain.advance(step), chains))  # type: ignore[misc]
        tick(step)
    return parts[0] if len(parts) == 1 else [_merge(blocks) for blocks in zip(*parts, strict=True)]


def _held(draws: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array((np.ones(draws.nnz), draws.indices, draws.indptr), shape=draws.shape)


def _sample(
    model: Model,
    chains: Sequence[Chain],
    copies: Array,
    rows: int,
    sweeps: int,
    most_sweeps: int,
    progressbar: bool,
) -> tuple[Block, Candidates, Array, Diagnostics]:
    """All the draws, the candidate sets with their probabilities, and the verdict."""
    half, done = sweeps // 2, 0

    def tick(step: int) -> None:
        nonlocal done
        done += step
        show(done / (2 * half + sweeps // 4))

    with progress_bar("Sampling supports", 1, progressbar) as show:
        _advance(chains, sweeps // 4, tick)
        for chain in chains:  # the first sweeps may have overshot
            chain.fit_slots()
        early = _advance(chains, half, tick)
        while True:
            pairs = list(zip(early, _advance(chains, half, tick), strict=True))
            halves = [block for pair in pairs for block in pair]
            whole = _merge(halves)
            held = _held(whole.draws)
            candidates = candidate_sets(held, model.rotated[:-1], copies)
            hits = np.array(
                [(_held(block.draws) @ candidates.members > 0).sum(0) / half for block in halves]
            )
            scalars = np.stack([np.diff(held.indptr), whole.sigma], axis=-1)
            fitted = np.array([block.residual for block in halves])
            verdict = judge_chains(
                scalars.reshape(len(chains), -1, 2),
                hits,
                fitted / (np.median(whole.sigma) * np.sqrt(rows)),
            )
            if verdict.ok or 4 * half > most_sweeps:
                return whole, candidates, hits.mean(0), verdict
            early, half = [_merge(pair) for pair in pairs], 2 * half


def _starts(distinct: Distinct, start: Aggregate | None) -> list[State]:
    if start is None:  # from no background to nearly all background
        levels = np.linspace(0, len(BACKGROUNDS) // 2, CHAINS).astype(int)
        return [State(np.empty(0, np.int64), 4, level) for level in levels]
    supports = (np.unique(distinct.index[state.support]) for state in start.states)
    return [
        state._replace(support=support[support >= 0])
        for state, support in zip(start.states, supports, strict=True)
    ]


def _inclusion(whole: Block) -> Array:
    """The slots' summed probabilities vary least for a rare column, and counts for a sure one."""
    frequency = _held(whole.draws).sum(0) / len(whole.sigma)
    return np.minimum(frequency * frequency + (1 - frequency) * whole.inclusion, 1)


@serial_blas()
def aggregate_supports(
    columns: Array,
    response: Array,
    fixed: Array,
    *,
    sigma: float | None = None,
    prior_odds: Array | None = None,
    groups: Array | None = None,
    root_weights: Array | None = None,
    seed: int | np.random.Generator | None = None,
    sweeps: int = 200,
    most_sweeps: int = 25_600,
    start: Aggregate | None = None,
    progressbar: bool = False,
) -> Aggregate:
    """Sample the posterior over supports. All rows come multiplied by the roots of their weights.

    Parameters
    ----------
    columns : (p, n) array
        In any units. One that `fixed` explains gets probability 0.
    response : (n,) array
    fixed : (q, n) array
        The intercept and unpenalised covariates, which have flat priors. q may be 0.
    sigma : float, optional
        The noise's sd, if it is known.
    prior_odds : (p,) array, optional
        Relative odds of inclusion, and variances in the background: 1/penalty factor. 0 leaves a
        column out.
    groups : (n,) array, optional
        Labels of the rows that share noise.
    root_weights : (n,) array, optional
        The positive numbers that the rows were multiplied by, which a group's noise is too.
    seed : int or Generator, optional
    sweeps, most_sweeps : int
        Each chain's draws, after a quarter as many of warm-up. They double until the verdict is
        ok, but not beyond `most_sweeps`.
    start : Aggregate, optional
        A result on the same columns and like rows. Its last states and its τ are taken over.
    progressbar : bool
    """
    p, n = columns.shape
    if sweeps < 8:
        raise ValueError(f"sweeps must be at least 8, not {sweeps}.")
    odds = np.ones(p) if prior_odds is None else np.asarray(prior_odds, float)
    if not (np.isfinite(odds) & (odds >= 0)).all():
        raise ValueError("prior_odds must be finite and not negative.")
    basis, ratio, shared = orthonormal(fixed), 0.0, None
    if groups is not None and len(np.unique(groups)) < n:
        shared = Groups(groups, np.ones(n) if root_weights is None else root_weights)
        if shared.constant_within(response, project_out(basis, response)):
            columns, response, fixed = map(shared.collapse, (columns, response, fixed))
            basis, ratio, shared, n = orthonormal(fixed), np.inf, None, len(response)
    dof, y = n - len(basis), project_out(basis, response)
    if dof < 2:
        raise ValueError(f"{n} observations are too few for {len(basis)} unpenalised columns.")
    if sigma is None and np.linalg.norm(y) <= 1e-13 * np.linalg.norm(response):
        raise ValueError("y is constant, or the unpenalised columns explain all of it.")

    residuals = project_out(basis, columns)
    distinct = distinct_columns(residuals, np.linalg.norm(columns, axis=1), odds)
    unit = float(np.sqrt(y @ y / n)) if sigma is None else sigma
    vectors = np.vstack([residuals[distinct.first], y])
    vectors /= np.append(distinct.scale[distinct.first], unit)[:, None]
    del residuals

    def model_at(ratio: float) -> Model:
        white = vectors
        if shared is not None:
            white = shared.whiten(vectors, ratio)
            white = project_out(orthonormal(shared.whiten(basis, ratio)), white)
        return build_model(white, distinct.odds, dof, sigma is not None)

    states, streams = _starts(distinct, start), np.random.default_rng(seed).spawn(CHAINS)

    def chains_of(model: Model) -> list[Chain]:
        return [Chain(model, *each) for each in zip(states, streams, strict=True)]

    if shared is not None and start is not None and np.isfinite(start.group_ratio):
        ratio = start.group_ratio
    elif shared is not None:
        ratio = likeliest_ratio(shared, basis, model_at, [states[0].support])
        for _ in range(_EM_STEPS):
            chains = chains_of(model_at(ratio))
            _advance(chains, _EM_SWEEPS, lambda step: None)
            states = [chain.state for chain in chains]
            ratio = likeliest_ratio(shared, basis, model_at, [state.support for state in states])

    model = model_at(ratio)
    chains, kept = chains_of(model), np.flatnonzero(distinct.index >= 0)
    whole, candidates, probability, verdict = _sample(
        model, chains, np.bincount(distinct.index[kept]), n, sweeps, most_sweeps, progressbar
    )
    background = model.odds / len(model.odds) * (model.rotated[:-1] @ whole.dual)
    coef = unit * distinct.coefficients(whole.coef + background)
    rest = np.vstack([fixed, response - coef @ columns])
    rest = rest if shared is None else shared.whiten(rest, ratio)
    split = unit * distinct.share[kept] / distinct.scale[kept]
    to_columns = sparse.csr_array((split, (distinct.index[kept], kept)), (len(model.odds), p))
    return Aggregate(
        distinct.probabilities(_inclusion(whole)),
        coef,
        unit * distinct.coefficients(whole.coef),
        np.linalg.lstsq(rest[:-1].T, rest[-1])[0],
        unit * float(np.median(whole.sigma)) if sigma is None else sigma,
        ratio,
        whole.draws @ to_columns,
        verdict,
        tuple(c.state._replace(support=distinct.first[c.state.support]) for c in chains),
        distinct,
        model.rotated[:-1],
        candidates,
        probability,
    )
