"""Disjoint sets of columns, as small as the data allow, with a bounded share of false ones.

A set's error is the share of draws that hold none of its columns. Among the candidates, maximise
Σ (1 − error)/size, subject to a mean error of at most `fdr` (Spector and Janson 2022). Errors also
carry a small price. Without it, the slack of sure sets goes into trimming a set of 22 columns at
probability 0.9 to 13 at 0.7, which locates its signal little better and misses it thrice as often.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from ewa_pymc.inference.supports.aggregate import Aggregate
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.runtime.types import Array

_PRICE = 0.1  # of a false set, where a true set of one column is worth 1
_GAP = 0.005  # of the objective: under its Monte Carlo error


class DiscoveredSet(NamedTuple):
    """Columns of which at least one holds a signal, with the stated probability."""

    columns: Array  # positions, ascending
    probability: float
    least_correlation: float  # absolute, between any two, given the fixed columns
    lead: int  # the likeliest column


def _describe(
    found: Aggregate, chosen: Array, probability: float, least_correlation: float
) -> DiscoveredSet:
    columns = np.flatnonzero(np.isin(found.standardized.distinct.position, chosen))
    lead = columns[np.argmax(found.inclusion[columns])]
    return DiscoveredSet(columns, probability, least_correlation, int(lead))


@serial_blas()
def discovered_sets(found: Aggregate, fdr: float) -> list[DiscoveredSet]:
    """The sets, likeliest first. At most a share `fdr` of them is expected to hold no signal."""
    if not 0 < fdr < 1:
        raise ValueError(f"fdr must be between 0 and 1, not {fdr}.")
    sample, copies = found.standardized.sample, found.standardized.distinct.copies
    (members, least), probability = sample.candidates, sample.probabilities
    excess = 1 - probability - fdr
    if not (excess <= 0).any():
        return []
    overlaps = members.tocsr()
    overlaps = overlaps[np.diff(overlaps.indptr) > 0]
    solution = milp(
        _PRICE * excess - probability / (copies @ members),
        integrality=1,
        bounds=Bounds(0, 1),
        constraints=[
            LinearConstraint(overlaps, ub=1),
            LinearConstraint(excess, ub=0),
        ],
        options={"mip_rel_gap": _GAP, "presolve": False},
    )
    if not solution.success:
        raise RuntimeError(f"The sets could not be chosen: {solution.message}")
    sets = [
        _describe(found, members[:, [i]].indices, float(probability[i]), float(least[i]))
        for i in np.flatnonzero(solution.x > 0.5)
    ]
    return sorted(sets, key=lambda one: (-one.probability, len(one.columns), one.lead))
