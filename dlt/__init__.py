"""The Deep Learning Tutorials as a library on Theano. Import it before `theano`."""

from importlib import import_module
from typing import TYPE_CHECKING

from dlt.engine import startup

__version__ = "0.3.3"

# Names load on first use, so that `dlt --help` does not wait for Theano.
_NAMES = {
    "errors": ["DivergenceError", "DltError"],
    "data.dataset": ["Dataset"],
    "data.split": ["Split", "shared_dataset"],
    "data.sequences": ["Sequences"],
    "data.mnist": ["load_mnist"],
    "data.loading": ["load_dataset", "load_test_split"],
    "data.text.loading": ["load_tagged", "load_test_texts", "load_texts", "with_commonest_words"],
    "data.masks.loading": ["load_masks", "load_test_masks"],
    "data.music": ["load_music", "read_midi", "write_midi"],
    "data.schema": ["Schema"],
    "losses": [
        "cross_entropy",
        "l1_norm",
        "negative_log_likelihood",
        "soft_jaccard",
        "squared_error",
        "squared_l2_norm",
        "zero_one_loss",
    ],
    "metrics": ["Metric"],
    "sampling": ["Sampler"],
    "model": ["ClassificationModel", "Model", "RegressionModel"],
    "segmentation": ["SegmentationModel"],
    "models.logreg": ["LogisticRegression"],
    "models.mlp": ["MLP"],
    "models.lenet": ["LeNet"],
    "models.regression": ["LinearRegression", "MLPRegression"],
    "models.da": ["DenoisingAutoencoder"],
    "models.ca": ["ContractiveAutoencoder"],
    "models.rbm": ["RBM"],
    "models.sda": ["SdA"],
    "models.dbn": ["DBN"],
    "models.lstm": ["LSTMClassifier"],
    "models.slu": ["ElmanTagger"],
    "models.unet": ["UNet"],
    "models.rnnrbm": ["RNNRBM"],
    "models.hmc": ["HMC"],
    "objective": ["Objective"],
    "training.history": ["History"],
    "training.loop": ["Status", "train"],
    "training.scoring": ["balanced_weights", "evaluate", "measure"],
    "training.schedules": ["Plateau", "cooled", "cosine"],
    "training.augmentation": ["shifted"],
    "training.crops": ["cropped"],
    "explanation": ["explain"],
    "experiment": ["Experiment"],
    "storage": ["load", "resumable", "save"],
    "storage.original": ["load_original"],
    "estimator": ["Classifier", "Regressor"],
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}
_MODULES = {
    "layers": "layers",
    "metrics": "metrics",
    "plots": "plots",
    "updates": "training.updates",
}

if TYPE_CHECKING:  # the same names, for editors and mypy
    from dlt import layers as layers
    from dlt import metrics as metrics
    from dlt import plots as plots
    from dlt.data.dataset import Dataset as Dataset
    from dlt.data.loading import load_dataset as load_dataset
    from dlt.data.loading import load_test_split as load_test_split
    from dlt.data.masks.loading import load_masks as load_masks
    from dlt.data.masks.loading import load_test_masks as load_test_masks
    from dlt.data.mnist import load_mnist as load_mnist
    from dlt.data.music import load_music as load_music
    from dlt.data.music import read_midi as read_midi
    from dlt.data.music import write_midi as write_midi
    from dlt.data.schema import Schema as Schema
    from dlt.data.sequences import Sequences as Sequences
    from dlt.data.split import Split as Split
    from dlt.data.split import shared_dataset as shared_dataset
    from dlt.data.text.loading import load_tagged as load_tagged
    from dlt.data.text.loading import load_test_texts as load_test_texts
    from dlt.data.text.loading import load_texts as load_texts
    from dlt.data.text.loading import with_commonest_words as with_commonest_words
    from dlt.errors import DivergenceError as DivergenceError
    from dlt.errors import DltError as DltError
    from dlt.estimator import Classifier as Classifier
    from dlt.estimator import Regressor as Regressor
    from dlt.experiment import Experiment as Experiment
    from dlt.explanation import explain as explain
    from dlt.losses import cross_entropy as cross_entropy
    from dlt.losses import l1_norm as l1_norm
    from dlt.losses import negative_log_likelihood as negative_log_likelihood
    from dlt.losses import soft_jaccard as soft_jaccard
    from dlt.losses import squared_error as squared_error
    from dlt.losses import squared_l2_norm as squared_l2_norm
    from dlt.losses import zero_one_loss as zero_one_loss
    from dlt.metrics import Metric as Metric
    from dlt.model import ClassificationModel as ClassificationModel
    from dlt.model import Model as Model
    from dlt.model import RegressionModel as RegressionModel
    from dlt.models.ca import ContractiveAutoencoder as ContractiveAutoencoder
    from dlt.models.da import DenoisingAutoencoder as DenoisingAutoencoder
    from dlt.models.dbn import DBN as DBN
    from dlt.models.hmc import HMC as HMC
    from dlt.models.lenet import LeNet as LeNet
    from dlt.models.logreg import LogisticRegression as LogisticRegression
    from dlt.models.lstm import LSTMClassifier as LSTMClassifier
    from dlt.models.mlp import MLP as MLP
    from dlt.models.rbm import RBM as RBM
    from dlt.models.regression import LinearRegression as LinearRegression
    from dlt.models.regression import MLPRegression as MLPRegression
    from dlt.models.rnnrbm import RNNRBM as RNNRBM
    from dlt.models.sda import SdA as SdA
    from dlt.models.slu import ElmanTagger as ElmanTagger
    from dlt.models.unet import UNet as UNet
    from dlt.objective import Objective as Objective
    from dlt.sampling import Sampler as Sampler
    from dlt.segmentation import SegmentationModel as SegmentationModel
    from dlt.storage import load as load
    from dlt.storage import resumable as resumable
    from dlt.storage import save as save
    from dlt.storage.original import load_original as load_original
    from dlt.training import updates as updates
    from dlt.training.augmentation import shifted as shifted
    from dlt.training.crops import cropped as cropped
    from dlt.training.history import History as History
    from dlt.training.loop import Status as Status
    from dlt.training.loop import train as train
    from dlt.training.schedules import Plateau as Plateau
    from dlt.training.schedules import cooled as cooled
    from dlt.training.schedules import cosine as cosine
    from dlt.training.scoring import balanced_weights as balanced_weights
    from dlt.training.scoring import evaluate as evaluate
    from dlt.training.scoring import measure as measure
else:
    # The estimators need scikit-learn, which is optional.
    __all__ = [name for name, home in _HOMES.items() if home != "estimator"]

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(f"dlt.{_MODULES[name]}")
        if name not in _HOMES:
            raise AttributeError(f"module 'dlt' has no attribute {name!r}")
        return getattr(import_module(f"dlt.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted([*__all__, *_MODULES])


startup.install()
