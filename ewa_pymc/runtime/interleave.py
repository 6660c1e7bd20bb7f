"""Ask LLVM to work on several vectors at a time.

A draw is one long chain of dependent operations, too long for the processor to overlap with the
next. LLVM interleaves only short loops by itself.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

_VECTORS = 4


@intrinsic
def _interleave(_typing: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        module, blocks = builder.module, builder.function.blocks
        count = context.get_constant(types.int32, _VECTORS)
        hint = module.add_metadata(["llvm.loop.interleave.count", count])
        for k, block in enumerate(blocks):
            if block.is_terminated and block.terminator.operands[-1] in blocks[: k + 1]:
                loop = module.add_metadata([f"{builder.function.name} {k}"])
                loop.operands = loop, hint  # a loop's node must begin with itself
                block.terminator.set_metadata("llvm.loop", loop)
        return context.get_dummy_value()

    return types.none(), emit


# Call it after the loops of a function. It changes no result.
interleave_loops_above: Any = _interleave
