"""What every layer is: a function of a tensor, with shared variables among its attributes."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from numpy.typing import ArrayLike

from dlt.engine.device import Shared, Tensor, Updates, shared_floats
from dlt.errors import DltError

import theano
import theano.tensor as T

Shape = tuple[int | None, ...]  # of one row; None stands for any length
Value = TypeVar("Value")


def parameter(value: ArrayLike, name: str | None = None) -> Shared:
    """A shared variable on the device, for gradient descent to adjust."""
    variable = shared_floats(value, name)
    variable.tag.role = "parameter"
    return variable


def state(value: ArrayLike, name: str | None = None) -> Shared:
    """A shared variable that is saved with its layer, but that gradient descent leaves alone."""
    variable = shared_floats(value, name)
    variable.tag.role = "state"
    return variable


def role_of(variable: Tensor) -> str | None:
    """Which of `parameter` and `state` made `variable`, if either did."""
    return getattr(variable.tag, "role", None)


def with_updates(x: Tensor, updates: Updates) -> Tensor:
    """`x`, marked so that each step of an `Objective` that computes it applies `updates`."""
    marked = x.copy()
    marked.tag.updates = updates
    return marked


def updates_of(*outputs: Tensor) -> Updates:
    """The updates that layers have marked on the way to `outputs`, for `theano.function`."""
    marked = theano.gof.graph.ancestors(outputs)
    return list(dict(pair for x in marked for pair in getattr(x.tag, "updates", [])).items())


class inferred(Generic[Value]):
    """Like `property`, except that an instance may assign a value of its own."""

    def __init__(self, infer: Callable[[Any], Value]) -> None:
        self.infer, self.__doc__ = infer, infer.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        return self if instance is None else self.infer(instance)  # type: ignore[return-value]


class Layer:
    """Subclass this, and write `__call__(self, x, training=False)`.

    The layer owns the shared variables and layers among its attributes, lists and dictionaries.
    """

    takes_mask: Any = False  # whether `__call__` has a third argument, the mask of sequences
    # What a model that begins with this layer takes. A dtype of None is `floatX`.
    input_shape: Any = (None,)
    input_dtype: Any = None
    input_range: Any = None

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        """The output for `x`. With `training`, dropout drops and batch normalisation learns."""
        raise DltError(f"{type(self).__name__} must define __call__(self, x, training=False)")

    @inferred
    def variables(self) -> list[Shared]:
        """Every shared variable, parameter or state, in the order of the attributes."""
        return [part for part in parts(self) if isinstance(part, theano.compile.SharedVariable)]

    @inferred
    def params(self) -> list[Shared]:
        """The variables that gradient descent adjusts. Assign `[]` to freeze a layer."""
        choosers = (part for part in parts(self) if "params" in getattr(part, "__dict__", ()))
        frozen = [v for layer in choosers for v in layer.variables if v not in layer.params]
        return [
            variable
            for variable in self.variables
            if getattr(variable, "dtype", None) in T.float_dtypes
            and role_of(variable) != "state"
            and variable not in frozen
        ]

    @inferred
    def weights(self) -> list[Shared]:
        """The parameters that penalties apply to: all but vectors, such as biases."""
        return [param for param in self.params if param.ndim > 1]

    def __repr__(self) -> str:
        shapes = ("×".join(map(str, shape_of(W))) for W in self.weights)
        return f"{type(self).__name__}({', '.join(shapes)})"


class Sequential(Layer):
    """`layers`, one after another. A plain function of a tensor may stand among them."""

    layers: list[Any]

    def __init__(self, layers: Sequence[Callable[[Tensor], Tensor]] = ()) -> None:
        if not isinstance(layers, Sequence) or not all(map(callable, layers)):
            raise DltError(f"{type(self).__name__} takes a list of layers, not {layers!r}")
        self.layers = list(layers)

    def in_turn(self, x: Tensor, training: bool = False, mask: Tensor = None) -> Tensor:
        """`x` after each of the layers."""
        if not hasattr(self, "layers"):
            return super().__call__(x)
        for layer in self.layers:
            x = apply(layer, x, training, mask)
        return x

    if not TYPE_CHECKING:  # which would make every subclass's `__call__` take a mask
        __call__ = in_turn

    @inferred
    def takes_mask(self) -> bool:
        """Whether any layer works on sequences."""
        return any(getattr(layer, "takes_mask", False) for layer in getattr(self, "layers", ()))

    @inferred
    def input_shape(self) -> Shape:
        """The shape of one row of input."""
        return self._first().input_shape

    @inferred
    def input_dtype(self) -> str | None:
        """The type of the input; None for `floatX`."""
        return self._first().input_dtype

    @inferred
    def input_range(self) -> tuple[float, float] | None:
        """The least and greatest value that the input may hold, if there are limits."""
        return self._first().input_range

    def _first(self) -> Layer:
        """The first layer that cares about the shape of its input."""
        layers = (layer for layer in getattr(self, "layers", ()) if isinstance(layer, Layer))
        return next((layer for layer in layers if layer.input_shape is not None), Layer())


def apply(layer: Callable[..., Tensor], x: Tensor, training: bool, mask: Tensor = None) -> Tensor:
    """`x` after `layer`, which is given whichever of the other arguments it takes."""
    if not isinstance(layer, Layer):
        return layer(x)
    call: Callable[..., Tensor] = layer
    return call(x, training, mask) if layer.takes_mask else call(x, training)


def parts(whole: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """`whole`, and each layer, container and shared variable within it, once."""
    seen = set() if seen is None else seen
    kinds = Layer | list | tuple | dict | theano.compile.SharedVariable
    if isinstance(whole, kinds) and id(whole) not in seen:
        seen.add(id(whole))
        yield whole
        inside = vars(whole) if isinstance(whole, Layer) else whole
        if isinstance(inside, list | tuple | dict):
            for part in inside.values() if isinstance(inside, dict) else inside:
                yield from parts(part, seen)


def shape_of(variable: Shared) -> tuple[int, ...]:
    """The shape of a shared variable's value, which stays on its device."""
    return variable.get_value(borrow=True, return_internal_type=True).shape
