"""The aggregate over supports of a least-squares problem (Rigollet and Tsybakov 2011).

`model` states the posterior, `gibbs` a sweep, and `sampling` how long the chains run.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ewa_pymc.inference.diagnostics.verdict import Diagnostics
from ewa_pymc.inference.supports.chain import State
from ewa_pymc.inference.supports.columns import Distinct, NothingToExplain, distinct_columns
from ewa_pymc.inference.supports.model import (
    BACKGROUNDS,
    Model,
    build_model,
    orthonormal,
    project_out,
)
from ewa_pymc.inference.supports.replicates import Groups, likeliest_ratio
from ewa_pymc.inference.supports.sampling import (
    Sample,
    sample_until_agreed,
    warm_chains,
)
from ewa_pymc.runtime.progress import progress_bar
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.runtime.types import Array

_EM_STEPS, _EM_SWEEPS = 3, 30


class Standardized(NamedTuple):
    """The posterior on distinct, standardised columns, which the sets are drawn from."""

    model: Model
    distinct: Distinct
    unit: float  # of y
    sample: Sample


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
    standardized: Standardized

    @property
    def backgrounds(self) -> Array:
        """The draws of γ."""
        return BACKGROUNDS[self.standardized.sample.whole.level]

    def prior_variances(self) -> Array:
        """(chain, p): each coefficient's variance over σ², given the chain's last S, g and γ."""
        model, distinct = self.standardized.model, self.standardized.distinct
        variances = np.outer([BACKGROUNDS[state.level] for state in self.states], model.odds)
        variances /= len(model.odds)
        for row, state in zip(variances, self.states, strict=True):
            row[distinct.position[state.support]] += model.slabs[state.slab]
        return variances[:, distinct.position] * distinct.share / distinct.scale**2


def _starts(distinct: Distinct, earlier: Aggregate) -> list[State]:
    supports = (np.unique(distinct.position[state.support]) for state in earlier.states)
    return [
        state._replace(support=support[support >= 0])
        for state, support in zip(earlier.states, supports, strict=True)
    ]


@serial_blas()
def aggregate_supports(
    columns: Array,
    response: Array,
    fixed: Array,
    *,
    sigma: float | None = None,
    prior_odds: Array | None = None,
    scales: Array | None = None,
    groups: Array | None = None,
    root_weights: Array | None = None,
    background: bool = True,
    seed: int | np.random.Generator | None = None,
    sweeps: int = 200,
    most_sweeps: int = 12_800,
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
    scales : (p,) array, optional
        The positive units in which the columns' effects have a common prior. By default, their
        root mean squares given `fixed`. Giving them keeps the prior fixed while weights change.
    groups : (n,) array, optional
        Labels of the rows that share noise.
    root_weights : (n,) array, optional
        The positive numbers that the rows were multiplied by, which a group's noise is too.
    background : bool
        Whether the columns outside the support may have small effects.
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
    if not all(np.isfinite(values).all() for values in (columns, response, fixed)):
        raise ValueError("The columns and the response must be finite.")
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
        raise NothingToExplain(
            f"{n} observations are too few for {len(basis)} unpenalised columns."
        )
    if sigma is None and np.linalg.norm(y) <= 1e-13 * np.linalg.norm(response):
        raise NothingToExplain("y is constant, or the unpenalised columns explain all of it.")

    residuals = project_out(basis, columns)
    distinct = distinct_columns(residuals, np.linalg.norm(columns, axis=1), odds, scales)
    unit = float(np.sqrt(y @ y / n)) if sigma is None else sigma
    vectors = np.vstack([residuals[distinct.first], y])
    vectors /= np.append(distinct.scale[distinct.first], unit)[:, None]
    del residuals

    def model_at(ratio: float) -> Model:
        white = vectors
        if shared is not None:
            white = shared.whiten(vectors, ratio)
            white = project_out(orthonormal(shared.whiten(basis, ratio)), white)
        return build_model(white, distinct.odds, dof, sigma is not None, background)

    rng = np.random.default_rng(seed)
    states = None if start is None else _starts(distinct, start)
    if shared is not None and start is not None and np.isfinite(start.group_ratio):
        ratio = start.group_ratio
    elif shared is not None:
        ratio = likeliest_ratio(shared, basis, model_at, [np.empty(0, np.int64)])
        for _ in range(_EM_STEPS):
            states = [
                chain.state for chain in warm_chains(model_at(ratio), states, _EM_SWEEPS, rng)
            ]
            ratio = likeliest_ratio(shared, basis, model_at, [state.support for state in states])

    model = model_at(ratio)
    with progress_bar("Sampling supports", 1, progressbar) as show:
        chains = warm_chains(model, states, sweeps // 4, rng)
        sample = sample_until_agreed(model, chains, distinct.copies, n, sweeps, most_sweeps, show)
    whole, kept = sample.whole, np.flatnonzero(distinct.position >= 0)
    small = model.odds / len(model.odds) * (model.rotated[:-1] @ whole.dual)
    coef = unit * distinct.coefficients(whole.coef + small)
    rest = np.vstack([fixed, response - coef @ columns])
    rest = rest if shared is None else shared.whiten(rest, ratio)
    split = unit * distinct.share[kept] / distinct.scale[kept]
    to_columns = sparse.csr_array((split, (distinct.position[kept], kept)), (len(model.odds), p))
    return Aggregate(
        distinct.probabilities(whole.inclusion),
        coef,
        unit * distinct.coefficients(whole.coef),
        np.linalg.lstsq(rest[:-1].T, rest[-1])[0],
        unit * float(np.median(whole.sigma)) if sigma is None else sigma,
        ratio,
        whole.draws @ to_columns,
        sample.diagnostics,
        tuple(c.state._replace(support=distinct.first[c.state.support]) for c in chains),
        Standardized(model, distinct, unit, sample),
    )
