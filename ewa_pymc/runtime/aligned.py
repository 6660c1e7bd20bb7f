"""Work arrays that start on a cache line. A vector that straddles two costs double."""

import numpy as np
from numba.extending import register_jitable
from numpy.typing import DTypeLike

from ewa_pymc.runtime.types import Array

_LINE = 64  # bytes


@register_jitable
def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """For Python and for kernels."""
    size = 1
    for length in shape:
        size *= length
    memory = np.empty(size + _LINE, dtype)
    start = (_LINE - np.int64(memory.ctypes.data % _LINE)) // memory.itemsize
    return memory[start : start + size].reshape(shape)
