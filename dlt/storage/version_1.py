"""Models of format version 1, which names a class and the arguments of its constructor."""

import itertools
import math
from typing import Any

import numpy as np

from dlt.errors import DltError, one_of, whole_number, whole_numbers
from dlt.layers.convolution import conv_pool_sizes
from dlt.model import Model
from dlt.models.ca import ContractiveAutoencoder
from dlt.models.da import DenoisingAutoencoder
from dlt.models.dbn import DBN
from dlt.models.lenet import LeNet
from dlt.models.logreg import LogisticRegression
from dlt.models.mlp import MLP
from dlt.models.rbm import RBM
from dlt.models.sda import SdA
from dlt.training.state import set_values

CLASSES = {
    kind.__name__: kind
    for kind in [
        *(LogisticRegression, MLP, LeNet, SdA, DBN),
        *(DenoisingAutoencoder, ContractiveAutoencoder, RBM),
    ]
}


def build_version_1(header: dict[str, Any], arrays: list[np.ndarray]) -> Model:
    """The model of a file that has this `header` and these `arrays`."""
    kind = CLASSES[one_of("the model", header["model"], CLASSES)]
    if _claimed_weights(header["settings"]) > sum(array.size for array in arrays):
        raise DltError("the saved arrays do not have the shapes that the header gives")
    model = kind(**header["settings"])
    set_values(model.variables, arrays)
    return model


def _claimed_weights(settings: dict[str, Any]) -> int:
    """How many weights the constructor would draw."""
    count, shape = 0, whole_numbers("each side", settings.get("image_shape", ()))
    for filters in whole_numbers("the number of filters", settings.get("filters", ())):
        window, _, pooled = conv_pool_sizes(shape)
        count, shape = count + filters * shape[0] * math.prod(window), (filters, *pooled)
    n_in = math.prod(shape) if shape else settings.get("n_in") or settings["n_visible"]
    if "image_shape" in settings:
        hidden, _ = settings["hidden"], settings["filters"]  # or their defaults would go uncounted
    else:
        hidden = settings.get("hidden", ())
    n_out = settings.get("n_hidden") or settings["n_classes"]
    sizes = [
        whole_number("a size", size) for size in (n_in, *whole_numbers("a size", hidden), n_out)
    ]
    return count + sum(a * b for a, b in itertools.pairwise(sizes))
