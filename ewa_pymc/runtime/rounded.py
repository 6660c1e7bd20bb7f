"""aᵀb with both factors rounded to 16-bit integers, which x86 multiplies twice as fast as floats.

BLAS has no such product. The result is off by about 3·10⁻⁴ of its own spread, with no bias. `b`
must hold independent draws with mean about 0, and tails no heavier than exp(−|b|).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, registry
from numba.extending import intrinsic

from ewa_pymc.runtime.aligned import aligned_empty
from ewa_pymc.runtime.borrow import borrowed
from ewa_pymc.runtime.jit import Array, inlined, kernel

DEPTH = 128  # rows of a and b in one product
_FEATURES = registry.cpu_target.target_context.codegen().magic_tuple()[2].split(",")
IS_FASTER = "+avx2" in _FEATURES
# A patch of the result stays in the registers.
_ROWS, _LANES, _VECTORS = (6, 16, 4) if "+avx512bw" in _FEATURES else (6, 8, 2)
_WIDTH = _LANES * _VECTORS
# Each column of a is scaled to this length. A sum then overflows only at 48 times b's scale.
_LENGTH = 2.0**15 - 1
_STEP = 24 / _LENGTH  # of b. `uniform` reaches no further than 24 into an exponential tail


class Rounded(NamedTuple):
    """a, in stretches of DEPTH rows, and one thread's work space."""

    pairs: Array  # (stretch, patch, pair of rows, column of the patch): two integers in each
    units: Array  # (stretch, column)
    work: Array

    @classmethod
    def of(cls, a: Array) -> "Rounded":
        stretches, patches = math.ceil(len(a) / DEPTH), math.ceil(a.shape[1] / _ROWS)
        rounded = cls(
            np.zeros((stretches, patches, DEPTH // 2, _ROWS), np.int32),
            np.empty((stretches, a.shape[1]), a.dtype),
            aligned_empty((DEPTH // 2 + _ROWS, _WIDTH), np.int32),
        )
        _round(a, rounded)
        return rounded


@inlined
def _pair(first: float, second: float) -> np.int32:
    return np.int32(np.rint(first)) & 0xFFFF | np.int32(np.rint(second)) << 16


@kernel
def _round(a: Array, rounded: Rounded) -> None:
    a, (pairs, units, _) = borrowed((a, rounded))
    row = np.zeros((pairs.shape[1], _ROWS), np.int32)
    flat = row.reshape(-1)
    for s in range(len(pairs)):
        stretch, squares = a[s * DEPTH : (s + 1) * DEPTH], np.zeros(a.shape[1])
        for j in range(len(stretch)):
            for i in range(a.shape[1]):
                squares[i] += np.float64(stretch[j, i]) ** 2
        factors = _LENGTH / np.sqrt(np.maximum(squares, 1e-300))
        units[s] = _STEP / factors
        for k in range((len(stretch) + 1) // 2):
            even, odd = stretch[2 * k], stretch[min(2 * k + 1, len(stretch) - 1)]
            for i in range(a.shape[1]):
                second = factors[i] * odd[i] if 2 * k + 1 < len(stretch) else 0.0
                flat[i] = _pair(factors[i] * even[i], second)
            for patch in range(len(row)):
                for i in range(_ROWS):
                    pairs[s, patch, k, i] = row[patch, i]


@intrinsic
def _emit_patch(_typing: Any, left: Any, right: Any, count: Any, sums: Any) -> Any:
    """sums = leftᵀ·right over `count` pairs of rows, in the form that LLVM turns into pmaddwd."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        word, index = ir.IntType(32), ir.IntType(64)
        vector, halves = ir.VectorType(word, _LANES), ir.VectorType(ir.IntType(16), 2 * _LANES)

        def address(argument: int, kind: Any, *position: Any) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, given[argument])
            return builder.gep(builder.bitcast(array.data, kind.as_pointer()), position)

        def lanes(values: Any, chosen: Any) -> Any:
            return builder.shuffle_vector(values, values, vector(list(chosen)))

        def widened(pairs: Any) -> Any:
            return builder.sext(builder.bitcast(pairs, halves), ir.VectorType(word, 2 * _LANES))

        totals = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(_ROWS * _VECTORS)]
        with cgutils.for_range(builder, given[2]) as loop:
            for k, total in enumerate(totals):
                row, part = map(word, divmod(k, _VECTORS))
                pair = builder.load(address(0, ir.ArrayType(word, _ROWS), loop.index, row))
                pair = lanes(builder.insert_element(vector(None), pair, word(0)), [0] * _LANES)
                pairs = address(1, ir.ArrayType(vector, _VECTORS), loop.index, part)
                terms = builder.mul(widened(pair), widened(builder.load(pairs, align=4)))
                even, odd = (lanes(terms, range(first, 2 * _LANES, 2)) for first in (0, 1))
                builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
        for k, total in enumerate(totals):
            builder.store(builder.load(total), address(3, vector, index(k)), align=4)
        return context.get_dummy_value()

    return types.none(left, right, count, sums), emit


_patch: Any = _emit_patch


@kernel
def subtract_rounded(out: Array, a: Rounded, stretch: int, b: Array) -> None:
    """out −= aᵀb, for one stretch of a. The width of b must be a multiple of 64."""
    out, a, b = borrowed((out, a, b))
    real, count = b.dtype.type, (len(b) + 1) // 2
    right, sums = a.work[: DEPTH // 2], a.work[DEPTH // 2 :]
    for low in range(0, b.shape[1], _WIDTH):
        for k in range(count):
            even, odd = b[2 * k, low:], b[min(2 * k + 1, len(b) - 1), low:]
            for i in range(_WIDTH):
                right[k, i] = _pair(even[i] * real(1 / _STEP), odd[i] * real(1 / _STEP))
        for top in range(0, len(out), _ROWS):
            _patch(a.pairs[stretch, top // _ROWS], right, count, sums)
            for j in range(min(_ROWS, len(out) - top)):
                row, unit = out[top + j, low:], a.units[stretch, top + j]
                for i in range(_WIDTH):
                    row[i] -= unit * real(sums[j, i])
