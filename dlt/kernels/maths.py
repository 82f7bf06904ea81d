"""Theano's scalar operations on whole vectors. NaN and infinity behave as they do in NumPy."""

import math
import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from dlt.kernels import functions
from dlt.kernels.simd import Lanes, constant, where

INVERTED = ["Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh", "Tan2"]
FROM_THE_C_LIBRARY = {
    **{name: name.lower() for name in ["Tan", "Sinh", "Cosh", "Exp2", "Log2", "Log10", "Erfc"]},
    **{f"Arc{name}": f"a{name.lower()}" for name in INVERTED},
    "GammaLn": "lgamma",
}


def add(a: Lanes, b: Lanes) -> Lanes:
    return a | b if a.dtype.kind == "b" else a + b


def maximum(a: Lanes, b: Lanes) -> Lanes:
    return where((a > b) | a.differs(a), a, b)


def minimum(a: Lanes, b: Lanes) -> Lanes:
    return where((a < b) | a.differs(a), a, b)


def times_unless_zero(a: Lanes, b: Lanes) -> Lanes:
    return where(a.equals(0), b, where(b.equals(0), a, a * b))


def _times_log(x: Lanes, y: Lanes) -> Lanes:
    return where(x.differs(0), x * functions.log(y), 0)


def _rough_sigmoid(x: Lanes) -> Lanes:
    """Theano's `ultra_fast_sigmoid`, from its three pieces of tanh(x / 2)."""
    size = x.apply("fabs") / 2
    outer = where(size < 3, 0.935409070603099 + 0.0458812946797165 * (size - 1.7), 0.99505475368673)
    tanh = where(size < 1.7, 1.5 * size / (1 + size), outer)
    return (where(x >= 0, tanh, -tanh) + 1) / 2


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
    "Exp": functions.exp,
    "Log": functions.log,
    "Tanh": functions.tanh,
    "ScalarSigmoid": functions.sigmoid,
    "ScalarSoftplus": functions.softplus,
    "ScalarSoftsign": lambda x: x / (1 + x.apply("fabs")),
    "UltraFastScalarSigmoid": _rough_sigmoid,
    "XlogX": lambda x: _times_log(x, x),
    "XlogY0": _times_log,
    "BNComposite": lambda x, mean, std, gamma, beta: (x - mean) / std * gamma + beta,
    "Sin": functions.sin,
    "Cos": functions.cos,
    "Log1p": functions.log1p,
    "Expm1": functions.expm1,
    "Pow": functions.power,
    "Erf": functions.erf,
    **{name: functions.from_c_library(own) for name, own in FROM_THE_C_LIBRARY.items()},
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
