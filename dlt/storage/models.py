"""Saves a model as its class's name, its settings, its schema and its arrays."""

import os
from pathlib import Path
from typing import Any

import numpy as np

import dlt
from dlt.data.schema import Schema
from dlt.errors import DltError, one_of
from dlt.models.model import Model
from dlt.storage.archive import read_archive, write_archive
from dlt.training.state import set_values

MODEL = "model.npz"  # in the folder of a run
CLASSES = [
    "LogisticRegression",
    "MLP",
    "LeNet",
    "DenoisingAutoencoder",
    "ContractiveAutoencoder",
    "RBM",
    "SdA",
    "DBN",
]


def save(model: Model, path: str | os.PathLike) -> None:
    """Write `model` to `path`. A file already there stays intact until the new one is whole."""
    name = type(model).__name__
    if name not in CLASSES or type(model) is not getattr(dlt, name):
        raise DltError(f"save takes one of dlt's own models and then a path, not a {name}")
    values = [variable.get_value() for variable in model.variables]
    _require_finite(values)
    schema = model.schema and model.schema.to_json()
    header = {"model": name, "settings": model.settings, "schema": schema}
    write_archive(path, "model", header, {"variables": values})


def load(path: str | os.PathLike) -> Any:
    """The model at `path`, a file or a run's folder, on the current device and in `floatX`."""
    if Path(path).expanduser().is_dir():
        path = Path(path, MODEL)
    with read_archive(path, "model") as (header, arrays):
        model = getattr(dlt, one_of("the model", header["model"], CLASSES))(**header["settings"])
        _require_finite(arrays["variables"])
        set_values(model.variables, arrays["variables"])
        model.schema = header["schema"] and Schema.from_json(header["schema"])
    return model


def _require_finite(values: list[np.ndarray]) -> None:
    if not all(np.isfinite(value).all() for value in values):
        raise DltError("the model's parameters are not all finite")
