"""A numba pipeline in which one formula serves both single and double precision.

numba widens float32 to float64 at the first literal it meets, which halves the vector width. Here a
function whose first argument is float32 gets its float literals and constants as float32 too.
Integer literals still widen, so such functions write 1.0 rather than 1.
"""

from typing import Any

import numpy as np
from numba.core import ir, types
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import IRProcessing


@register_pass(mutates_CFG=False, analysis_only=False)
class _NarrowConstants(FunctionPass):
    _name = "ewa_narrow_constants"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        if state.args[0] != types.float32:
            return False
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                value = assignment.value
                if isinstance(value, ir.Const | ir.Global) and type(value.value) is float:
                    assignment.value = ir.Const(np.float32(value.value), value.loc)
        return True


class FollowsFirstArgument(CompilerBase):
    """Pass as numba's `pipeline_class`."""

    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_NarrowConstants, IRProcessing)
        pipeline.finalize()
        return [pipeline]
