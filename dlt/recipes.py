"""Each chapter's published settings, and how they give way to other optimizers and small data.

A chapter has just the settings that apply to it. `dlt.Experiment` puts them to work.
"""

import math
from dataclasses import dataclass
from typing import Any

from dlt.errors import DltError, one_of, real_number, whole_number

Settings = dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    """What a chapter trains, and the settings of its published experiment."""

    title: str
    settings: Settings
    patience_epochs: int | None = None  # where the patience is published in epochs, not steps


def _recipe(title: str, patience_epochs: int | None = None, **settings: Any) -> Recipe:
    common = {"optimizer": "sgd", "shuffle": False, "drop_last": False}
    return Recipe(title, {**settings, **common}, patience_epochs)


# fmt: off
RECIPES = {
    "logreg": _recipe(
        "logistic regression",
        learning_rate=0.13, batch_size=600, epochs=1000, patience=5000, l1=0, l2=0, seed=0,
    ),
    "mlp": _recipe(
        "multilayer perceptron",
        hidden=[500], activation="tanh", seed=1234,
        learning_rate=0.01, batch_size=20, epochs=1000, patience=10000, l1=0, l2=0.0001,
    ),
    "lenet": _recipe(
        "convolutional network",
        filters=[20, 50], hidden=[500], activation="tanh", seed=23455,
        learning_rate=0.1, batch_size=500, epochs=200, patience=10000, l1=0, l2=0,
    ),
    "da": _recipe(
        "denoising autoencoder",
        hidden=[500], corruption=[0.3], seed=123,
        learning_rate=0.1, batch_size=20, epochs=15,
    ),
    "ca": _recipe(
        "contractive autoencoder",
        hidden=[500], contraction=0.1, seed=123,
        learning_rate=0.01, batch_size=10, epochs=20,
    ),
    "sda": _recipe(
        "stacked denoising autoencoders", patience_epochs=10,
        hidden=[1000, 1000, 1000], corruption=[0.1, 0.2, 0.3], seed=89677,
        pretrain_epochs=15, pretrain_rate=0.001,
        learning_rate=0.1, batch_size=1, epochs=1000, patience=None, l1=0, l2=0,
    ),
    "rbm": _recipe(
        "restricted Boltzmann machine",
        hidden=[500], gibbs_steps=15, persistent=True, seed=123,
        learning_rate=0.1, batch_size=20, epochs=15,
    ),
    "dbn": _recipe(
        "deep belief network", patience_epochs=4,
        hidden=[1000, 1000, 1000], gibbs_steps=1, seed=123,
        pretrain_epochs=100, pretrain_rate=0.01,
        learning_rate=0.1, batch_size=10, epochs=1000, patience=None, l1=0, l2=0,
    ),
}
# fmt: on

PLENTY_OF_ROWS = 40_000  # from here up, the published settings stand
STEPS_AN_EPOCH = 80  # about the fewest that any published experiment takes
SMALLEST_BATCH = 10
FEW_ROWS = 1000  # data with fewer training rows has too few validation rows to stop by


def check_names(chapter: str, given: Settings) -> None:
    """Raise unless `chapter` exists and has each of the `given` settings."""
    recipe = RECIPES[one_of("the chapter", chapter, RECIPES)]
    for name in given.keys() - recipe.settings.keys():
        users = [other for other in RECIPES if name in RECIPES[other].settings]
        hint = f"it is for {', '.join(users)}" if users else "no chapter has such a setting"
        raise DltError(f"{option(name)} does not apply to {chapter}; {hint}")


def option(name: str) -> str:
    """How the command line spells the setting `name`."""
    return "--" + name.replace("_", "-")


def choose_settings(
    chapter: str, given: Settings, n_rows: int, n_classes: int
) -> tuple[Settings, list[str]]:
    """The settings for `n_rows` training rows, and a note on each departure from the recipe.

    Whatever is `given` stands.
    """
    check_names(chapter, given)
    recipe = RECIPES[chapter]
    settings, notes = recipe.settings | given, []
    if recipe.patience_epochs and "patience" not in given:
        batches = math.ceil(n_rows / whole_number("the batch size", settings["batch_size"]))
        settings["patience"] = recipe.patience_epochs * batches
    if chapter == "sda" and "hidden" in given and "corruption" not in given:
        settings["corruption"] = None  # the model extends the published levels to any depth

    for_small_data = _for_small_data(chapter, settings, given, n_rows, n_classes)
    for reason, wanted in [
        (f"for {settings['optimizer']}", _for_optimizer(settings)),
        (f"for only {n_rows:,} training rows", for_small_data),
    ]:
        changes = {n: v for n, v in wanted.items() if n not in given and v != settings[n]}
        if changes:
            settings |= changes
            notes.append(f"{reason}: {', '.join(_spell(*change) for change in changes.items())}")
    unused = [option(name) for name in ("learning_rate", "shuffle") if given.get(name)]
    if settings["optimizer"] == "cg" and unused:
        notes.append(f"cg searches along the whole gradient, so it ignores {' and '.join(unused)}")
    return settings, notes


def _for_optimizer(settings: Settings) -> Settings:
    if settings["optimizer"] == "cg":
        return {"epochs": 50}
    if settings["optimizer"] == "adam":
        return {"learning_rate": 0.001}
    if settings["optimizer"] == "momentum":  # its velocity grows to ten times the gradient
        rate = real_number("the learning rate", settings["learning_rate"], positive=True)
        return {"learning_rate": round(rate / 10, 6)}
    return {}


def _for_small_data(
    chapter: str, settings: Settings, given: Settings, n_rows: int, n_classes: int
) -> Settings:
    if n_rows >= PLENTY_OF_ROWS:
        return {}
    published = RECIPES[chapter].settings
    changes: Settings = {}
    tuned = given.keys() & {"optimizer", "learning_rate", "batch_size", "patience"}
    if RECIPES[chapter].patience_epochs:  # a few short epochs are too soon to give up
        changes["patience"] = max(settings["patience"] or 0, RECIPES["logreg"].settings["patience"])
    elif "patience" in published and n_rows < FEW_ROWS and not tuned:
        # A unit Gaussian prior on the weights takes early stopping's place against overfitting.
        # With two classes the softmax halves each weight between them, so the penalty doubles.
        l2 = (2 if n_classes == 2 else 1) / (2 * n_rows)
        changes |= {"patience": None, "l2": float(f"{l2:.3g}")}
        if chapter == "logreg":  # the cost is convex, so go straight to its minimum
            return changes | {"optimizer": "cg", "epochs": 200}
    if settings["optimizer"] != "cg":
        fitting = max(SMALLEST_BATCH, n_rows // STEPS_AN_EPOCH)
        changes["batch_size"] = min(published["batch_size"], fitting)
    return changes


def _spell(name: str, value: Any) -> str:
    return "no early stopping" if value is None else f"{option(name)} {value}"
