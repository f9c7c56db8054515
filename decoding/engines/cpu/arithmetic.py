"""These kernels work on one row, between the matrix products. None depends on the call's other rows."""

from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from decoding.engines.cpu import simd
from decoding.engines.cpu.compiling import Array, compiled, compiled_maximum, compiled_sum
from decoding.engines.cpu.simd import FLOAT, INT32

F32 = np.float32
FIXED_POINT_SCALE = 2.0**36
"""Up to 2 ** 17 whole numbers of this size add up exactly in float64."""


@intrinsic
def _power_of_two(typing: Any, exponent: Any) -> Any:
    """Return 2 ** exponent, for a float32 that holds a whole number from -126 to 127."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        biased = builder.add(builder.fptosi(arguments[0], INT32), INT32(127))
        return builder.bitcast(builder.shl(biased, INT32(23)), FLOAT)

    return types.float32(types.float32), generate


@intrinsic
def _multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c. The instruction is named, so that a loop's vector part and its remainder round alike."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return simd.call(builder, "llvm.fmuladd.f32", FLOAT, *arguments)

    return types.float32(*[types.float32] * 3), generate


@compiled
def exp(x: Any) -> Any:
    """Return e ** x, accurate to float32 rounding. Unlike libm's, it can be vectorised.

    It writes x as n * ln(2) + r, and multiplies 2 ** n by the Taylor series of e ** r.
    """
    x = min(max(x, F32(-87)), F32(87))  # Beyond these, the result would leave float32's normal range.
    n = np.floor(_multiply_add(x, 1.4426950408889634, 0.5))  # The factor is 1 / ln(2).
    # ln(2) is subtracted in two parts, so that r keeps its low bits.
    r = _multiply_add(n, 2.12194440e-4, _multiply_add(n, -0.693359375, x))
    series = _multiply_add(r, _multiply_add(r, _multiply_add(r, 1 / 5040, 1 / 720), 1 / 120), 1 / 24)
    series = _multiply_add(r, _multiply_add(r, series, 1 / 6), 1 / 2)
    return _multiply_add(r, _multiply_add(r, series, 1.0), 1.0) * _power_of_two(n)


@compiled_sum
def _sum_of_squares(values: Array) -> Any:
    total = F32(0)
    for i in range(len(values)):
        total += values[i] * values[i]
    return total


@compiled_sum
def exact_sum(fractions: Array) -> Any:
    """Return the sum of `fractions` [n], which lie between 0 and 1, in fixed point.

    The sum is the same in any order, so it does not matter in which slots a tree has put a row's ancestors.
    """
    total = 0.0
    for i in range(len(fractions)):
        total += np.float64(np.floor(fractions[i] * F32(FIXED_POINT_SCALE)))
    return total / FIXED_POINT_SCALE


@compiled_maximum
def largest(values: Array) -> Any:
    peak = values[0]
    for i in range(len(values)):
        peak = values[i] if values[i] > peak else peak
    return peak


@compiled
def norm(x: Array, weight: Array, eps: float, out: Array) -> None:
    """Write the RMS norm of `x` to `out`. `weight` is [width], and the other two may be padded beyond that."""
    scale = F32(1) / np.sqrt(_sum_of_squares(x[: len(weight)]) / F32(len(weight)) + F32(eps))
    for i in range(len(weight)):
        out[i] = x[i] * scale * weight[i]


@compiled
def swiglu(gate: Array, up: Array, out: Array) -> None:
    """Write silu(gate) * up to `out`. `gate` is [n], and the other two may be longer."""
    for i in range(len(gate)):
        out[i] = gate[i] / (F32(1) + exp(-gate[i])) * up[i]
