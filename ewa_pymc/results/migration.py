"""Bring what an earlier format holds up to the present one."""

from typing import Any

import numpy as np
import xarray as xr


def fit_from_version_1(values: dict[str, Any]) -> dict[str, Any]:
    """A Gaussian fit, without the training data's ranges or a refit at twice λ."""
    for record in ("schema", "diagnostics"):
        values |= {f"{record}.{name}": value for name, value in values.pop(record).items()}
    centre, error = values.pop("debiased")
    mse = values.pop("loo_mse")
    return values | {
        "confidence.centre": centre,
        "confidence.error": error,
        "confidence.dof": np.full(len(centre), np.inf),
        "validation.loss": mse,
        "validation.mse": mse,
        "validation.error": values.pop("loo_se"),
        "validation.misses": values.pop("misses"),
        "theory": {name: values.pop(name) for name in ("sure", "H")},
        "slope": values.pop("sensitivity"),
        "doubled": np.full(len(centre), np.nan),
    }


def study_from_version_1(study: xr.Dataset) -> xr.Dataset:
    """A Gaussian study, whose loss is its squared error."""
    losses = {
        name.replace("mse", "loss"): study[name] for name in map(str, study) if "_mse" in name
    }
    return study.assign(losses)
