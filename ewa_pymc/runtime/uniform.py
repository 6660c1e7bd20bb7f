"""Uniform numbers by position in a stream, so that any thread can make any stretch of it.

The generator is SplitMix64 (Steele, Lea and Flood 2014), a hash of a counter. NumPy's generators
are serial, and take longer than all else that a leading coordinate needs but its matrix product.
"""

import numpy as np

from ewa_pymc.runtime.jit import Array, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@kernel
def fill_signed_tails(key: np.uint64, start: int, out: Array) -> None:
    """Fill `out` with uniforms on (−½, ½), from `key`'s stream after `start` of them.

    `start` and the size must be even. Each has 32 random bits: they reach down to 10⁻¹⁰, and none
    is zero.
    """
    real, flat = out.dtype.type, out.reshape(-1)
    state = key + np.uint64(start // 2) * _GOLDEN
    for i in range(out.size // 2):
        state += _GOLDEN
        bits = (state ^ (state >> np.uint64(30))) * _FIRST
        bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
        bits ^= bits >> np.uint64(31)
        flat[2 * i] = (real(np.int32(bits)) + real(0.5)) * real(2.0**-32)
        flat[2 * i + 1] = (real(np.int32(bits >> np.uint64(32))) + real(0.5)) * real(2.0**-32)
