"""Saves any model as its structure, its schema and its arrays. Models know nothing of this."""

import os
from pathlib import Path
from typing import Any, TypeVar, overload
from zipfile import is_zipfile

import numpy as np

from dlt.compiler import compile_graph
from dlt.data.schema import Schema
from dlt.errors import DltError, whole_numbers
from dlt.fitting import Fitted, fitted_to, input_of, note_fitted, note_readers
from dlt.layers.layer import role_of
from dlt.model import Model
from dlt.storage.archive import read_archive, write_archive
from dlt.storage.structure import build, describe, difference, users_parts
from dlt.storage.version_1 import build_version_1
from dlt.training.state import copy_values, set_values

import theano

MODEL = "model.npz"  # in the folder of a run

Kind = TypeVar("Kind", bound=Model)


def save(model: Model, path: str | os.PathLike) -> None:
    """Write `model` to `path`. A file already there stays intact until the new one is whole."""
    if not isinstance(model, Model):
        raise DltError(f"save takes a dlt.Model and then a path, not a {type(model).__name__}")
    variables = list(model.variables)
    groups = {"variables": [np.asarray(value) for value in copy_values(variables)]}
    _require_finite(groups["variables"])
    _require_own_variables(model)
    structure, fitted = describe(model, variables), input_of(model)
    header = {
        "model": type(model).__name__,
        "settings": _sizes(model),
        "structure": structure,
        "schema": fitted.schema and fitted.schema.to_json(),
        "row_shape": fitted.row_shape,
    }
    if any(users_parts(structure)) and _has_output(model):
        # No description holds the user's code, so keep a sample of what that code does.
        x = _trial_input(model, fitted)
        groups["trial"] = [] if x is None else [x, _output(model, x)]
    write_archive(path, "model", header, groups)


@overload
def load(path: str | os.PathLike, into: Kind) -> Kind: ...
@overload
def load(path: str | os.PathLike, into: None = None) -> Any: ...
def load(path: str | os.PathLike, into: Model | None = None) -> Any:
    """The model at `path`, a file or a run's folder, on the current device and in `floatX`.

    A file holds no code. So if the model has classes or functions of yours, build it again and
    pass it as `into`, to be filled.
    """
    if not isinstance(into, Model | None):
        raise DltError(f"into must be a dlt.Model, not a {type(into).__name__}")
    if Path(path).expanduser().is_dir():
        path = Path(path, MODEL)
    if Path(path).suffix.lower() in (".pkl", ".pickle") and not is_zipfile(Path(path).expanduser()):
        raise DltError(f"{path} is no dlt model; for a pickled Theano one, use dlt.load_original")
    with read_archive(path, "model") as (header, groups):
        arrays = groups.get("variables", [])
        _require_finite(arrays)
        schema = header["schema"] and Schema.from_json(header["schema"])
        shape = header.get("row_shape")
        fitted = Fitted(schema, shape and whole_numbers("each side of a row", shape))
        model = None
        if header["version"] == 1:
            model = build_version_1(header, arrays)
            header["structure"] = describe(model, model.variables)
        elif not (users := list(users_parts(header["structure"]))):
            model = build(header["structure"], arrays, {})
            if header["settings"] != _sizes(model):
                raise DltError("its settings are not those of its layers")
        if model is not None:
            _adopt(model, fitted)
    if into is not None:
        return _fill(into, path, header["structure"], groups, fitted)
    if model is None:
        raise DltError(
            f"{path} holds a model that needs {users[0]}, and a file holds no code; "
            "build the model, and call dlt.load(path, into=model)"
        )
    return model


def _sizes(model: Model) -> dict[str, int | None]:
    return {"n_in": model.expects.width, "n_classes": model.expects.n_classes}


def _adopt(model: Model, fitted: Fitted) -> None:
    model.schema = fitted.schema  # which refuses one that does not fit
    note_fitted(model.params, fitted)
    if _has_output(model):
        inputs = model.inputs()
        note_readers(inputs[0], model.output(*inputs), model.params)  # raises if it makes no sense


def _fill(model: Model, path: Any, structure: Any, groups: dict, fitted: Fitted) -> Model:
    """Make `model` the saved one. If it is another function, leave it as it was, and raise."""
    variables, before = list(model.variables), copy_values(model.variables)
    try:
        if different := difference(structure, describe(model, variables)):
            raise DltError(different)
        set_values(variables, groups.get("variables", []))
        if groups.get("trial"):
            x, expected = groups["trial"]
            found, tolerance = _output(model, x), 1e-4 * np.nanmax(np.abs(expected))
            if found.shape != expected.shape or not np.allclose(
                found, expected, 1e-3, tolerance, True
            ):
                raise DltError("with the same parameters, it gives another output")
        _adopt(model, fitted)
    except ValueError as error:
        set_values(variables, before)
        raise DltError(f"the model is not the one in {path}: {error}") from error
    return model


def _has_output(model: Model) -> bool:
    """A model may state only an objective."""
    return hasattr(model, "layers") or type(model).__call__ is not Model.__call__


def _trial_input(model: Model, fitted: Fitted) -> np.ndarray | None:
    """A few random rows, small and large; None if nothing tells what shape they must have."""
    sides: Any = model.input_shape
    seen = (fitted.schema and fitted.schema.image_shape) or fitted.row_shape
    if None in sides and seen:
        seen = (int(np.prod(seen)),) if len(sides) == 1 and not model.takes_mask else seen
        sides = (1, *seen) if len(seen) < len(sides) and not model.takes_mask else seen
        sides = (min(sides[0], 500), *sides[1:]) if model.takes_mask else sides
    if None in sides or len(sides) != len(model.input_shape):
        return None
    rng = np.random.RandomState(0)
    if model.input_dtype or model.input_range:
        low, high = model.input_range or (0, 2)
        return rng.uniform(low, high, (4, *sides)).astype(model.inputs()[0].dtype)
    return np.array([scale * rng.randn(*sides) for scale in (0.03, 0.3, 1, 3)], "float32")


def _output(model: Model, x: np.ndarray) -> np.ndarray:
    inputs = model.inputs()
    arguments = zip((x, np.ones(x.shape[:2])), inputs, strict=False)
    function = compile_graph(inputs, [model.output(*inputs)])
    return function(*(array.astype(symbol.dtype) for array, symbol in arguments))[0]


def _require_finite(values: list[np.ndarray]) -> None:
    if not all(np.isfinite(value).all() for value in values):
        raise DltError("the model's parameters are not all finite")


def _require_own_variables(model: Model) -> None:
    """Raise if the model learns something that it does not hold, and that would go unsaved."""
    used = theano.gof.graph.inputs([model.output(*model.inputs())]) if _has_output(model) else []
    owned = model.variables
    for variable in [*used, *model.params]:
        learnt = fitted_to([variable]) or role_of(variable)
        if learnt and variable not in owned:
            raise DltError(
                f"the model uses the variable {variable}, which is not among its attributes or "
                "those of its layers, and so would not be saved"
            )
