"""Survival times, by proportional hazards (Cox 1972), with Breslow's rule for ties.

y holds each row's time t and its event d: 1, or 0 if censored. The loss is minus the log partial
likelihood, Σ w_i d_i (log S_i − η_i), where S_i = Σ w_k e^η_k over the rows with t_k ≥ t_i. Adding
a constant to η changes nothing, so there is no intercept. σ = 1.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ewa_pymc.losses.loss import Expansion, Loss
from ewa_pymc.losses.separation import is_separable
from ewa_pymc.runtime.jit import kernel
from ewa_pymc.runtime.types import Array

_LARGEST_ETA = 700.0
_RANGE = 300.0  # of η below its largest value: sums of e^η and their squares stay above zero
_PAIRS = 2**22  # compared at a time


class RiskSets(NamedTuple):
    """The rows by rising time. Row i's risk set is ``order[first[i]:]``."""

    order: Array
    first: Array
    last: Array  # the place in `order` of the last row tied with row i


@kernel
def value_and_slope(table: Array, weights: Array, eta: Array) -> tuple[float, Array]:
    """`Cox.expansion` for one η, in two passes through time. `table` is `Cox.table`."""
    event, order, first, last = table[0], table[1], table[2], table[3]
    n, eta = len(eta), np.maximum(eta - eta.max(), -_RANGE)
    hazard, at_risk, so_far = weights * np.exp(eta), np.zeros(n + 1), np.zeros(n + 1)
    for k in range(n - 1, -1, -1):
        at_risk[k] = at_risk[k + 1] + hazard[int(order[k])]
    value, slope = 0.0, np.empty(n)
    for k in range(n):
        i = int(order[k])
        so_far[k + 1] = so_far[k]
        if event[i]:
            so_far[k + 1] += weights[i] / at_risk[int(first[i])]
            value += weights[i] * (np.log(at_risk[int(first[i])]) - eta[i])
    for i in range(n):
        slope[i] = hazard[i] * so_far[int(last[i]) + 1] - weights[i] * event[i]
    return value, slope


class Cox(Loss):
    name = "cox"
    risk_name = "partial log loss"
    ratio_name = "hazard ratio"
    is_shift_invariant = True
    has_sigma = False

    @property
    def time(self) -> Array:
        return self.y[:, 0]

    @property
    def event(self) -> Array:
        return self.y[:, 1]

    @cached_property
    def risk_sets(self) -> RiskSets:
        order = np.argsort(self.time, kind="stable")
        rising = self.time[order]
        first, beyond = (np.searchsorted(rising, self.time, side) for side in ("left", "right"))
        return RiskSets(order, first, beyond - 1)

    @property
    def table(self) -> Array:
        return np.array([self.event, *self.risk_sets])

    def _over_risk_set(self, values: Array) -> Array:
        """For each row, the sum over the rows that are still at risk at its time."""
        order, first, _ = self.risk_sets
        return np.cumsum(values[..., order[::-1]], axis=-1)[..., len(order) - 1 - first]

    def _up_to_now(self, values: Array) -> Array:
        """For each row, the sum over the rows whose time is no later."""
        order, _, last = self.risk_sets
        return np.cumsum(values[..., order], axis=-1)[..., last]

    def _breslow(self, eta: Array, weights: Array) -> tuple[Array, Array, Array, Array]:
        """η less its largest value, w·e^η, S, and the steps w·d/S of the baseline hazard."""
        top = np.max(eta, axis=-1, keepdims=True, where=weights > 0, initial=-np.inf)
        eta = np.clip(eta - top, -_RANGE, 0)
        hazard = weights * np.exp(eta)
        at_risk = np.where(weights > 0, self._over_risk_set(hazard), 1)
        return eta, hazard, at_risk, weights * self.event / at_risk

    def check(self) -> None:
        if (self.time < 0).any():
            raise ValueError(
                f"Survival times must not be negative, but one is {self.time.min():g}."
            )
        if (other := (self.event != 0) & (self.event != 1)).any():
            raise ValueError(
                f"The event must be 1, or 0 if censored, but one is {self.event[other][0]:g}. "
                "y's columns are the time, then the event."
            )
        if not self.event.any():
            raise ValueError("y has no events: every time is censored, so no hazard can be learnt.")
        if self.event.sum() == 1:
            raise ValueError("y has only one event, so a hazard cannot be both learnt and tested.")

    def expansion(self, eta: Array, weights: Array) -> Expansion:
        """The curvature is that of the equivalent Poisson model: each row's expected events."""
        eta, hazard, at_risk, steps = self._breslow(eta, weights)
        events, expected = weights * self.event, hazard * self._up_to_now(steps)
        return Expansion(np.vecdot(events, np.log(at_risk) - eta), expected - events, expected)

    def times_hessian(self, columns: Array, eta: Array, weights: Array) -> Array:
        _, hazard, at_risk, steps = self._breslow(eta, weights)
        means = self._over_risk_set(columns * hazard) / at_risk
        return hazard * (columns * self._up_to_now(steps) - self._up_to_now(means * steps))

    def symbolic(self, eta: Any, weights: Array) -> Any:
        order, first, _ = self.risk_sets
        eta, events = eta - eta.max(), np.flatnonzero(self.event)
        at_risk = (weights * eta.exp())[order[::-1].copy()].cumsum()[len(order) - 1 - first[events]]
        return (weights[events] * (at_risk.log() - eta[events])).sum()

    def held_out_losses(self, eta: Array, weights: Array, held_out: Array) -> Array:
        """The loss of all rows less that of the others (Verweij and van Houwelingen 1993).

        Each held-out row gets its own event's term. What the rows add to the others' risk sets is
        shared out by their hazards.
        """
        eta, hazard, at_risk, _ = self._breslow(eta, weights)
        added, rest = (self._over_risk_set(hazard * part) for part in (held_out, ~held_out))
        shared = (self.event * ~held_out > 0) & (added > 0)
        steps = np.zeros(len(eta))
        steps[shared] = (weights / added.clip(1e-300))[shared] * np.log1p(
            added[shared] / rest[shared]
        )
        own = self.event * (np.log(at_risk) - eta)
        return (own + np.exp(eta) * self._up_to_now(steps))[held_out]

    @staticmethod
    def mean(eta: Array) -> Array:
        """The relative risk."""
        return np.exp(np.minimum(eta, _LARGEST_ETA))

    def baseline(self, eta: Array, weights: Array) -> Array:
        """The event times, and the log of Breslow's cumulative hazard at each, for η = 0."""
        times, rows = np.unique(self.time[self.event > 0], return_index=True)
        cumulative = self._up_to_now(self._breslow(eta, weights)[3])[self.event > 0][rows]
        return np.array([times, np.log(cumulative) - eta.max()])

    def scores(self, eta: Array, weights: Array) -> dict[str, float]:
        """Harrell's concordance: the share of pairs in which the first to fail has the higher η."""
        agreeing = pairs = 0.0
        events = np.flatnonzero(self.event)
        for rows in np.array_split(events, 1 + len(events) * len(eta) // _PAIRS):
            times = self.time[rows, None]
            outlives = (self.time > times) | ((self.time == times) & (self.event == 0))
            pairs += weights[rows] @ (outlives @ weights)
            agreeing += weights[rows] @ (outlives * (1 + np.sign(eta[rows, None] - eta)) @ weights)
        return {"concordance": float(agreeing / (2 * pairs)) if pairs else np.nan}

    def has_finite_fit(self, columns: Array) -> bool:
        """Not if some direction gives each event the highest η of its risk set."""
        order, _, last = self.risk_sets
        events = order[self.event[order] > 0]
        # Order is transitive, so compare each row with the latest event at or before its time.
        latest = np.searchsorted(last[events], last, "right") - 1
        rows = np.flatnonzero(latest >= 0)
        ahead = np.concatenate([events[latest[rows]], events[:-1]])
        behind = np.concatenate([rows, events[1:]])
        return not is_separable((columns[:, ahead] - columns[:, behind]).T)
