"""exp, log and polynomials without branches or library calls, so that loops over them vectorise.

numba calls the C library for exp and log, one value at a time.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial

from ewa_pymc.runtime.jit import Kernel, inlined
from ewa_pymc.runtime.types import Array

_intrinsic: Callable[[Kernel], Kernel] = intrinsic  # callers leave out the typing context


def interpolant(function: Callable[[Array], Array], low: float, high: float, degree: int) -> Kernel:
    """A compiled polynomial through `function`'s Chebyshev nodes."""

    @_intrinsic
    def evaluate(_typing: Any, real: Any) -> Any:
        series = Chebyshev.interpolate(function, degree, domain=[low, high])

        def estrin(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            # Pairing terms keeps the chain of dependent operations logarithmic in the degree.
            terms = [context.get_constant(real, c) for c in series.convert(kind=Polynomial).coef]
            power, fused = arguments[0], ("contract",)
            while len(terms) > 1:
                paired = [
                    builder.fadd(even, builder.fmul(odd, power, flags=fused), flags=fused)
                    for even, odd in zip(terms[::2], terms[1::2], strict=False)
                ]
                terms = paired + terms[2 * len(paired) :]
                power = builder.fmul(power, power)
            return terms[0]

        return real(real), estrin

    return evaluate


_LOG_2 = math.log(2)
_LOG2_E = 1 / _LOG_2
_MANTISSA_BITS = 52
_INTEGERS_FROM = 2.0**_MANTISSA_BITS  # adding this rounds to an integer, held in the low bits
_EXPONENT_BIAS = 1023
_BITS_OF_ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.int64)
_exp_near_zero = interpolant(np.exp, -_LOG_2 / 2, _LOG_2 / 2, degree=10)
_log_series = interpolant(
    lambda square: 2 * np.arctanh(np.sqrt(square)) / np.sqrt(square),
    0,
    (3 - math.sqrt(8)) ** 2,
    degree=6,
)


@inlined
def exp(x: float) -> float:
    """exp(x) short of overflow, to 13 digits; 0 instead of a subnormal."""
    x = max(x, -800.0)
    biased = x * _LOG2_E + (_INTEGERS_FROM + _EXPONENT_BIAS)
    whole = biased - (_INTEGERS_FROM + _EXPONENT_BIAS)
    bits = np.float64(biased).view(np.int64) << _MANTISSA_BITS
    power = np.int64(bits).view(np.float64) if biased > _INTEGERS_FROM else 0.0  # 2^whole
    return power * _exp_near_zero(x - whole * _LOG_2)


@inlined
def log(x: float) -> float:
    """log(x) for x > 0, to 14 digits. 0 counts as the least normal number."""
    bits = np.float64(x).view(np.int64)
    whole = (bits - _BITS_OF_ROOT_HALF) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (whole << _MANTISSA_BITS)).view(np.float64)  # from √½ to √2
    exponent = np.float64(np.int32(whole))  # AVX2 converts no wider integers
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return exponent * _LOG_2 + ratio * _log_series(ratio * ratio)


@inlined
def log1p(x: float) -> float:
    """log(1 + x). The quotient undoes the rounding of the sum."""
    total = 1.0 + x
    return x if total == 1.0 else log(total) * (x / (total - 1.0))


@inlined
def expm1(x: float) -> float:
    """exp(x) − 1, corrected in the same way."""
    power = exp(x)
    corrected = (power - 1.0) * (x / log(power))
    return x if power == 1.0 else corrected if abs(x) < 1.0 else power - 1.0
