"""Confidence intervals for the true coefficients. They owe nothing to a fit's λ or T."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ewa_pymc.data.replicates import distinct_rows
from ewa_pymc.inference.supports.columns import NothingToExplain
from ewa_pymc.inference.supports.evidence import Evidence, weigh_evidence
from ewa_pymc.inference.supports.sets import DiscoveredSet
from ewa_pymc.intervals.debiased import ANY_COLUMN, DISCOVERED, debiased
from ewa_pymc.intervals.unpenalised import unpenalised
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.noise import Pilot

_SWEEPS = 60  # of each chain. The pilot only shapes the contrasts, so it need not have converged
_EVENTS = 10


@dataclass(frozen=True, eq=False)
class Confidence:
    """(centre − truth)/error is about Student's t with `dof` degrees of freedom."""

    centre: Array
    error: Array  # infinite where the data cannot determine the coefficient
    dof: Array

    def interval(self, prob: float) -> Array:
        reach = -stdtrit(self.dof, (1 - prob) / 2) * self.error
        return np.column_stack([self.centre - reach, self.centre + reach])


def _is_tall(pilot: Pilot) -> bool:
    """Whether a fit without a penalty, which needs no sparsity, is good enough.

    With two distinct rows a column it costs at most a factor 2 in variance. Log odds and log
    hazards are biased unless there are about ten events a column (Peduzzi et al. 1996).
    """
    regression, loss = pilot.regression, pilot.regression.loss
    if distinct_rows(regression.design.columns).max() + 1 < 2 * regression.p:
        return False
    return loss.has_sigma or bool(
        loss.information(pilot.cv.null_eta, regression.weights).sum() >= _EVENTS * regression.p
    )


def _estimates(pilot: Pilot) -> tuple[Array, Array, Array]:
    regression = pilot.regression
    if not regression.design.factors.any() or _is_tall(pilot):
        return unpenalised(pilot)
    try:
        rng = np.random.default_rng(0)
        evidence = weigh_evidence(regression, rng, sweeps=_SWEEPS, most_sweeps=_SWEEPS)
    except NothingToExplain:
        return unpenalised(pilot)
    return debiased(evidence, np.arange(regression.p), ANY_COLUMN)


@serial_blas()
def confidence(pilot: Pilot) -> Confidence:
    """For every column, in the user's units."""
    design, (centre, error, dof) = pilot.regression.design, _estimates(pilot)
    return Confidence(
        design.unscaled(centre), design.unscaled(error, np.inf), design.expand(dof, 1)
    )


def set_effects(evidence: Evidence, sets: Sequence[DiscoveredSet]) -> Confidence:
    """For each set's lead, in the user's units and in a model without the sets' other members."""
    if not sets:
        return Confidence(*np.empty((3, 0)))
    design = evidence.regression.design
    penalised = np.flatnonzero(design.factors)
    leads = penalised[[each.lead for each in sets]]
    stand_ins = np.arange(evidence.regression.p)
    for each, lead in zip(sets, leads, strict=True):
        stand_ins[penalised[each.columns]] = lead
    centre, error, dof = debiased(evidence, leads, DISCOVERED, stand_ins)
    return Confidence(centre / design.scales[leads], error / design.scales[leads], dof)
