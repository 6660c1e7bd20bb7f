"""An endless table of uniforms on (−½, ½), of which any thread can make any row or column.

Each has 32 random bits: they reach down to 10⁻¹⁰, and none is zero. The generator is SplitMix64
(Steele, Lea and Flood 2014), a hash of a counter. NumPy's generators are serial, and take longer
than all else that a leading coordinate needs but its matrix product.
"""

import numpy as np

from ewa_pymc.runtime.aligned import aligned_empty
from ewa_pymc.runtime.jit import Array, inlined, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ROW = np.uint64(0x9E3779B1)  # pairs: more than are ever drawn, and odd, so that all bits move
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@inlined
def _hash(state: np.uint64) -> np.uint64:
    bits = (state ^ (state >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return bits ^ (bits >> np.uint64(31))


@inlined
def _tail(bits: int, real: type) -> float:
    """From the low 32 bits."""
    return real(np.int32(bits)) * real(2.0**-32) + real(2.0**-33)


@inlined
def _state(key: np.uint64, row: int, column: int) -> np.uint64:
    """Each hash serves two neighbouring columns."""
    return key + (np.uint64(row) * _ROW + np.uint64(column // 2 + 1)) * _GOLDEN


@kernel
def fill_rows(key: np.uint64, rows: Array, column: int, out: Array) -> None:
    """These `rows` of `key`'s table, from an even `column` on, for an even length."""
    hashes = aligned_empty((out.shape[1] // 2,), np.uint64)
    halves = hashes.view(np.int32)
    for j in range(len(out)):
        state, row = _state(key, rows[j], column), out[j]
        for i in range(hashes.size):
            hashes[i] = _hash(state)
            state += _GOLDEN
        for i in range(row.size):
            row[i] = _tail(halves[i], out.dtype.type)


@kernel
def fill_column(key: np.uint64, column: int, out: Array) -> None:
    """The top of one `column` of `key`'s table."""
    state, shift = _state(key, 0, column), np.uint64(32 * (column % 2))
    for j in range(out.size):
        out[j] = _tail(_hash(state) >> shift, out.dtype.type)
        state += _ROW * _GOLDEN
