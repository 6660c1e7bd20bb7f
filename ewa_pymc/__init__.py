"""Sparse linear regression by the exponentially weighted aggregate with a Laplace prior.

Start with `fit`. Names are imported on first use, so that importing the package is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ewa_pymc.api.average import Average as Average
    from ewa_pymc.api.average import average as average
    from ewa_pymc.api.compare.compare import compare as compare
    from ewa_pymc.api.estimator import EWARegressor as EWARegressor
    from ewa_pymc.api.fit import fit as fit
    from ewa_pymc.api.guarantees import oracle_bounds as oracle_bounds
    from ewa_pymc.api.guarantees import theory_lam as theory_lam
    from ewa_pymc.api.load import load as load
    from ewa_pymc.api.path.path import path as path
    from ewa_pymc.api.simulate import simulate as simulate
    from ewa_pymc.api.steps import build_model as build_model
    from ewa_pymc.api.steps import sample as sample
    from ewa_pymc.api.steps import summarize as summarize
    from ewa_pymc.inference.diagnostics.judge import diagnose as diagnose
    from ewa_pymc.inference.diagnostics.verdict import ConvergenceWarning as ConvergenceWarning
    from ewa_pymc.inference.diagnostics.verdict import Diagnostics as Diagnostics
    from ewa_pymc.results.fit import Fit as Fit
    from ewa_pymc.results.study import Study as Study

_HOMES = {
    "ConvergenceWarning": "inference.diagnostics.verdict",
    "Diagnostics": "inference.diagnostics.verdict",
    "Fit": "results.fit",
    "build_model": "api.steps",
    "diagnose": "inference.diagnostics.judge",
    "fit": "api.fit",
    "sample": "api.steps",
    "summarize": "api.steps",
    "EWARegressor": "api.estimator",
    "Study": "results.study",
    "path": "api.path.path",
    "Average": "api.average",
    "average": "api.average",
    "compare": "api.compare.compare",
    "simulate": "api.simulate",
    "load": "api.load",
    "theory_lam": "api.guarantees",
    "oracle_bounds": "api.guarantees",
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
