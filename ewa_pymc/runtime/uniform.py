"""Uniform numbers in numbered stretches, so that any thread can make any of them.

The generator is SplitMix64 (Steele, Lea and Flood 2014), a hash of a counter. NumPy's generators
are serial, and take longer than all else that a leading coordinate needs but its matrix product.
"""

import numpy as np

from ewa_pymc.runtime.jit import Array, inlined, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_STRETCH = np.uint64(0x9E3779B1)  # pairs: more than any array holds, and odd, so that all bits move
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@inlined
def _hash(state: np.uint64) -> np.uint64:
    bits = (state ^ (state >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return bits ^ (bits >> np.uint64(31))


@inlined
def _tail(bits: np.uint64, real: type) -> float:
    """From the low 32 bits."""
    return (real(np.int32(bits)) + real(0.5)) * real(2.0**-32)


@kernel
def fill_signed_tails(key: np.uint64, stretch: int, out: Array) -> None:
    """Fill a vector with uniforms on (−½, ½), from the start of this stretch of `key`'s stream.

    Each has 32 random bits: they reach down to 10⁻¹⁰, and none is zero.
    """
    real = out.dtype.type
    state = key + (np.uint64(stretch) * _STRETCH + np.uint64(1)) * _GOLDEN
    for i in range(out.size // 2):
        bits = _hash(state)
        out[2 * i], out[2 * i + 1] = _tail(bits, real), _tail(bits >> np.uint64(32), real)
        state += _GOLDEN
    if out.size % 2:
        out[-1] = _tail(_hash(state), real)
