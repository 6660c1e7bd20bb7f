"""Carry out `ewa-pymc fit --average`. Imports wait until needed, so a refusal comes at once."""

from argparse import Namespace
from typing import Any

_FOR_ONE_FIT = ("lam", "temperature", "method", "seed", "draws")


def refuse_unused(options: Namespace) -> None:
    if given := [name for name in _FOR_ONE_FIT if getattr(options, name) is not None]:
        raise ValueError(f"--{given[0]} has no effect with --average, which has nothing to set.")


def averaged(arguments: dict[str, Any]) -> tuple[Any, Any]:
    """The average, and its table of coefficients in the file's order."""
    from ewa_pymc.api.average import average

    result = average(
        **{name: value for name, value in arguments.items() if name not in _FOR_ONE_FIT}
    )
    return result, result.summary(None).loc[list(result.features)].reset_index()
