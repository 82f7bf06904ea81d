"""Takes the weights out of a pickled Theano model, such as the tutorial's `best_model.pkl`."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from dlt.data.arrays import finite_range
from dlt.data.formats import pickles
from dlt.errors import DltError
from dlt.layers.layer import shape_of
from dlt.model import Model
from dlt.models.logreg import LogisticRegression
from dlt.training.state import set_values

import theano


class Inert:
    """Stands in for every class and function that the pickle names, and only keeps its data."""

    arguments: tuple = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        """Nothing of use lies in Theano's own dictionaries and lists."""

    def append(self, value: Any) -> None:
        """As above."""


def load_original(path: str | os.PathLike, into: Model | None = None) -> Any:
    """A model with the weights in the pickle at `path`. No code that the file names is run.

    The pickle holds an object with `params`, or a list of shared variables or of arrays. They fill
    the `params` of `into` in order. With no `into`, they must be a logistic regression's W and b.
    """
    content = pickles.load(path := Path(path).expanduser(), others=Inert)
    params = content if isinstance(content, list | tuple) else _attribute(content, "params")
    if not isinstance(params, list | tuple) or not params:
        raise DltError(f"{path} holds neither an object with params nor a list of weights")
    arrays = [_value(param, path) for param in params]
    shapes = [array.shape for array in arrays]
    if into is None and list(map(len, shapes)) != [2, 1]:
        raise DltError(f"{path} has weights of shapes {shapes}; build that model, and pass into=")
    model = LogisticRegression(*shapes[0]) if into is None else into
    if shapes != (wanted := list(map(shape_of, model.params))):
        raise DltError(f"{path} has weights of shapes {shapes}, but the model has {wanted}")
    set_values(model.params, arrays)
    return model


def _attribute(owner: Any, name: str) -> Any:
    state = owner.state if isinstance(owner, Inert) else owner
    # Python 2 wrote the names as bytes.
    return state.get(name, state.get(name.encode())) if isinstance(state, dict) else None


def _value(param: Any, path: Path) -> np.ndarray:
    storage = _attribute(_attribute(param, "container"), "storage")
    value = storage[0] if isinstance(storage, list) and storage else param
    if isinstance(value, Inert) and value.arguments:  # a GPU's array is made from the host's
        value = value.arguments[0]
    if not pickles.is_array(value) or (array := pickles.as_array(value, path)).dtype.kind != "f":
        raise DltError(f"the params in {path} must be shared variables or arrays of floats")
    finite_range(array, f"each weight in {path}", theano.config.floatX)
    return array
