"""The numbers that `discover` found, in the user's units, and their table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ewa_pymc.data import checks
from ewa_pymc.data.schema import Schema
from ewa_pymc.inference.diagnostics.verdict import Diagnostics
from ewa_pymc.intervals.confidence import Confidence
from ewa_pymc.losses.families import FAMILIES
from ewa_pymc.runtime.types import Array

if TYPE_CHECKING:
    import pandas as pd

EFFECT = (
    "An effect is per unit of the set's likeliest column, which stands for the whole set. Its "
    "confidence interval makes no allowance for the search, so a marginal discovery's effect tends "
    "to be overstated."
)
_CLEAR_BACKGROUND = 0.95  # its prior probability is about ½
_MOST_PRINTED = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DiscoveriesResult:
    """All that `ewa_pymc.Discoveries` holds, which documents it."""

    schema: Schema
    family: str
    fdr: float
    inclusion: Array
    unpenalised: Array
    membership: Array  # each feature's set, or −1
    leads: Array
    probabilities: Array
    least_correlations: Array
    effects: Confidence
    background_probability: float
    diagnostics: Diagnostics

    @property
    def features(self) -> tuple[str, ...]:
        """The name of each entry of `inclusion`."""
        return self.schema.features

    @property
    def sets(self) -> list[Array]:
        """Each set's positions among the features. The likeliest set comes first."""
        return [np.flatnonzero(self.membership == k) for k in range(len(self.leads))]

    @property
    def conclusion(self) -> str:
        """What was found, or why nothing was, in plain words."""
        count, dense = len(self.leads), self.background_probability > _CLEAR_BACKGROUND
        rate = f"a false discovery rate of {100 * self.fdr:g}%"
        if count:
            false = np.sum(1 - self.probabilities)
            return (
                f"{count} set{'s' * (count > 1)} of columns found at {rate}. The expected number "
                f"that hold no signal is {false:.2f}."
            ) + " Small effects spread over many other columns also predict y." * dense
        candidates = np.where(self.unpenalised, 0, self.inclusion)
        best = int(np.argmax(candidates))
        if dense:
            why = "The columns do predict y, but through many small effects, and none stands out."
        elif candidates[best] >= 0.5:
            why = "There is some evidence, but too little for that rate."
        else:
            why = (
                "The data single out no column. Effects too small for this sample may still exist."
            )
        return (
            f"Nothing was found at {rate}. {why} The likeliest column, {self.features[best]}, has "
            f"an inclusion probability of {candidates[best]:.2f}."
        )

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """Tabulate the sets, likeliest first.

        Parameters
        ----------
        prob : float
            The level of the confidence intervals.

        Returns
        -------
        pandas.DataFrame
            Each set's ``members``, likeliest first, and its ``size``; the ``probability`` that it
            holds a signal; and the ``least_correlation`` between two members, in absolute value.
            ``effect`` is the coefficient of the ``lead``, the likeliest member, in a model without
            the other members; its confidence interval is from ``conf_lower`` to ``conf_upper``.
            Where the family has one, also the ``odds_ratio``, ``rate_ratio`` or ``hazard_ratio``,
            from ``ratio_lower`` to ``ratio_upper``.
        """
        import pandas as pd

        bounds, names = self.effects.interval(checks.probability("prob", prob)), self.features
        ranked = [each[np.argsort(-self.inclusion[each], kind="stable")] for each in self.sets]
        columns = {
            "members": [", ".join(names[j] for j in each) for each in ranked],
            "size": np.array([len(each) for each in ranked], int),
            "probability": self.probabilities,
            "least_correlation": self.least_correlations,
            "lead": [names[j] for j in self.leads],
            "effect": self.effects.centre,
            "conf_lower": bounds[:, 0],
            "conf_upper": bounds[:, 1],
        }
        columns |= ratio_columns(self.family, self.effects.centre, bounds)
        table = pd.DataFrame(columns, pd.RangeIndex(1, len(ranked) + 1, name="set"))
        table.attrs["note"] = EFFECT
        return table

    def __repr__(self) -> str:
        lines = [self.conclusion, repr(self.diagnostics), *self.schema.notes]
        if len(table := self.summary()):
            shown = table.head(_MOST_PRINTED)
            lines.append(shown.to_string(float_format="{:.3g}".format, max_colwidth=40))
            if len(table) > len(shown):
                lines.append(f"summary() has all {len(table)} sets.")
            lines.append(EFFECT)
        return "\n".join(lines)


def ratio_columns(family: str, coef: Array, bounds: Array) -> dict[str, Array]:
    """A table's columns of exp(coef) and its interval, where the family gives them a meaning."""
    if not (name := FAMILIES[family].ratio_name.replace(" ", "_")):
        return {}
    with np.errstate(over="ignore"):
        ratios = np.exp([coef, *bounds.T])
    return dict(zip((name, "ratio_lower", "ratio_upper"), ratios, strict=True))
