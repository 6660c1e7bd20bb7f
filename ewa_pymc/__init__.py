"""Sparse linear regression by the exponentially weighted aggregate with a Laplace prior.

Start with `fit`. Names are imported on first use, so that importing the package is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ewa_pymc.diagnostics.judge import diagnose as diagnose
    from ewa_pymc.diagnostics.verdict import ConvergenceWarning as ConvergenceWarning
    from ewa_pymc.diagnostics.verdict import Diagnostics as Diagnostics
    from ewa_pymc.fitting.fit import fit as fit
    from ewa_pymc.fitting.result import Fit as Fit
    from ewa_pymc.fitting.steps import build_model as build_model
    from ewa_pymc.fitting.steps import sample as sample
    from ewa_pymc.fitting.steps import summarize as summarize
    from ewa_pymc.interfaces.estimator import EWARegressor as EWARegressor
    from ewa_pymc.interfaces.loading import load as load
    from ewa_pymc.study.average import Average as Average
    from ewa_pymc.study.average import average as average
    from ewa_pymc.study.compare import compare as compare
    from ewa_pymc.study.guarantees import oracle_bounds as oracle_bounds
    from ewa_pymc.study.guarantees import theory_lam as theory_lam
    from ewa_pymc.study.path import path as path
    from ewa_pymc.study.result import Study as Study
    from ewa_pymc.study.simulate import simulate as simulate

_HOMES = {
    "ConvergenceWarning": "diagnostics.verdict",
    "Diagnostics": "diagnostics.verdict",
    "Fit": "fitting.result",
    "build_model": "fitting.steps",
    "diagnose": "diagnostics.judge",
    "fit": "fitting.fit",
    "sample": "fitting.steps",
    "summarize": "fitting.steps",
    "EWARegressor": "interfaces.estimator",
    "Study": "study.result",
    "path": "study.path",
    "Average": "study.average",
    "average": "study.average",
    "compare": "study.compare",
    "simulate": "study.simulate",
    "load": "interfaces.loading",
    "theory_lam": "study.guarantees",
    "oracle_bounds": "study.guarantees",
}
__all__ = [*_HOMES, "plots"]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(f"{__name__}.plots")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
