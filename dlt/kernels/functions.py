"""exp, log and their kin on whole vectors, to within a few units of the last place."""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from dlt.kernels.simd import Lanes, Register, call, constant, join, when, where

Function = Callable[..., Lanes]

LN2_HIGH = 0.693145751953125  # so few bits that its multiples are exact
LN2_LOW = 1.4286068203094173e-06


def _polynomial(x: Lanes, coefficients: list[float]) -> Lanes:
    """The even and the odd powers go side by side, which halves the wait."""

    def horner(first: int) -> Lanes:
        *rest, result = (constant(c, x.dtype) for c in coefficients[first::2])
        for coefficient in reversed(rest):
            result = result.times_plus(x * x, coefficient)
        return result

    return horner(1).times_plus(x, horner(0))


def _fitted(function: Callable[[float], float], terms: int, low: float, high: float) -> list[float]:
    """The polynomial through Chebyshev's points, whose error is spread evenly."""
    fit = Chebyshev.interpolate(np.vectorize(function), terms - 1, (low, high))
    return list(fit.convert(kind=Polynomial).coef)


@functools.cache
def _exp_series(dtype: np.dtype) -> list[float]:
    """That of (eʳ − 1 − r) / r², for a small r."""
    series = [1 / math.factorial(k + 2) for k in range(12)]
    return _fitted(Polynomial(series), 5, -0.35, 0.35) if dtype == "float32" else series


def _reduced(x: Lanes) -> tuple[Lanes, Lanes]:
    """A whole number n and a small p such that eˣ = 2ⁿ(1 + p)."""
    # Adding this rounds to a whole number, which is left in the low bits.
    rounder = constant(1.5 * 2 ** np.finfo(x.dtype).nmant, x.dtype)
    rounded = x.times_plus(1 / math.log(2), rounder)
    n, integer = rounded - rounder, f"i{x.dtype.itemsize}"
    r = n.times_plus(-LN2_LOW, n.times_plus(-LN2_HIGH, x))
    p = _polynomial(r, _exp_series(x.dtype)).times_plus(r * r, r)
    return rounded.view(integer) - rounder.view(integer), p


def _power_of_two(n: Lanes, dtype: np.dtype) -> Lanes:
    info = np.finfo(dtype)
    return ((n + (info.maxexp - 1)) << info.nmant).view(dtype)


def _clamp(x: Lanes, low: float, high: float) -> Lanes:
    # Comparisons with NaN are false, so NaN passes through.
    x = where(x > high, constant(high, x.dtype), x)
    return where(x < low, constant(low, x.dtype), x)


def exp(x: Lanes) -> Lanes:
    limit = np.finfo(x.dtype).maxexp
    n, p = _reduced(_clamp(x, -limit, limit))
    # 2ⁿ comes in two factors, so that the product overflows and underflows by itself.
    half = _power_of_two(n >> 1, x.dtype)
    return p.times_plus(half, half) * _power_of_two(n - (n >> 1), x.dtype)


def tanh(x: Lanes) -> Lanes:
    n, p = _reduced(2 * _clamp(x, -20, 20))
    scale = _power_of_two(n, x.dtype)
    expm1 = p.times_plus(scale, scale - 1)
    return expm1 / (expm1 + 2)


def expm1(x: Lanes) -> Lanes:
    highest = (np.finfo(x.dtype).maxexp + 0.25) * math.log(2)
    n, p = _reduced(_clamp(x, -40, highest))
    half = _power_of_two(n - 1, x.dtype)  # 2ⁿ itself may be too large
    return where(n.equals(0), p, 2 * p.times_plus(half, half - 0.5))


def sigmoid(x: Lanes) -> Lanes:
    limit = np.finfo(x.dtype).maxexp * math.log(2)  # at which 2ⁿ is ∞
    n, p = _reduced(_clamp(-x, -40, limit))
    return 1 / (1 + p).times_plus(_power_of_two(n, x.dtype), 1)


def _twice_atanh(s: Lanes) -> Lanes:
    """log((1 + s) / (1 − s)), for |s| ≤ ⅓."""
    terms = 7 if s.dtype == "float32" else 16
    return s * _polynomial(s * s, [2 / (2 * k + 1) for k in range(terms)])


def softplus(x: Lanes) -> Lanes:
    small = exp(-x.apply("fabs"))
    return where(x > 0, x, 0) + _twice_atanh(small / (2 + small))


def log(x: Lanes) -> Lanes:
    info, integer = np.finfo(x.dtype), f"i{x.dtype.itemsize}"
    subnormal = x < info.tiny
    bits = where(subnormal, x * 2**info.nmant, x).view(integer)
    # x = 2ⁿm, with m between √½ and √2.
    n = (bits - constant(math.sqrt(0.5), x.dtype).view(integer)) >> info.nmant
    m = (bits - (n << info.nmant)).view(x.dtype)
    exponent = where(subnormal, n - info.nmant, n).astype(x.dtype)
    result = exponent.times_plus(math.log(2), _twice_atanh((m - 1) / (m + 1)))
    exceptions = where(x.equals(0), constant(-math.inf, x.dtype), where(x > 0, x, math.nan))
    return where((x > 0) & (x < math.inf), result, exceptions)


def log1p(x: Lanes) -> Lanes:
    return where(x.apply("fabs") < 0.5, _twice_atanh(x / (2 + x)), log(1 + x))


def from_c_library(name: str) -> Callable[..., Lanes]:
    def lane_by_lane(*operands: Lanes) -> Lanes:
        dtype = operands[0].dtype
        results = []
        for lane in range(operands[0].width):
            values = [operand.lane(lane).astype("float64").value for operand in operands]
            results.append(Lanes(call(name, values[0].type, *values), "float64").astype(dtype))
        return join(results)

    return lane_by_lane


def _or_from_c(name: str, fits: Callable[..., Lanes]) -> Callable[[Function], Function]:
    """Use a function where its operands are float32 and `fits` holds of them, and else C's."""
    from_c = from_c_library(name)

    def decorate(quick: Function) -> Function:
        def either(*operands: Lanes) -> Lanes:
            if operands[0].dtype != "float32":
                return from_c(*operands)
            result = Register(quick(*operands))
            with when((~fits(*operands)).count() > 0):
                result.set(where(fits(*operands), result.get(), from_c(*operands)))
            return result.get()

        return either

    return decorate


def _sine(x: Lanes, quarter_turns: int) -> Lanes:
    wide = x.astype("float64")
    turns = wide.times_plus(1 / math.pi, quarter_turns / 2).apply("rint")
    r = (turns - quarter_turns / 2).times_plus(-math.pi, wide)
    series = [(-1) ** k / math.factorial(2 * k + 1) for k in range(7)]
    value = (r * _polynomial(r * r, series)).astype(x.dtype)
    return where((turns.astype("int32") & 1).equals(0), value, -value)


@_or_from_c("sin", lambda x: x.apply("fabs") < 100)
def sin(x: Lanes) -> Lanes:
    return _sine(x, 0)


@_or_from_c("cos", lambda x: x.apply("fabs") < 100)
def cos(x: Lanes) -> Lanes:
    return _sine(x, 1)


@_or_from_c("pow", lambda x, y: (x > 0) & (x < math.inf) & (y.apply("fabs") < math.inf))
def power(x: Lanes, y: Lanes) -> Lanes:
    return exp(log(x.astype("float64")) * y.astype("float64")).astype(x.dtype)


def erf(x: Lanes) -> Lanes:
    """1 − exp(−x·f(x)) for a smooth f. From 4 on, it is 1 in float32."""
    if x.dtype != "float32":
        return from_c_library("erf")(x)
    size = _clamp(x.apply("fabs"), 0, 4)
    f = _fitted(lambda a: -math.log(math.erfc(a)) / a, 13, 0, 4)
    return expm1(-size * _polynomial(size, f)).apply("copysign", x)
