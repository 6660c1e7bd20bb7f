"""exp, log and polynomials without branches or library calls, so that loops over them vectorise.

numba calls the C library for exp and log, one value at a time. Each function here works in the
precision of its argument.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial

from ewa_pymc.runtime.jit import Kernel, inlined
from ewa_pymc.runtime.types import Array

_intrinsic: Callable[[Kernel], Kernel] = intrinsic  # callers leave out the typing context


def interpolant(
    function: Callable[[Array], Array], low: float, high: float, *, single: int, double: int
) -> Kernel:
    """A compiled polynomial through `function`'s Chebyshev nodes, with a degree by precision."""

    @_intrinsic
    def evaluate(_typing: Any, real: Any) -> Any:
        degree = single if real == types.float32 else double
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


class _Bits:
    """Emits integer instructions on the bits of one floating-point type."""

    def __init__(self, context: Any, builder: Any, real: Any) -> None:
        info = np.finfo(real.name)
        self.builder, self.real = builder, context.get_value_type(real)
        self.integer = context.get_value_type(types.Integer.from_bitwidth(info.bits))
        self.mantissa_width = self.integer(info.nmant)
        # Adding a small integer to this puts it, biased as an exponent is, in the low bits. That
        # converts between floats and integers with instructions that every vector unit has.
        self.base, self.biased_base = self.real(2.0**info.nmant), 2.0**info.nmant + info.maxexp - 1

    def of(self, value: Any) -> Any:
        return self.builder.bitcast(value, self.integer)

    def to_real(self, bits: Any) -> Any:
        return self.builder.bitcast(bits, self.real)


@_intrinsic
def _nearest_power(_typing: Any, real: Any) -> Any:
    """(k, 2ᵏ) for the integer k nearest to x; 2ᵏ is 0 below the normal range."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = _Bits(context, builder, real)
        biased = builder.fadd(arguments[0], bits.real(bits.biased_base))
        power = bits.to_real(builder.shl(bits.of(biased), bits.mantissa_width))
        power = builder.select(builder.fcmp_ordered(">", biased, bits.base), power, bits.real(0))
        whole = builder.fsub(biased, bits.real(bits.biased_base))
        return context.make_tuple(builder, signature.return_type, (whole, power))

    return types.UniTuple(real, 2)(real), emit


@_intrinsic
def _split_exponent(_typing: Any, real: Any) -> Any:
    """(k, x/2ᵏ) for positive x, with the second between √½ and √2."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = _Bits(context, builder, real)
        given, least = bits.of(arguments[0]), bits.of(bits.real(math.sqrt(0.5)))
        whole = builder.ashr(builder.sub(given, least), bits.mantissa_width)
        mantissa = builder.sub(given, builder.shl(whole, bits.mantissa_width))
        narrow = whole if real == types.float32 else builder.trunc(whole, ir.IntType(32))
        exponent = builder.sitofp(narrow, bits.real)  # AVX2 converts no wider integers
        return context.make_tuple(
            builder, signature.return_type, (exponent, bits.to_real(mantissa))
        )

    return types.UniTuple(real, 2)(real), emit


_LOG_2 = math.log(2)
_LOG2_E = 1 / _LOG_2
_exp_near_zero = interpolant(np.exp, -_LOG_2 / 2, _LOG_2 / 2, single=5, double=10)
_log_series = interpolant(
    lambda square: 2 * np.arctanh(np.sqrt(square)) / np.sqrt(square),
    0,
    (3 - math.sqrt(8)) ** 2,
    single=2,
    double=6,
)


@inlined
def exp(x: float) -> float:
    """exp(x) short of overflow, to 13 digits in double precision; 0 instead of a subnormal."""
    x = max(x, -800.0)
    whole, power = _nearest_power(x * _LOG2_E)
    return power * _exp_near_zero(x - whole * _LOG_2)


@inlined
def log(x: float) -> float:
    """log(x) for x > 0, to 14 digits in double precision. 0 counts as the least normal number."""
    exponent, mantissa = _split_exponent(x)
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
