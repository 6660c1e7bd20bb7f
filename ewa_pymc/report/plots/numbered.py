"""Features whose names differ only in a number, such as the wavelengths nm900, nm902 and so on."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ewa_pymc.runtime.types import Array

# A hyphen is a minus only at the start: "-0.5 ppm" is negative, and "gene-5" is not.
_NUMBERED = re.compile(r"(\D*?)((?:^-)?\d{1,15}(?:[.,]\d+)?)(.*)")


class Series(NamedTuple):
    text: str  # what the names share
    places: Array
    numbers: Array


def longest_series(features: Sequence[str]) -> Series:
    """It is empty if no name holds a number."""
    series = defaultdict(list)
    for place, name in enumerate(features):
        if match := _NUMBERED.fullmatch(name):
            series[match[1], match[3]].append((place, float(match[2].replace(",", "."))))
    parts = max(series, key=lambda parts: len(series[parts]), default=("", ""))
    places, numbers = np.reshape(series[parts], (-1, 2)).T
    return Series("".join(parts), places.astype(int), numbers)
