"""SciPy's BLAS and LAPACK, for kernels: in place, on slices, and without the GIL."""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

AS_IS, TRANSPOSED, LOWER, LEFT, RIGHT = (np.uint8(ord(letter)) for letter in "NTLLR")
_ROUTINES = {"blas": ("dgemm", "dgemv")}

# By name, since numba cannot cache a kernel that holds an address.
for _library, _names in _ROUTINES.items():
    for _name in _names:
        _address = get_cython_function_address(f"scipy.linalg.cython_{_library}", _name)
        binding.add_symbol(f"ewa_{_name}", _address)


@intrinsic
def _call_blas(_typing: Any, routine: Any, arguments: Any) -> Any:
    """Call the routine for the arrays' precision, passing each scalar by reference."""
    if not isinstance(routine, types.StringLiteral):
        return None
    real = next(kind.dtype for kind in arguments if isinstance(kind, types.Array))
    name = f"ewa_{'s' if real == types.float32 else 'd'}{routine.literal_value}"

    def pointer(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            assert kind.dtype in (real, types.intc)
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


# call_blas("gemm", (its arguments)). BLAS counts by columns, so it sees each array transposed.
call_blas: Any = _call_blas
