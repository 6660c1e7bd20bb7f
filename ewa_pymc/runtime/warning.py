"""Warnings that point at the user's own line."""

import contextlib
import warnings
from pathlib import Path

# Our own frames, and those of the decorators around our entry points.
_NOT_THE_USERS = (str(Path(__file__).parents[1]), str(Path(contextlib.__file__).with_suffix("")))


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    warnings.warn(message, category, skip_file_prefixes=_NOT_THE_USERS)
