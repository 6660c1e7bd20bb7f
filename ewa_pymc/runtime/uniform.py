"""An endless table of uniforms on (−½, ½), of which any thread can make any row or column.

Each has 32 random bits: they reach down to 10⁻¹⁰, and none is zero. The generator is SplitMix64
(Steele, Lea and Flood 2014), a hash of a counter. NumPy's generators are serial, and take longer
than all else that a leading coordinate needs but its matrix product.
"""

import numpy as np

from ewa_pymc.runtime.aligned import aligned_empty
from ewa_pymc.runtime.jit import inlined, kernel
from ewa_pymc.runtime.types import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ROW = np.uint64(0x9E3779B1)  # pairs: more than are ever drawn, and odd, so that all bits move
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@inlined
def _hash(state: np.uint64) -> np.uint64:
    bits = (state ^ (state >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return bits ^ (bits >> np.uint64(31))


@inlined
def tail_of(bits: int, real: type) -> float:
    """From the low 32 bits."""
    return real(np.int32(bits)) * real(2.0**-32) + real(2.0**-33)


@inlined
def _state(key: np.uint64, row: int, column: int) -> np.uint64:
    """Each hash serves two neighbouring columns."""
    return key + (np.uint64(row) * _ROW + np.uint64(column // 2 + 1)) * _GOLDEN


@inlined
def fill_bits(key: np.uint64, row: int, column: int, hashes: Array) -> Array:
    """The bits of one row of `key`'s table, from an even `column` on: two entries for each hash."""
    state = _state(key, row, column)
    for i in range(hashes.size):
        hashes[i] = _hash(state)
        state += _GOLDEN
    return hashes.view(np.int32)


@kernel
def fill_rows(key: np.uint64, rows: Array, column: int, out: Array) -> None:
    """These `rows` of `key`'s table, from an even `column` on, for an even length."""
    hashes = aligned_empty((out.shape[1] // 2,), np.uint64)
    for j in range(len(out)):
        bits, row = fill_bits(key, rows[j], column, hashes), out[j]
        for i in range(row.size):
            row[i] = tail_of(bits[i], out.dtype.type)


@inlined
def entry(key: np.uint64, row: int, column: int, real: type) -> float:
    """One of `key`'s table."""
    return tail_of(_hash(_state(key, row, column)) >> np.uint64(32 * (column % 2)), real)
