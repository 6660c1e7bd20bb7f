"""Tune a rival: the setting on its path with the least cross-validated loss."""

from collections.abc import Callable, Iterable
from itertools import repeat

import numpy as np

from ewa_pymc.api.compare.elastic_net import null_model
from ewa_pymc.data.design import Coefficients
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.cross_validation import score
from ewa_pymc.selection.folds import deal_folds, require_learnable

_FOLDS = 5

type Path = Callable[[Regression, Array], Iterable[Coefficients]]


def _best_place(regression: Regression, settings: Array, path: Path, stops_early: bool) -> int:
    def etas(fold: Array) -> Iterable[Array]:
        part = regression.on(~fold)
        rules = path(part, settings) if part.p else repeat(null_model(part)[0], len(settings))
        return (regression.eta(part.design.to_original(rule)) for rule in rules)

    folds, risks = deal_folds(regression, _FOLDS), []
    require_learnable(regression, folds)
    for by_fold in zip(*map(etas, folds), strict=True):
        found = score(regression, folds, np.array(by_fold))
        risks.append(found.risk)
        if stops_early and found.risk - found.error > min(risks):
            break
    return int(np.nanargmin(risks))


def tuned(
    regression: Regression, settings: Array, path: Path, *, stops_early: bool = False
) -> Coefficients:
    """With `stops_early`, the walk ends once the risk is a standard error above its least."""
    best = _best_place(regression, settings, path, stops_early) if len(settings) > 1 else 0
    return list(path(regression, settings[: best + 1]))[-1]
