"""Work arrays that start on a cache line. A vector that straddles two costs double."""

import math

import numpy as np

from ewa_pymc.runtime.jit import Array

_LINE = 64  # bytes


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    memory = np.empty(math.prod(shape) * dtype.itemsize + _LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _LINE)
