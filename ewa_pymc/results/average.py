"""The numbers of an average, in the user's units. It clips wild values before it predicts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ewa_pymc.inference.diagnostics.verdict import Diagnostics
from ewa_pymc.results.predictor import Predictor
from ewa_pymc.runtime.types import Array

if TYPE_CHECKING:
    import pandas as pd

NO_EVIDENCE = "The coefficients serve prediction. They are no evidence about which columns matter."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AverageResult(Predictor):
    """All that `ewa_pymc.Average` holds, which documents it."""

    supports_coef: Array
    warm_coef: Array
    lam: float
    sigma: float
    chosen: Mapping[str, str]
    diagnostics: Diagnostics

    @property
    def temperature(self) -> float:
        """That of the warm half."""
        return 1.0

    def _product(self, matrix: Array) -> Array:
        assert self.extent is not None
        return self.extent.clipped_product(matrix, self.coef)

    def summary(self, top: int | None = 20) -> "pd.DataFrame":
        """Tabulate the largest coefficients, measured per standard deviation of their column.

        Parameters
        ----------
        top : int or None
            How many rows; None for all.

        Returns
        -------
        pandas.DataFrame
            ``coef``, and the two that it is the mean of: ``supports`` and ``warm``.
        """
        import pandas as pd

        rows = self.largest(top)
        return pd.DataFrame(
            np.column_stack([self.coef, self.supports_coef, self.warm_coef])[rows],
            pd.Index([self.features[j] for j in rows], name="feature"),
            ["coef", "supports", "warm"],
        )

    def __repr__(self) -> str:
        table = self.summary(10)
        noise = f", σ = {self.sigma:.4g}" * self.loss_type.has_sigma
        intercept = f", intercept = {self.intercept:.6g}" * (self.baseline is None)
        return "\n".join(
            [
                f"EWA {self.family} average: half over supports, half warm "
                f"(T = 1, λ = {self.lam:.4g}{noise}){intercept}",
                repr(self.diagnostics),
                *self.schema.notes,
                self._performance_line(),
                f"The {len(table)} largest of {len(self.coef)} coefficients, and their halves:",
                table.to_string(float_format="{:.4g}".format),
                NO_EVIDENCE,
            ]
        )
