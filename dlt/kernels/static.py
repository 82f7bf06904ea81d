"""Which values follow from constants and shapes alone, so that a plan can work them out ahead."""

from collections.abc import Iterable
from typing import Any

import theano
import theano.tensor as T
from theano.compile.ops import Shape, Shape_i

DTYPES = {"bool", "float32", "float64", *T.integer_dtypes}
# Cheap and pure, with Python code that works.
SHAPE_ARITHMETIC = (
    *(T.Elemwise, T.DimShuffle, T.elemwise.CAReduce, T.opt.MakeVector, T.Subtensor, T.Join),
    *(T.ARange, T.Eye, T.Tri, T.Reshape, T.Rebroadcast, T.opt.Assert, Shape, Shape_i),
    *(T.ScalarFromTensor, T.TensorFromScalar, theano.scalar.ScalarOp),
)
# The length of an axis of their result is that of an operand's.
KEEPING_SIZES = (
    *(T.Elemwise, T.DimShuffle, T.Dot, T.IncSubtensor, T.AdvancedIncSubtensor1, T.opt.Assert),
    *(T.nnet.Softmax, T.nnet.SoftmaxWithBias, T.nnet.CrossentropySoftmaxArgmax1HotWithBias),
)


def is_array(variable: Any) -> bool:
    """Whether a kernel can read and write it."""
    return type(variable.type) is T.TensorType and variable.dtype in DTYPES


class Known(theano.Op):
    """A whole number that comes at run time, and that is static from here on."""

    __props__ = ()
    label = "checking sizes"

    def make_node(self, number: Any) -> theano.Apply:
        return theano.Apply(self, [number], [number.type()])

    def perform(self, node: theano.Apply, inputs: list[Any], outputs: list[list[Any]]) -> None:
        outputs[0][0] = inputs[0].copy()


def is_worked_out(node: theano.Apply, static: set[Any]) -> bool:
    """Whether a plan works `node` out as it is drawn up."""
    return node.outputs[0] in static and not isinstance(node.op, Known)


def static_values(nodes: Iterable[theano.Apply], given: Iterable[Any] = ()) -> set[Any]:
    """What is known once the shapes and `given` are. `nodes` are in topological order."""
    static = set(given)
    for node in nodes:
        static.update(v for v in node.inputs if isinstance(v, theano.Constant))
        if type(node.op) in (Shape, Shape_i, Known):
            known = is_array(node.inputs[0])
        else:
            known = isinstance(node.op, SHAPE_ARITHMETIC) and static.issuperset(node.inputs)
            known &= len(node.outputs) == 1
            known &= all(getattr(v, "dtype", "") in DTYPES for v in (*node.inputs, *node.outputs))
        if known:
            static.update(node.outputs)
    return static


def early_size(x: Any, axis: int) -> Any:
    """`x.shape[axis]`, read off the earliest array that has it.

    A check that needs the size can then run first, and all after it can write in place.
    """
    while x.owner and isinstance(x.owner.op, KEEPING_SIZES):
        shapes = [tuple(T.lscalar() for _ in range(getattr(v, "ndim", 0))) for v in x.owner.inputs]
        origins = {
            size: (v, i)
            for v, shape in zip(x.owner.inputs, shapes, strict=True)
            for i, size in enumerate(shape)
        }
        size = x.owner.op.infer_shape(x.owner, shapes)[x.index][axis]
        if size not in origins:
            break
        x, axis = origins[size]
    return x.shape[axis]


class _Shapes(T.opt.ShapeFeature):
    def get_node_infer_shape(self, node: theano.Apply) -> Any:
        if isinstance(node.op, T.Subtensor) and _depends_on_data(node.inputs[1:]):
            return self.default_infer_shape(node, None)
        return super().get_node_infer_shape(node)


def _depends_on_data(variables: list[Any]) -> bool:
    def operands(variable: Any) -> list[Any]:
        node = variable.owner
        return node.inputs if node and not isinstance(node.op, Shape | Shape_i) else []

    found = theano.gof.graph.stack_search(theano.gof.graph.deque(variables), operands, "dfs")
    return any(not v.owner and not isinstance(v, theano.Constant) for v in found)


class TrackShapes(T.opt.ShapeOptimizer):
    """Theano's shape inference, but the length of x[i * n : (i + 1) * n] is read off the slice.

    Worked out from i, it would not be static, nor would any shape that follows from it.
    """

    def add_requirements(self, fgraph: Any) -> None:
        fgraph.attach_feature(_Shapes())
