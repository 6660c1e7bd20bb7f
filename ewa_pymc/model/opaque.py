"""Let PyTensor's numba code call a cached kernel by address, without taking in its body.

numba links a callee's code into each caller and optimises it again. PyTensor and nutpie nest their
callers five deep, which would make the transport cost half a minute in every new model.
"""

from typing import Any

from llvmlite.binding import add_symbol
from numba.core import cgutils
from numba.extending import intrinsic

from ewa_pymc.runtime.cache import source_digest
from ewa_pymc.runtime.jit import Kernel


def opaque(kernel: Any, argument_types: tuple[Any, ...]) -> tuple[Kernel, int]:
    """A numba-only function of one tuple of the kernel's arguments, and a key for PyTensor's cache.

    Arrays must be contiguous where `argument_types` says so. The kernel must not write to them.
    """
    kernel.compile(argument_types)
    compiled = kernel.overloads[argument_types]
    result, descriptor = compiled.signature.return_type, compiled.fndesc
    checksum = int(source_digest(), 16)
    symbol = f"ewa_pymc_{descriptor.qualname}_{checksum}"  # the same in every process
    add_symbol(symbol, compiled.library.get_pointer_to_function(descriptor.llvm_func_name))

    @intrinsic
    def call(_typing: Any, given: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            values = cgutils.unpack_tuple(builder, arguments[0])
            convention = context.call_conv
            function_type = convention.get_function_type(result, argument_types)
            function = cgutils.get_or_insert_function(builder.module, function_type, symbol)
            status, value = convention.call_function(
                builder, function, result, argument_types, values
            )
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return value

        return result(given), emit

    return call, checksum  # type: ignore[return-value]
