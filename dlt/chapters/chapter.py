"""What there is to say about a chapter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from dlt.data.downloads import Download
from dlt.errors import DltError

if TYPE_CHECKING:
    from dlt.data.dataset import Dataset
    from dlt.model import Model
    from dlt.objective import Objective

Settings = dict[str, Any]

# What every chapter has, and every chapter with labels. None is "off".
ANY: Settings = {"optimizer": "sgd", "shuffle": False, "drop_last": False}
ANY |= dict.fromkeys(["schedule", "clip"])
SUPERVISED = ANY | {"l1": 0, "l2": 0} | dict.fromkeys(["metric", "plateau", "class_weight"])


@dataclass(frozen=True)
class Setup:
    """A new model, its objective, and the objectives that pre-train its layers.

    `loop` holds arguments of `dlt.train` that the chapter chooses itself.
    """

    model: "Model"
    objective: "Objective"
    pretraining: Sequence["Objective"] = ()
    loop: Settings = field(default_factory=dict)


@dataclass(frozen=True)
class Chapter:
    """A model, and how to train and draw it.

    build:           makes the `Setup` from the settings in force and the data.
    settings:        all that apply to the chapter, with their published values.
    pictures:        the functions of `dlt.plots` that draw the trained model.
    supervised:      whether it learns labels, and so validates.
    medium:          the kind of data that it reads; see `dlt.data.media`.
    download:        its published data, if that is not MNIST.
    select:          narrows the data as the settings in force ask.
    for_own_data:    from a user's data and given settings, those that replace the published ones.
    for_tables:      settings that replace the published ones where the rows are not images.
    for_few_rows:    further settings for data that is too small to stop early by.
    binary_units:    whether the model needs its inputs within [0, 1].
    patience_epochs: the patience, where it is published in epochs and not in steps.
    """

    title: str
    build: Callable[[Settings, "Dataset"], Setup]
    settings: Settings
    pictures: tuple[str, ...]
    supervised: bool = True
    medium: str = "rows"
    download: Download | None = None
    select: Callable[[Settings, "Dataset"], "Dataset"] | None = None
    for_own_data: Callable[["Dataset", Settings], Settings] | None = None
    for_tables: Settings = field(default_factory=dict)
    for_few_rows: Settings = field(default_factory=dict)
    binary_units: bool = False
    patience_epochs: int | None = None


CHAPTERS: dict[str, Chapter] = {}


def chapter(name: str, title: str, settings: Settings, pictures: Any, **more: Any) -> Any:
    """Record the decorated builder as the chapter `name`. It imports its model when called."""
    return lambda build: CHAPTERS.setdefault(
        name, Chapter(title, build, settings, pictures, **more)
    )


def classification(model: Any, s: Settings, data: "Dataset", *pretraining: Any) -> Setup:
    """The setup of a classifier, with the penalties and class weights of the settings `s`."""
    from dlt.training.scoring import balanced_weights

    weights = s["class_weight"]
    if isinstance(weights, str):
        if weights != "balanced":
            raise DltError(f"the class weight must be balanced, not {weights!r}")
        weights = balanced_weights(data.train)
    return Setup(model, model.objective(s["l1"], s["l2"], weights), pretraining)


def only(name: str, s: Settings) -> Any:
    """The one value of a setting that other chapters have for each layer."""
    import numpy as np

    if np.size(s[name]) != 1:
        raise DltError(f"this chapter has one layer, so {option(name)} takes one value")
    return np.ravel(s[name]).item()


def option(name: str) -> str:
    """How the command line spells the setting `name`."""
    return "--" + name.replace("_", "-")
