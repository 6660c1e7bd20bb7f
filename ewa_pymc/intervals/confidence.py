"""Confidence intervals for the true coefficients. They owe nothing to a fit's λ or T."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ewa_pymc.data.replicates import distinct_rows
from ewa_pymc.intervals.debiased import debiased
from ewa_pymc.intervals.unpenalised import unpenalised
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.noise import Pilot


@dataclass(frozen=True, eq=False)
class Confidence:
    """(centre − truth)/error is about Student's t with `dof` degrees of freedom."""

    centre: Array
    error: Array  # infinite where the data cannot determine the coefficient
    dof: Array

    def interval(self, prob: float) -> Array:
        reach = -stdtrit(self.dof, (1 - prob) / 2) * self.error
        return np.column_stack([self.centre - reach, self.centre + reach])


@serial_blas()
def confidence(pilot: Pilot) -> Confidence:
    """In the user's units.

    With two distinct rows a column, the unpenalised fit costs at most a factor 2 in variance, and
    needs no sparsity.
    """
    regression, design = pilot.regression, pilot.regression.design
    is_tall = distinct_rows(design.columns).max() + 1 >= 2 * regression.p
    is_free = not design.factors.any()
    centre, error, dof = unpenalised(pilot) if is_tall or is_free else debiased(pilot)
    return Confidence(
        design.unscaled(centre), design.unscaled(error, np.inf), design.expand(dof, 1)
    )
