"""BLAS's matrix products, added in place and on slices. numba's `np.dot` can do neither."""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from ewa_pymc.runtime.jit import Array, kernel

# Up to this many multiplications, OpenBLAS's AVX-512 kernels skip copying the factors.
_SMALL = 10**6
_LEAST_ROWS = 48  # of a piece: with fewer, the kernels that do copy would spend their time on it
_AS_IS, _TRANSPOSED = np.uint8(ord("N")), np.uint8(ord("T"))

# By name, since numba cannot cache a kernel that holds an address.
for _name in ("sgemm", "dgemm", "sgemv", "dgemv"):
    binding.add_symbol(
        f"ewa_{_name}", get_cython_function_address("scipy.linalg.cython_blas", _name)
    )


@intrinsic
def _call_blas(_typing: Any, routine: Any, arguments: Any) -> Any:
    """Call the routine for the arrays' precision, passing each scalar by reference."""
    if not isinstance(routine, types.StringLiteral):
        return None
    real = next(kind.dtype for kind in arguments if isinstance(kind, types.Array))
    name = f"ewa_{'s' if real == types.float32 else 'd'}{routine.literal_value}"

    def pointer(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            assert kind.dtype == real
            return context.make_array(kind)(context, builder, value).data
        whole = kind if kind == types.uint8 else types.intc
        wanted = real if isinstance(kind, types.Float) else whole
        return cgutils.alloca_once_value(builder, context.cast(builder, value, kind, wanted))

    def emit(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        pointers = [
            builder.bitcast(pointer(context, builder, kind, value), cgutils.voidptr_t)
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, given[1]), strict=True)
        ]
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), pointers)
        return context.get_dummy_value()

    return types.none(routine, arguments), emit


_blas: Any = _call_blas


@kernel
def _pitch(matrix: Array) -> int:
    """BLAS's leading dimension. The stride of a single row may be anything."""
    return max(matrix.strides[0] // matrix.itemsize, matrix.shape[1], 1)


@kernel
def product(out: Array, kept: float, sign: float, a: Array, transposed: bool, b: Array) -> None:
    """out = kept·out + sign·a·b, or with aᵀ for a. Each row must be contiguous, and `b` not empty.

    BLAS counts by columns, so it is asked for the transpose of it all.
    """
    if b.ndim == 1:
        form, (rows, columns) = _AS_IS if transposed else _TRANSPOSED, a.shape
        _blas("gemv", (form, columns, rows, sign, a, _pitch(a), b, 1, kept, out, 1))
    else:
        form, (depth, width) = _TRANSPOSED if transposed else _AS_IS, b.shape
        piece = _SMALL // b.size // 6 * 6  # the kernels take six rows at a time
        piece = piece if piece >= _LEAST_ROWS else max(len(out), 1)
        for low in range(0, len(out), piece):
            part = a[:, low : low + piece] if transposed else a[low : low + piece, :]
            sizes = _AS_IS, form, width, min(piece, len(out) - low), depth
            factors = sign, b, _pitch(b), part, _pitch(a)
            _blas("gemm", (*sizes, *factors, kept, out[low:], _pitch(out)))
