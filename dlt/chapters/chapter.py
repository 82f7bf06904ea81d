"""What there is to say about a chapter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dlt.data.dataset import Dataset
    from dlt.model import Model
    from dlt.objective import Objective

Settings = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """A new model, its objective, and the objectives that pre-train its layers."""

    model: "Model"
    objective: "Objective"
    pretraining: Sequence["Objective"] = ()


@dataclass(frozen=True)
class Chapter:
    """A model, and how to train and draw it.

    build:           makes the `Plan` from the settings in force and the data.
    settings:        all that apply to the chapter, with their published values.
    pictures:        the functions of `dlt.plots` that draw the trained model.
    for_tables:      settings that replace the published ones where the rows are not images.
    for_few_rows:    further settings for data that is too small to stop early by.
    binary_units:    whether the model needs its inputs within [0, 1].
    patience_epochs: the patience, where it is published in epochs and not in steps.
    """

    title: str
    build: Callable[[Settings, "Dataset"], Plan]
    settings: Settings
    pictures: tuple[str, ...]
    for_tables: Settings = field(default_factory=dict)
    for_few_rows: Settings = field(default_factory=dict)
    binary_units: bool = False
    patience_epochs: int | None = None

    @property
    def supervised(self) -> bool:
        """Whether it learns labels, and so validates."""
        return "patience" in self.settings


def option(name: str) -> str:
    """How the command line spells the setting `name`."""
    return "--" + name.replace("_", "-")
