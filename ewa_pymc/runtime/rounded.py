"""aᵀb with both factors rounded to 16-bit integers, which x86 multiplies twice as fast as floats.

BLAS has no such product. The result is off by about 3·10⁻⁴ of its own spread, with no bias. `b`
must hold independent draws below 24 in size, with mean about 0 and tails no heavier than exp(−|b|).
"""

import math
from collections.abc import Iterable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, registry
from numba.extending import intrinsic

from ewa_pymc.runtime.aligned import aligned_empty
from ewa_pymc.runtime.borrow import borrowed
from ewa_pymc.runtime.jit import inlined, kernel
from ewa_pymc.runtime.types import Array

DEPTH = 128  # rows of a and b in one product
_FEATURES = registry.cpu_target.target_context.codegen().magic_tuple()[2].split(",")
IS_FASTER = "+avx2" in _FEATURES
_ROWS, _WIDTH = 6, 64  # of a patch of the result
# Of each of its rows, so many vectors stay in the registers.
_VECTORS, _LANES = (4, 16) if "+avx512bw" in _FEATURES else (2, 8)
# Each column of a stretch is scaled to this length. A sum overflows about as rarely as |b| > 48.
_LENGTH = 2.0**15 - 1
_STEP = 24 / _LENGTH  # of b

_SHIFTER = 1.5 * 2**23  # adding it in single precision leaves the nearest integer in the low bits


class Rounded(NamedTuple):
    """a, in stretches of DEPTH rows."""

    pairs: Array  # (stretch, patch, pair of rows, column of the patch): two integers in each
    units: Array  # (stretch, column)

    @classmethod
    def of(cls, a: Array) -> "Rounded":
        stretches, patches = math.ceil(len(a) / DEPTH), math.ceil(a.shape[1] / _ROWS)
        pairs = np.zeros((stretches, DEPTH // 2, patches * _ROWS), np.int32)
        units = np.empty((stretches, a.shape[1]), a.dtype)
        for k in range(stretches):
            _round(a[k * DEPTH : (k + 1) * DEPTH], pairs[k], units[k])
        by_patch = pairs.reshape(stretches, DEPTH // 2, patches, _ROWS).swapaxes(1, 2)
        return cls(by_patch.copy(), units)


@inlined
def _pair(first: float, second: float) -> np.int32:
    low, high = np.float32(first + _SHIFTER), np.float32(second + _SHIFTER)
    return low.view(np.int32) & 0xFFFF | high.view(np.int32) << 16


@kernel
def _round(a: Array, pairs: Array, units: Array) -> None:
    factors = np.zeros(units.size)
    for j in range(len(a)):
        for i in range(units.size):
            factors[i] += np.float64(a[j, i]) * a[j, i]
    for i in range(units.size):
        factors[i] = _LENGTH / np.sqrt(factors[i] + 1e-300)
        units[i] = _STEP / factors[i]
    for j in range(0, len(a), 2):
        odd, present = a[min(j + 1, len(a) - 1)], j + 1 < len(a)
        for i in range(units.size):
            first, second = factors[i] * a[j, i], factors[i] * odd[i] * present
            pairs[j // 2, i] = _pair(np.float32(first), np.float32(second))


_WORD = ir.IntType(32)
_VECTOR = ir.VectorType(_WORD, _LANES)


def _shuffled(builder: Any, values: Any, lanes: Iterable[int]) -> Any:
    return builder.shuffle_vector(values, values, _VECTOR(list(lanes)))


def _pair_products(builder: Any, pair: Any, pairs: Any) -> Any:
    """The dot product of `pair` with each of `pairs`, in the form that LLVM turns into pmaddwd."""
    halves, wide = (ir.VectorType(kind, 2 * _LANES) for kind in (ir.IntType(16), _WORD))
    spread = _shuffled(builder, builder.insert_element(_VECTOR(None), pair, _WORD(0)), [0] * _LANES)
    terms = builder.mul(*(builder.sext(builder.bitcast(v, halves), wide) for v in (spread, pairs)))
    return builder.add(*(_shuffled(builder, terms, range(k, 2 * _LANES, 2)) for k in (0, 1)))


@intrinsic
def _emit_patch(_typing: Any, left: Any, right: Any, sums: Any, count: Any) -> Any:
    """sums = leftᵀ·right, over `count` pairs of rows."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        def address(argument: int, row: Any, column: int) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, given[argument])
            line = (_VECTOR, _WIDTH // _LANES) if argument else (_WORD, _ROWS)
            start = builder.bitcast(array.data, ir.ArrayType(*line).as_pointer())
            return builder.gep(start, [row, _WORD(column)])

        for first in range(0, _WIDTH // _LANES, _VECTORS):
            places = product(range(_ROWS), range(first, first + _VECTORS))
            totals = {place: cgutils.alloca_once_value(builder, _VECTOR(None)) for place in places}
            with cgutils.for_range(builder, given[3]) as loop:
                for (row, column), total in totals.items():
                    pair = builder.load(address(0, loop.index, row))
                    pairs = builder.load(address(1, loop.index, column), align=4)
                    terms = _pair_products(builder, pair, pairs)
                    builder.store(builder.add(builder.load(total), terms), total)
            for (row, column), total in totals.items():
                builder.store(builder.load(total), address(2, _WORD(row), column), align=4)
        return context.get_dummy_value()

    return types.none(left, right, sums, count), emit


_patch: Any = _emit_patch


@kernel
def subtract_rounded(out: Array, a: Rounded, stretch: int, b: Array) -> None:
    """out −= aᵀb, for one stretch of a. The width of b must be a multiple of 64."""
    out, a, b = borrowed((out, a, b))
    real, count = b.dtype.type, (len(b) + 1) // 2
    right, sums = aligned_empty((count, _WIDTH), np.int32), aligned_empty((_ROWS, _WIDTH), np.int32)
    for low in range(0, b.shape[1], _WIDTH):
        for k in range(count):
            even, odd = b[2 * k, low:], b[min(2 * k + 1, len(b) - 1), low:]
            for i in range(_WIDTH):
                right[k, i] = _pair(even[i] * real(1 / _STEP), odd[i] * real(1 / _STEP))
        for top in range(0, len(out), _ROWS):
            _patch(a.pairs[stretch, top // _ROWS], right, sums, count)
            for j in range(min(_ROWS, len(out) - top)):
                row, unit = out[top + j, low:], a.units[stretch, top + j]
                for i in range(_WIDTH):
                    row[i] -= unit * real(sums[j, i])
