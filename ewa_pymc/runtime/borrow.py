"""Arrays that a kernel can slice without counting references.

Each slice of an array takes an atomic increment and decrement. When threads share the array, they
fight over that counter, for a tenth of a small problem's time.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic
def _borrowed(_typing: Any, arrays: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        views = []
        for k, kind in enumerate(arrays):
            view = context.make_array(kind)(
                context, builder, builder.extract_value(arguments[0], k)
            )
            view.meminfo = context.get_constant_null(types.MemInfoPointer(kind.dtype))
            views.append(view._getvalue())
        return context.make_tuple(builder, arrays, views)

    return arrays(arrays), emit


# A tuple of arrays without their owners. Only for a kernel's arguments, which its caller holds.
borrowed: Any = _borrowed
