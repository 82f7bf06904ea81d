"""Theano's scalar operations on whole vectors. NaN and infinity behave as they do in NumPy."""

import math
import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from dlt.kernels.simd import Lanes, Register, call, constant, join, when, where

LN2_HIGH = 0.693145751953125  # so few bits that its multiples are exact
LN2_LOW = 1.4286068203094173e-06
FROM_THE_C_LIBRARY = ["Pow", "Tan", "Sinh", "Cosh", "Log2", "Log10", "Erf", "Erfc"]


def _polynomial(x: Lanes, coefficients: list[float]) -> Lanes:
    result = constant(coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        result = result.times_plus(x, coefficient)
    return result


def _reduced(x: Lanes) -> tuple[Lanes, Lanes]:
    """A whole number n and a small p such that eˣ = 2ⁿ(1 + p)."""
    # Adding this rounds to a whole number, which is left in the low bits.
    rounder = constant(1.5 * 2 ** np.finfo(x.dtype).nmant, x.dtype)
    rounded = x.times_plus(1 / math.log(2), rounder)
    n, integer = rounded - rounder, f"i{x.dtype.itemsize}"
    r = n.times_plus(-LN2_LOW, n.times_plus(-LN2_HIGH, x))
    terms = 7 if x.dtype == "float32" else 13
    p = r * _polynomial(r, [1 / math.factorial(k + 1) for k in range(terms)])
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
    return 1 / (1 + exp(-x))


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


def _from_c_library(name: str) -> Callable[..., Lanes]:
    def lane_by_lane(*operands: Lanes) -> Lanes:
        dtype = operands[0].dtype
        results = []
        for lane in range(operands[0].width):
            values = [operand.lane(lane).astype("float64").value for operand in operands]
            results.append(Lanes(call(name, values[0].type, *values), "float64").astype(dtype))
        return join(results)

    return lane_by_lane


def _sine(name: str, quarter_turns: int) -> Callable[[Lanes], Lanes]:
    """Worked out in float64. What is large, or needs more digits than that, goes to C's."""
    from_c = _from_c_library(name)

    def sine(x: Lanes) -> Lanes:
        if x.dtype != "float32":
            return from_c(x)
        wide = x.astype("float64")
        turns = wide.times_plus(1 / math.pi, quarter_turns / 2).apply("rint")
        r = (turns - quarter_turns / 2).times_plus(-math.pi, wide)
        series = [(-1) ** k / math.factorial(2 * k + 1) for k in range(7)]
        value = (r * _polynomial(r * r, series)).astype(x.dtype)
        result = Register(where((turns.astype("int32") & 1).equals(0), value, -value))
        with when((~(x.apply("fabs") < 100)).count() > 0):
            result.set(where(x.apply("fabs") < 100, result.get(), from_c(x)))
        return result.get()

    return sine


def add(a: Lanes, b: Lanes) -> Lanes:
    return a | b if a.dtype.kind == "b" else a + b


def maximum(a: Lanes, b: Lanes) -> Lanes:
    return where((a > b) | a.differs(a), a, b)


def minimum(a: Lanes, b: Lanes) -> Lanes:
    return where((a < b) | a.differs(a), a, b)


def _sign(x: Lanes) -> Lanes:
    return where(x.differs(x), x, (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype))


def _modulo(a: Lanes, b: Lanes) -> Lanes:
    """With the sign of `b`, as in Python."""
    rest = a.astype("int64") % where(b.equals(0), constant(1, b.dtype), b).astype("int64")
    rest = rest.astype(a.dtype)
    return where(rest.differs(0) & ((rest < 0) ^ (b < 0)), rest + b, rest)


def _floor_divide(a: Lanes, b: Lanes) -> Lanes:
    whole = a.astype("int64") - _modulo(a, b).astype("int64")
    return (whole // where(b.equals(0), constant(1, b.dtype), b).astype("int64")).astype(a.dtype)


def _rounding(name: str) -> Callable[[Lanes], Lanes]:
    return lambda x: x.apply(name) if x.dtype.kind == "f" else x


# The keys are the class names of Theano's scalar operations.
# These take operands of the result's type.
ARITHMETIC: dict[str, Callable[..., Lanes]] = {
    "Add": lambda *terms: reduce(add, terms),
    "Mul": lambda *factors: reduce(operator.mul, factors),
    "Sub": operator.sub,
    "Neg": operator.neg,
    "Sqr": lambda x: x * x,
    "Abs": lambda x: x.apply("fabs") if x.dtype.kind == "f" else where(x < 0, -x, x),
    "Sgn": _sign,
    "Maximum": maximum,
    "Minimum": minimum,
    "Clip": lambda x, low, high: where(x < low, low, where(x > high, high, x)),
    "AND": operator.and_,
    "OR": operator.or_,
    "XOR": operator.xor,
    "Invert": operator.invert,
    "Identity": lambda x: x,
    "Cast": lambda x: x,
    "Second": lambda _, x: x,
    "Trunc": _rounding("trunc"),
    "Floor": _rounding("floor"),
    "Ceil": _rounding("ceil"),
    "RoundHalfToEven": _rounding("rint"),
    "RoundHalfAwayFromZero": _rounding("round"),
}
# So do these, for integers. Zero is a divisor only in lanes that are masked.
DIVISIONS: dict[str, Callable[..., Lanes]] = {"Mod": _modulo, "IntDiv": _floor_divide}
# So do these, whose result must be a float.
FUNCTIONS: dict[str, Callable[..., Lanes]] = {
    "TrueDiv": operator.truediv,
    "Inv": lambda x: 1 / x,
    "Sqrt": lambda x: x.apply("sqrt"),
    "Exp": exp,
    "Log": log,
    "Tanh": tanh,
    "ScalarSigmoid": sigmoid,
    "ScalarSoftplus": softplus,
    "Sin": _sine("sin", 0),
    "Cos": _sine("cos", 1),
    "Log1p": log1p,
    "Expm1": expm1,
    **{name: _from_c_library(name.lower()) for name in FROM_THE_C_LIBRARY},
}
# These take operands of a common type.
COMPARISONS: dict[str, Callable[..., Lanes]] = {
    "LT": operator.lt,
    "LE": operator.le,
    "GT": operator.gt,
    "GE": operator.ge,
    "EQ": Lanes.equals,
    "NEQ": Lanes.differs,
    "IsNan": lambda x: x.differs(x),
    "IsInf": lambda x: x.astype("float64").apply("fabs").equals(math.inf),
}


def is_known(name: str, dtype: str) -> bool:
    """Whether `evaluate` can do the operation `name` with a result of `dtype`."""
    if name in FUNCTIONS:
        return dtype.startswith("float")
    if name in DIVISIONS:
        return "int" in dtype and dtype != "uint64"
    return name in ARITHMETIC or name in COMPARISONS or name == "Switch"


def evaluate(name: str, dtype: str, operands: list[Lanes]) -> Lanes:
    if name == "Switch":
        condition, a, b = operands
        return where(condition.astype(bool), a.astype(dtype), b.astype(dtype))
    if name in COMPARISONS:
        common = np.result_type(*(operand.dtype for operand in operands))
        return COMPARISONS[name](*(operand.astype(common) for operand in operands))
    return (ARITHMETIC | DIVISIONS | FUNCTIONS)[name](
        *(operand.astype(dtype) for operand in operands)
    )
