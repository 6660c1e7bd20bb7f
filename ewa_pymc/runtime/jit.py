"""The numba settings that all kernels share."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core.ccallback import CFunc
from numba.core.registry import CPUDispatcher

from ewa_pymc.runtime.cache import cache_for
from ewa_pymc.runtime.interrupts import holding_interrupts

type Kernel = Callable[..., Any]

# No reassociation and no assumption of finite values: the tail formulas rely on their order of
# operations, and a non-finite density must reach the sampler.
_EXACT_ORDER = {"contract", "nsz"}


class _Dispatcher(CPUDispatcher):
    """numba's compiled function, made safe to interrupt."""

    _returns_objects = True

    def compile(self, sig: Any) -> Any:
        with holding_interrupts():
            compiled = super().compile(sig)
            plain = types.Number | types.Boolean | types.NoneType
            results = (signature.return_type for signature in self.nopython_signatures)
            self._returns_objects = not all(isinstance(result, plain) for result in results)
            return compiled

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if not self._returns_objects:  # holding takes microseconds, which EP would feel
            return super().__call__(*arguments, **keywords)
        with holding_interrupts():
            return super().__call__(*arguments, **keywords)


def _compile(function: Kernel, *, cache: bool = False, **options: Any) -> Kernel:
    options |= {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher: Any = _Dispatcher(function, targetoptions=options)
    if cache:
        dispatcher._cache = cache_for(function)
    return dispatcher


def c_callback(signature: Any) -> Callable[[Kernel], CFunc]:
    """As `numba.cfunc`, and cached as the kernels are."""

    def compiled(function: Kernel) -> CFunc:
        callback: Any = CFunc(function, (signature.args, signature.return_type), {}, {})
        callback._cache = cache_for(function)
        with holding_interrupts():
            callback.compile()
        return callback

    return compiled


def kernel(function: Kernel) -> Kernel:
    """Compile a function that releases the GIL and is cached on disk."""
    return _compile(function, fastmath=_EXACT_ORDER, cache=True)


def summing_kernel(function: Kernel) -> Kernel:
    """Compile a function whose sums may be reordered, so that they vectorise."""
    return _compile(function, fastmath=_EXACT_ORDER | {"reassoc"}, cache=True)


def inlined(function: Kernel) -> Kernel:
    """Compile a scalar function that disappears into its caller's vector loop."""
    return _compile(function, fastmath=_EXACT_ORDER, forceinline=True)
