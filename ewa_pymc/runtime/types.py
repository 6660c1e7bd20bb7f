"""The type of a NumPy array, for annotations."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
