"""The Deep Learning Tutorials as a library on Theano. Import it before `theano`."""

from importlib import import_module
from typing import Any

from dlt.engine import startup

__version__ = "0.1.0"

# Names load on first use, so that `dlt --help` does not wait for Theano.
_HOMES = {
    "DltError": "errors",
    "DivergenceError": "errors",
    "Dataset": "data.dataset",
    "Split": "data.split",
    "shared_dataset": "data.split",
    "load_mnist": "data.mnist",
    "load_dataset": "data.loading",
    "load_test_split": "data.loading",
    "Schema": "data.schema",
    "negative_log_likelihood": "losses",
    "zero_one_loss": "losses",
    "cross_entropy": "losses",
    "l1_norm": "losses",
    "squared_l2_norm": "losses",
    "Sampler": "sampling",
    "LogisticRegression": "models.logreg",
    "MLP": "models.mlp",
    "LeNet": "models.lenet",
    "DenoisingAutoencoder": "models.da",
    "ContractiveAutoencoder": "models.ca",
    "RBM": "models.rbm",
    "SdA": "models.sda",
    "DBN": "models.dbn",
    "Objective": "objective",
    "History": "training.history",
    "train": "training.loop",
    "evaluate": "training.scoring",
    "Experiment": "experiment",
    "save": "storage",
    "load": "storage",
    "Classifier": "estimator",
}
_MODULES = ["plots", "recipes"]
# Classifier needs scikit-learn, which is optional.
__all__ = [name for name in _HOMES if name != "Classifier"]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"dlt.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'dlt' has no attribute {name!r}")
    return getattr(import_module(f"dlt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*__all__, *_MODULES])


startup.install()
