"""What parameters have been fitted to.

Training changes parameters, so it is on them that it notes the kind of data that it used. A model
reads its schema from there, whichever objective trained it, and nothing else can change it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from dlt.data.schema import Schema
from dlt.engine.device import Shared, Tensor
from dlt.layers.layer import Layer, role_of

import theano
import theano.tensor as T


@dataclass(frozen=True)
class Fitted:
    """The data that a parameter has learnt from. `row_shape` is None if it is not known."""

    schema: Schema | None = None
    row_shape: tuple[int, ...] | None = None


def fitted_to(variables: Sequence[Shared]) -> Fitted | None:
    """The data behind the last of `variables` that has learnt, which is nearest the labels."""
    notes = (getattr(variable.tag, "fitted", None) for variable in reversed(variables))
    return next(filter(None, notes), None)


def note_fitted(variables: Sequence[Shared], fitted: Fitted) -> None:
    """Record that `variables` learn from such data."""
    for variable in variables:
        variable.tag.fitted = fitted


def input_of(model: Layer) -> Fitted:
    """The data that `model` takes. A part deep inside another, such as a decoder, has none."""
    notes = [v.tag.reads_data for v in model.variables if hasattr(v.tag, "reads_data")]
    return (fitted_to(model.params) if any(notes) or not notes else None) or Fitted()


def note_readers(x: Tensor, output: Tensor, params: Sequence[Shared]) -> None:
    """Record which variables meet the data `x` first, on its way to `output`."""
    learnt = [v for v in theano.gof.graph.inputs([output]) if role_of(v) or v in params]
    behind = {variable: {variable} for variable in [x, *learnt]}
    readers: set[Shared] = set()
    for node in theano.gof.graph.io_toposort([], [output]):
        sources = [behind.get(variable, set()) for variable in node.inputs]
        if {x} in sources:
            readers.update(*(source for source in sources if x not in source))
        if not isinstance(node.op, T.Shape):
            behind |= dict.fromkeys(node.outputs, set().union(*sources))
    for variable in learnt if readers else ():
        variable.tag.reads_data = variable in readers or getattr(variable.tag, "reads_data", False)
