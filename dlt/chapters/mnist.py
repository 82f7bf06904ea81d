"""The chapters on MNIST, with their published settings."""

from typing import TYPE_CHECKING, Any

from dlt.chapters.chapter import ANY, SUPERVISED, Settings, Setup, chapter, classification, only
from dlt.errors import DltError

if TYPE_CHECKING:
    from dlt.data.dataset import Dataset

SHIFTS: Settings = {"shift": None}
OF_LABELS, OF_COPIES = ("filters", "confusion", "mistakes"), ("filters", "reconstructions")


@chapter(
    "logreg", "logistic regression",
    SUPERVISED | SHIFTS | dict(
        regression=None, seed=0, learning_rate=0.13, batch_size=600, epochs=1000, patience=5000,
    ),
    OF_LABELS,
    for_few_rows=dict(optimizer="cg", epochs=200),  # the cost is convex, so go to its minimum
)  # fmt: skip
def logreg(s: Settings, data: "Dataset") -> Setup:
    from dlt.models.logreg import LogisticRegression
    from dlt.models.regression import LinearRegression

    if s["regression"]:
        return _regression(LinearRegression(data.n_features), s, data)
    return classification(LogisticRegression(data.n_features, data.n_classes), s, data)


@chapter(
    "mlp", "multilayer perceptron",
    SUPERVISED | SHIFTS | dict(
        hidden=[500], activation="tanh", dropout=None, regression=None, standardise=None, seed=1234,
        learning_rate=0.01, batch_size=20, epochs=1000, patience=10000, l2=0.0001,
    ),
    OF_LABELS,
    for_tables=dict(hidden=[128, 128], activation="relu", optimizer="adam", shuffle=True),
)  # fmt: skip
def mlp(s: Settings, data: "Dataset") -> Setup:
    from dlt.models.mlp import MLP
    from dlt.models.regression import MLPRegression

    units = s["activation"], s["seed"], s["dropout"] or 0
    kind, n_out = (MLPRegression, 1) if s["regression"] else (MLP, data.n_classes)
    model = kind(data.n_features, s["hidden"], n_out, *units)
    if s["standardise"]:
        model.layers.insert(0, _standardiser(data))
    return (_regression if s["regression"] else classification)(model, s, data)


@chapter(
    "lenet", "convolutional network",
    SUPERVISED | SHIFTS | dict(
        filters=[20, 50], hidden=[500], activation="tanh", dropout=None, seed=23455,
        learning_rate=0.1, batch_size=500, epochs=200, patience=10000,
    ),
    OF_LABELS,
)  # fmt: skip
def lenet(s: Settings, data: "Dataset") -> Setup:
    from dlt.models.lenet import LeNet

    if data.image_shape is None:
        raise DltError(f"lenet needs images, but {data.name} has plain features; try mlp")
    layers = s["filters"], s["hidden"], s["activation"], s["seed"], s["dropout"] or 0
    return classification(LeNet(data.image_shape, data.n_classes, *layers), s, data)


@chapter(
    "da", "denoising autoencoder",
    ANY | SHIFTS | dict(
        hidden=[500], corruption=[0.3], seed=123, learning_rate=0.1, batch_size=20, epochs=15,
    ),
    OF_COPIES,
    supervised=False,
    binary_units=True,
)  # fmt: skip
def da(s: Settings, data: "Dataset") -> Setup:
    from dlt.models.da import DenoisingAutoencoder

    model = DenoisingAutoencoder(data.n_features, only("hidden", s), s["seed"])
    return Setup(model, model.objective(only("corruption", s)))


@chapter(
    "ca", "contractive autoencoder",
    ANY | SHIFTS | dict(
        hidden=[500], contraction=0.1, seed=123, learning_rate=0.01, batch_size=10, epochs=20,
    ),
    OF_COPIES,
    supervised=False,
    binary_units=True,
)  # fmt: skip
def ca(s: Settings, data: "Dataset") -> Setup:
    from dlt.models.ca import ContractiveAutoencoder

    model = ContractiveAutoencoder(data.n_features, only("hidden", s), s["seed"])
    return Setup(model, model.objective(s["contraction"]))


@chapter(
    "sda", "stacked denoising autoencoders",
    SUPERVISED | SHIFTS | dict(
        hidden=[1000, 1000, 1000], corruption=[0.1, 0.2, 0.3], seed=89677,
        pretrain_epochs=15, pretrain_rate=0.001,
        learning_rate=0.1, batch_size=1, epochs=1000, patience=None,
    ),
    OF_LABELS,
    binary_units=True,
    patience_epochs=10,
)  # fmt: skip
def sda(s: Settings, data: "Dataset") -> Setup:
    from dlt.models.sda import SdA

    model = SdA(data.n_features, s["hidden"], data.n_classes, s["seed"])
    return classification(model, s, data, *model.pretraining_objectives(s["corruption"]))


@chapter(
    "rbm", "restricted Boltzmann machine",
    ANY | SHIFTS | dict(
        hidden=[500], gibbs_steps=15, persistent=True, seed=123,
        learning_rate=0.1, batch_size=20, epochs=15, cooling_epochs=5,
    ),
    (*OF_COPIES, "samples"),
    supervised=False,
    binary_units=True,
)  # fmt: skip
def rbm(s: Settings, data: "Dataset") -> Setup:
    from dlt.models.rbm import RBM

    model = RBM(data.n_features, only("hidden", s), s["seed"])
    chains = min(s["batch_size"], len(data.train)) if s["persistent"] else 0
    return Setup(model, model.objective(s["gibbs_steps"], chains))


@chapter(
    "dbn", "deep belief network",
    SUPERVISED | SHIFTS | dict(
        hidden=[1000, 1000, 1000], gibbs_steps=1, seed=123,
        pretrain_epochs=100, pretrain_rate=0.01,
        learning_rate=0.1, batch_size=10, epochs=1000, patience=None,
    ),
    OF_LABELS,
    binary_units=True,
    patience_epochs=4,
)  # fmt: skip
def dbn(s: Settings, data: "Dataset") -> Setup:
    from dlt.models.dbn import DBN

    model = DBN(data.n_features, s["hidden"], data.n_classes, s["seed"])
    return classification(model, s, data, *model.pretraining_objectives(s["gibbs_steps"]))


def _regression(model: Any, s: Settings, data: "Dataset") -> Setup:
    if s["class_weight"] is not None:
        raise DltError("a quantity has no classes to weigh")
    model.standardise(data.train.arrays[1])
    return Setup(model, model.objective(s["l1"], s["l2"]))


def _standardiser(data: "Dataset") -> Any:
    """A layer that standardises the training rows' features, except those of only 0 and 1."""
    import numpy as np

    from dlt.data.arrays import blocks
    from dlt.layers import Standardise

    x = data.train.arrays[0]
    mean = sum(block.sum(axis=0, dtype="float64") for block in blocks(x)) / len(x)
    std = np.sqrt(sum(np.sum((block - mean) ** 2, axis=0) for block in blocks(x)) / len(x))
    varies = sum(np.any(block % 1, axis=0) for block in blocks(x)) * (std > 1e-6 * np.abs(mean))
    return Standardise(np.where(varies, mean, 0), np.where(varies, std, 1))
