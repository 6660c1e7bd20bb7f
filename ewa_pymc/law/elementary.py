"""exp, log and polynomials without branches or library calls, so that loops over them vectorise.

numba calls the C library for exp and log, one value at a time.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial

from ewa_pymc.runtime.jit import Array, Kernel, inlined


def interpolant(function: Callable[[Array], Array], degree: int, low: float, high: float) -> Kernel:
    """A compiled polynomial that matches `function` at the Chebyshev nodes of [low, high]."""
    series = Chebyshev.interpolate(function, degree, domain=[low, high])
    coefficients = series.convert(kind=Polynomial).coef

    @intrinsic
    def evaluate(_typing: Any, _x: Any) -> Any:
        def estrin(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            # Pairing terms keeps the chain of dependent operations logarithmic in the degree.
            terms = [context.get_constant(types.float64, c) for c in coefficients]
            power, fused = arguments[0], ("contract",)
            while len(terms) > 1:
                paired = [
                    builder.fadd(even, builder.fmul(odd, power, flags=fused), flags=fused)
                    for even, odd in zip(terms[::2], terms[1::2], strict=False)
                ]
                terms = paired + terms[2 * len(paired) :]
                power = builder.fmul(power, power)
            return terms[0]

        return types.float64(types.float64), estrin

    return evaluate


def _reinterpret(source: Any, target: Any) -> Kernel:
    @intrinsic
    def cast(_typing: Any, _x: Any) -> Any:
        def bitcast(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), bitcast

    return cast


_bits = _reinterpret(types.float64, types.uint64)
_from_bits = _reinterpret(types.uint64, types.float64)

_LOG_2 = math.log(2)
_MANTISSA_WIDTH = np.uint64(52)
_MANTISSA = np.uint64(2**52 - 1)
_SQRT_HALF = np.float64(math.sqrt(0.5)).view(np.uint64)
_ONE = np.float64(1).view(np.uint64)
# Adding an integer to 2⁵² puts it in the low bits: conversion without an AVX-512 instruction.
_INTEGER_BASE = np.float64(2**52).view(np.uint64)
_BIASED_BASE = 2.0**52 + 1023

_exp_near_zero = interpolant(np.exp, 10, -_LOG_2 / 2, _LOG_2 / 2)
_log_series = interpolant(
    lambda square: 2 * np.arctanh(np.sqrt(square)) / np.sqrt(square), 6, 0, (3 - 8**0.5) ** 2
)


@inlined
def exp(x: float) -> float:
    """exp(x) for x < 709, to 13 digits; 0 where the result would be subnormal."""
    biased = x * (1 / _LOG_2) + _BIASED_BASE
    value = _exp_near_zero(x - (biased - _BIASED_BASE) * _LOG_2)
    return value * _from_bits(_bits(biased) << _MANTISSA_WIDTH) if x > -708 else 0.0


@inlined
def log(x: float) -> float:
    """log(x) for a positive normal number, to 14 digits."""
    shifted = _bits(x) + (_ONE - _SQRT_HALF)
    exponent = _from_bits((shifted >> _MANTISSA_WIDTH) | _INTEGER_BASE) - _BIASED_BASE
    mantissa = _from_bits((shifted & _MANTISSA) + _SQRT_HALF)
    ratio = (mantissa - 1) / (mantissa + 1)
    return exponent * _LOG_2 + ratio * _log_series(ratio * ratio)
