"""Writes an elementwise function, such as an activation, as a list of arithmetic steps."""

import functools
from collections.abc import Callable
from typing import Any

from dlt.engine.device import Tensor

import theano
import theano.tensor as T

Steps = list[list[Any]]


class SavedFunction:
    """A function of x. Value 0 is x, each step makes the next value, and the last is the result.

    A step is ["constant", number], ["cast", value, type] or [an operation, value, ...].
    """

    def __init__(self, steps: Steps) -> None:
        self.steps = steps

    def __call__(self, x: Tensor) -> Tensor:
        values = [x]
        for name, *arguments in self.steps:
            if name == "constant":
                values.append(T.constant(*arguments))
            elif name == "cast":
                dtype = theano.config.floatX if arguments[1] == "float" else arguments[1]
                values.append(T.cast(values[arguments[0]], dtype))
            else:
                values.append(_operations()[name](*(values[i] for i in arguments)))
        return values[-1]


def steps_of(function: Callable[[Tensor], Tensor]) -> Steps | None:
    """The steps of a `SavedFunction` equal to `function`; None if it is not plain arithmetic."""
    try:
        traces = [
            _trace(function, T.TensorType(theano.config.floatX, [False] * n)()) for n in (2, 3, 4)
        ]
    except Exception:  # the user's code, given a tensor that it was not written for
        return None
    return traces[0] if traces[0] == traces[1] == traces[2] else None


def _trace(function: Callable[[Tensor], Tensor], x: Tensor) -> Steps | None:
    steps: Steps = []
    numbers, result = {x: 0}, function(x)
    names = {operation.scalar_op: name for name, operation in _operations().items()}
    for node in theano.gof.graph.io_toposort([x], [result]):
        for variable in node.inputs:
            if variable not in numbers:
                if not isinstance(variable, theano.Constant) or variable.ndim:
                    return None
                steps.append(["constant", variable.data.item()])
                numbers[variable] = len(steps)
        output, arguments = node.outputs[0], [numbers[variable] for variable in node.inputs]
        operation = node.op.scalar_op if isinstance(node.op, T.Elemwise) else None
        if isinstance(node.op, T.DimShuffle) and node.inputs[0].ndim == 0:
            numbers[output] = arguments[0]  # a number, spread out
            continue
        if isinstance(operation, theano.scalar.Cast):
            steps.append(["cast", *arguments, "float" if "float" in output.dtype else output.dtype])
        elif operation in names:
            steps.append([names[operation], *arguments])
        else:
            return None
        numbers[output] = len(steps)
    return steps if numbers.get(result) == len(steps) else None


@functools.cache
def _operations() -> dict[str, Any]:
    names = """add sub mul true_div pow neg abs_ sgn inv sqr sqrt exp expm1 log log1p
        sin cos tan arctan sinh cosh tanh arcsinh arctanh erf erfc floor ceil
        maximum minimum clip switch second lt le gt ge eq neq and_ or_ invert"""
    found = {name.rstrip("_"): getattr(T, name) for name in names.split()}
    # T.clip is a wrapper around its operation.
    found = {n: T.Elemwise(theano.scalar.clip) if n == "clip" else op for n, op in found.items()}
    return found | {"sigmoid": T.nnet.sigmoid, "softplus": T.nnet.softplus}
