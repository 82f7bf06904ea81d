"""Describes a model as plain values, from outside it, and builds one from such a description.

One of dlt's own layers is its class's name and the attributes that the class annotates. Of any
other layer only the variables and layers inside it are described, so it cannot be built again.
"""

import functools
import inspect
import pkgutil
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

import numpy as np

import dlt.models
from dlt.engine.device import Shared
from dlt.errors import DltError, one_of
from dlt.layers.layer import Layer, parameter, parts, role_of, shape_of, state
from dlt.storage.formulas import SavedFunction, steps_of

import theano

NO_MATTER = {"seed", "params", "user", "name"}  # to the function that a model computes


def describe(value: Any, variables: Sequence[Shared], inside: tuple[int, ...] = ()) -> Any:
    """`value` for `json.dumps`. A shared variable is its position in `variables`."""
    if id(value) in inside:
        return {"user": "a reference to its owner"}
    inner = functools.partial(describe, variables=variables, inside=(*inside, id(value)))
    if isinstance(value, theano.compile.SharedVariable):
        if value not in variables:
            return {"user": f"the variable {value}"}
        role = role_of(value) or "parameter"
        return {role: variables.index(value), "name": value.name, "shape": list(shape_of(value))}
    if isinstance(value, Layer) and _is_ours(value):
        declared = _declared(type(value))
        attributes = {name: inner(part) for name, part in vars(value).items() if name in declared}
        return {"class": type(value).__name__, "attributes": attributes}
    if isinstance(value, Layer | dict):
        contents = vars(value) if isinstance(value, Layer) else value
        attributes = {str(name): inner(part) for name, part in contents.items() if _learns(part)}
        return {"user": f"the class {type(value).__name__}", "attributes": attributes}
    if isinstance(value, list | tuple):
        items = list(map(inner, value))
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float | None):
        return value
    steps = steps_of(value) if callable(value) else None
    name = getattr(value, "__name__", type(value).__name__)
    return {"user": f"the function {name}"} if steps is None else {"formula": steps}


def users_parts(description: Any) -> Iterator[str]:
    """What in `description` stands for the user's code."""
    if isinstance(description, dict) and "user" in description:
        yield str(description["user"])
    elif isinstance(description, dict | list):
        for part in description.values() if isinstance(description, dict) else description:
            yield from users_parts(part)


def difference(saved: Any, given: Any, path: str = "model") -> str | None:
    """Where two descriptions first part, in words."""
    both = isinstance(saved, dict) and isinstance(given, dict)
    if both and saved.keys() ^ given.keys() <= NO_MATTER:
        keys = [key for key in saved if key not in NO_MATTER]
        pairs = [(saved[k], given[k], path if k == "attributes" else f"{path}.{k}") for k in keys]
    elif isinstance(saved, list) and isinstance(given, list) and len(saved) == len(given):
        pairs = [(saved[i], given[i], f"{path}[{i}]") for i in range(len(saved))]
    elif isinstance(saved, dict | list) or isinstance(given, dict | list):
        return f"{path} has other parts"
    else:
        return None if saved == given else f"{path} is {given!r}, not {saved!r}"
    return next(filter(None, (difference(*pair) for pair in pairs)), None)


def build(description: Any, arrays: Sequence[np.ndarray], made: dict[int, Shared]) -> Any:
    """The inverse of `describe`. No constructor runs, so nothing is larger than `arrays`."""
    inner = functools.partial(build, arrays=arrays, made=made)
    if isinstance(description, list):
        return list(map(inner, description))
    if not isinstance(description, dict):
        return description
    if "tuple" in description:
        return tuple(map(inner, description["tuple"]))
    if "formula" in description:
        return SavedFunction(description["formula"])
    if "class" in description:
        kind = _classes()[one_of("each class", description["class"], _classes())]
        layer = kind.__new__(kind)
        for name, part in description["attributes"].items():
            vars(layer)[one_of("each attribute", name, _declared(kind))] = inner(part)
        return layer
    role, make = ("state", state) if "state" in description else ("parameter", parameter)
    number = description[role]
    if list(arrays[number].shape) != description["shape"]:
        raise DltError("the saved arrays do not have the shapes that the header gives")
    if number not in made:
        made[number] = make(arrays[number], description["name"])
    return made[number]


def _is_ours(layer: Layer) -> bool:
    """Whether the class's code and its declared attributes are all that there is to `layer`."""
    kind = type(layer)
    others = {name: part for name, part in vars(layer).items() if name not in _declared(kind)}
    altered = any(hasattr(kind, name) or _learns(part) for name, part in others.items())
    return _classes().get(kind.__name__) is kind and not altered


def _learns(value: Any) -> bool:
    return any(isinstance(part, Layer | theano.compile.SharedVariable) for part in parts(value))


def _declared(kind: type) -> list[str]:
    annotated = [name for base in kind.__mro__ for name in inspect.get_annotations(base)]
    return [*annotated, "params"]  # which a frozen layer has


@functools.cache
def _classes() -> dict[str, type[Layer]]:
    """Every layer and model in dlt, by name."""
    for module in pkgutil.iter_modules(dlt.models.__path__):
        import_module(f"dlt.models.{module.name}")
    kinds = [Layer]
    for kind in kinds:
        kinds += kind.__subclasses__()
    return {kind.__name__: kind for kind in kinds if kind.__module__.startswith("dlt.")}
