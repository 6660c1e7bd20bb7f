"""The verdict record, and the warning that a failed one gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ewa_pymc.runtime.warning import warn

LEAST_ESS = 400  # a mean's Monte Carlo error is then at most 0.05 sd
MOST_NAMED = 5


class ConvergenceWarning(UserWarning):
    """The draws, or the approximation, may not represent the posterior."""


@dataclass(frozen=True)
class Diagnostics:
    """Whether a result can be trusted, and why.

    Attributes
    ----------
    reasons : tuple of str
        What is wrong, in plain words. Empty when `ok`.
    statistics : mapping of str to float
        The figures behind the verdict, such as ``rhat_max`` or ``pareto_k``.
    worst : tuple of str
        The coefficients with the weakest evidence, weakest first.
    history : tuple of str
        Earlier attempts that `fit` set aside, and why.
    """

    reasons: tuple[str, ...] = ()
    statistics: Mapping[str, float] = field(default_factory=dict)
    worst: tuple[str, ...] = ()
    history: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether every check passed."""
        return not self.reasons

    def __repr__(self) -> str:
        figures = ", ".join(f"{name} {value:.4g}" for name, value in self.statistics.items())
        verdict = f"Verdict: {'ok' if self.ok else 'NOT ok'}" + (f" ({figures})" if figures else "")
        return "\n- ".join([verdict, *self.reasons, *self.history])


def warn_unless_ok(diagnostics: Diagnostics) -> None:
    """Give a failed verdict's warning, pointing at the user's own line."""
    if not diagnostics.ok:
        warn("The result may be wrong. " + " ".join(diagnostics.reasons), ConvergenceWarning)


def warn_of_unconverged(ok: Sequence[bool]) -> None:
    """Give one warning for many fits, if any of them did not converge."""
    if failed := len(ok) - sum(ok):
        warn_unless_ok(
            Diagnostics((f"The computation did not converge in {failed} of {len(ok)} fits.",))
        )
