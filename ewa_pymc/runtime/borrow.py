"""Arrays that a kernel can slice without counting references.

Each slice of an array takes an atomic increment and decrement. When threads share the array, they
fight over that counter, for a tenth of a small problem's time.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _views(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        view = context.make_array(kind)(context, builder, value)
        view.meminfo = context.get_constant_null(types.MemInfoPointer(kind.dtype))
        return view._getvalue()
    parts = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
    return context.make_tuple(builder, kind, [_views(context, builder, *part) for part in parts])


@intrinsic
def _borrowed(_typing: Any, arrays: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _views(context, builder, arrays, arguments[0])

    return arrays(arrays), emit


# A tuple of arrays without their owners. Only for a kernel's arguments, which its caller holds.
borrowed: Any = _borrowed
