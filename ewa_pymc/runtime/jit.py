"""The numba settings that all kernels share."""

from collections.abc import Callable
from typing import Any

import numba

type Kernel = Callable[..., Any]

# No reassociation and no assumption of finite values: the tail formulas rely on their order of
# operations, and a non-finite density must reach the sampler.
_EXACT_ORDER = {"contract", "nsz"}


def _compile(function: Kernel, **options: Any) -> Kernel:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.njit(function, **options)


def kernel(function: Kernel) -> Kernel:
    """Compile a function that releases the GIL and is cached on disk."""
    return _compile(function, fastmath=_EXACT_ORDER, cache=True)


def summing_kernel(function: Kernel) -> Kernel:
    """Compile a function whose sums may be reordered, so that they vectorise."""
    return _compile(function, fastmath=_EXACT_ORDER | {"reassoc"}, cache=True)


def inlined(function: Kernel) -> Kernel:
    """Compile a scalar function that disappears into its caller's vector loop."""
    return _compile(function, fastmath=_EXACT_ORDER, forceinline=True)
