"""`discover`: which columns matter, and how sure that is."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from ewa_pymc.api.inputs import pose
from ewa_pymc.data import checks
from ewa_pymc.inference.diagnostics.verdict import warn_unless_ok
from ewa_pymc.inference.samplers.draws import plan_run
from ewa_pymc.inference.supports.columns import NothingToExplain
from ewa_pymc.inference.supports.evidence import weigh_evidence
from ewa_pymc.inference.supports.sets import discovered_sets
from ewa_pymc.intervals.confidence import set_effects
from ewa_pymc.results.discoveries import DiscoveriesResult
from ewa_pymc.runtime.threads import serial_blas


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Discoveries(DiscoveriesResult):
    """Disjoint sets of columns that are each likely to hold a signal. It holds no X or y.

    Attributes
    ----------
    sets : list of ndarray
        Each set's positions among `features`. The likeliest set comes first.
    inclusion : ndarray
        Each feature's probability of being a signal. It is 1 for an unpenalised feature, which is
        always in the model and never in a set, and 0 for a constant or excluded one. Copies share
        their probability equally.
    features : tuple of str
        In the order of X's columns. A categorical column has one for each level but its first.
    unpenalised : ndarray of bool
        One for each feature.
    probabilities, least_correlations, leads : ndarray
        For each set: the probability that it holds a signal, the least absolute correlation
        between two members, and the position of its likeliest member.
    background_probability : float
        That the columns outside the sets have small effects too. It is about ½ before the data.
    conclusion : str
        What was found, or why nothing was.
    family : str
    fdr : float
    diagnostics : Diagnostics
        Whether the chains agree; see ``diagnostics.ok``.
    """

    def save(self, path: str | PathLike[str]) -> None:
        """Write the discoveries to one netCDF file, which `ewa_pymc.load` reads.

        Parameters
        ----------
        path : str or path-like
        """
        from ewa_pymc.results.storage import save_record

        save_record(self, path, "discoveries")


@serial_blas()
def discover(
    X: Any,
    y: Any,
    fdr: float = 0.1,
    *,
    standardize: bool = True,
    fit_intercept: bool = True,
    penalty_factor: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    family: str | None = None,
    offset: Any = None,
    impute: bool = False,
    seed: Any = None,
    progressbar: bool = True,
) -> Discoveries:
    """Find which columns matter, by the exponentially weighted aggregate over supports.

    The answer is disjoint sets of columns, as small as the data allow. A set of several says that
    one of them matters, and that the data cannot tell which.

    Parameters
    ----------
    X : array-like of shape (n, p)
    y : array-like of shape (n,)
        As for `fit`.
    fdr : float
        The false discovery rate: the largest expected share of sets that hold no signal.
    standardize : bool
        If False, a column's penalty factor is divided by its standard deviation, as in `fit`.
    fit_intercept : bool
    penalty_factor : array-like of shape (p,), optional
        It divides a column's prior odds of being a signal; only the ratios count. 0 keeps a column
        in the model and out of the sets, and infinity leaves it out.
    sample_weight : array-like of shape (n,), optional
        Only their ratios count. They need not be inverse variances.
    groups : array-like of shape (n,), optional
        A label for each row; rows that share one, such as a patient's, may share noise.
    family : {"gaussian", "binomial", "poisson", "cox", "huber"}, optional
    offset : array-like of shape (n,), optional
    impute : bool
        These three are as for `fit`.
    seed : int or numpy.random.Generator, optional
    progressbar : bool

    Returns
    -------
    Discoveries

    Warns
    -----
    ConvergenceWarning
        If the chains still disagree at their greatest length.

    Examples
    --------
    >>> import ewa_pymc as ewa
    >>> X, y, beta = ewa.simulate(100, 500, 3, seed=0)
    >>> found = ewa.discover(X, y, seed=0, progressbar=False)
    >>> sorted(found.leads.tolist()) == beta.nonzero()[0].tolist()
    True
    """
    fdr, run = checks.probability("fdr", fdr), plan_run(None, None, seed, progressbar)
    data, regression = pose(
        X,
        y,
        family=family,
        standardize=standardize,
        fit_intercept=fit_intercept,
        penalty_factor=penalty_factor,
        sample_weight=sample_weight,
        groups=groups,
        offset=offset,
        impute=impute,
    )
    design = regression.design
    if not design.factors.any():
        raise NothingToExplain(
            "penalty_factor is 0 for every column that varies, so there is none to discover."
        )
    evidence = weigh_evidence(regression, run.rng, progressbar=run.progressbar)
    found = evidence.aggregate
    sets = discovered_sets(found, fdr)
    unpenalised = data.penalty_factors == 0
    candidates = np.flatnonzero(design.informative & ~unpenalised)
    inclusion, membership = unpenalised.astype(float), np.full(len(unpenalised), -1)
    inclusion[candidates] = found.inclusion
    for number, each in enumerate(sets):
        membership[candidates[each.columns]] = number
    warn_unless_ok(found.diagnostics)
    return Discoveries(
        schema=data.schema,
        family=regression.loss.name,
        fdr=fdr,
        inclusion=inclusion,
        unpenalised=unpenalised,
        membership=membership,
        leads=candidates[[each.lead for each in sets]],
        probabilities=np.array([each.probability for each in sets]),
        least_correlations=np.array([each.least_correlation for each in sets]),
        effects=set_effects(evidence, sets),
        background_probability=float(np.mean(found.backgrounds > 0)),
        diagnostics=found.diagnostics,
    )
