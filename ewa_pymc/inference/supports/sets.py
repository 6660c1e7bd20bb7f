"""Disjoint sets of columns, as small as the data allow, with a bounded share of false ones.

A set's error is the share of draws that hold none of its columns. Among the candidates, maximise
Σ (1 − error)/size, subject to a mean error of at most `fdr` (Spector and Janson 2022).
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from ewa_pymc.inference.supports.aggregate import Aggregate
from ewa_pymc.runtime.types import Array

_GAP = 0.005  # of the objective: under its Monte Carlo error


class DiscoveredSet(NamedTuple):
    """Columns of which at least one holds a signal, with the stated probability."""

    columns: Array  # positions, ascending
    probability: float
    least_correlation: float  # absolute, between any two, given the fixed columns
    lead: int  # the likeliest column
    signs: Array  # of each column's correlation with the lead
    effects: Array  # draws of Σ sign_j·β_j, given that the set holds a signal


def _describe(found: Aggregate, distinct: Array, least_correlation: float) -> DiscoveredSet:
    index, scale = found.distinct.index, found.distinct.scale
    columns = np.flatnonzero(np.isin(index, distinct))
    lead = columns[np.argmax(found.inclusion[columns])]
    alignment = found.rotated[index[columns]] @ found.rotated[index[lead]]
    signs = np.where(alignment * scale[columns] * scale[lead] < 0, -1, 1)
    draws = found.draws[:, columns]
    hit = np.diff(draws.indptr) > 0
    effects = (draws @ signs)[hit]
    return DiscoveredSet(columns, float(hit.mean()), least_correlation, int(lead), signs, effects)


def discovered_sets(found: Aggregate, fdr: float) -> list[DiscoveredSet]:
    """The sets, likeliest first. At most a share `fdr` of them is expected to hold no signal."""
    if not 0 < fdr < 1:
        raise ValueError(f"fdr must be between 0 and 1, not {fdr}.")
    members, probability = found.candidates.members, found.candidate_probability
    if not (1 - probability <= fdr).any():
        return []
    copies = np.bincount(found.distinct.index[found.distinct.index >= 0])
    overlaps = members.tocsr()
    overlaps = overlaps[np.diff(overlaps.indptr) > 0]
    solution = milp(
        -probability / (copies @ members),
        integrality=1,
        bounds=Bounds(0, 1),
        constraints=[
            LinearConstraint(overlaps, ub=1),
            LinearConstraint(1 - probability - fdr, ub=0),
        ],
        options={"mip_rel_gap": _GAP},
    )
    if not solution.success:
        raise RuntimeError(f"The sets could not be chosen: {solution.message}")
    least = found.candidates.least_correlation
    sets = [
        _describe(found, members[:, [i]].indices, float(least[i]))
        for i in np.flatnonzero(solution.x > 0.5)
    ]
    return sorted(sets, key=lambda one: (-one.probability, len(one.columns), one.lead))
