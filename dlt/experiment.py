"""A chapter's recipe put to work: its model, and the stages that train it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from dlt.chapters import CHAPTERS
from dlt.chapters.chapter import Chapter, Settings, Setup
from dlt.chapters.settings import choose_settings
from dlt.data import media
from dlt.data.dataset import Dataset
from dlt.data.mnist import load_mnist
from dlt.data.split import Split
from dlt.errors import DivergenceError, DltError, one_of, real_number, whole_number
from dlt.objective import Objective
from dlt.storage.checkpoints import Checkpoint
from dlt.training.augmentation import shifted
from dlt.training.checks import check_splits
from dlt.training.history import History
from dlt.training.loop import train
from dlt.training.schedules import Plateau, cooled, cosine
from dlt.training.scoring import choose_metric
from dlt.training.settings import check_settings
from dlt.training.state import LoopState, set_values


@dataclass(frozen=True)
class Stage:
    """One call of `dlt.train`."""

    name: str
    objective: Objective
    valid: Split | None
    settings: Settings


class Experiment:
    """`chapter` on `data`, with any of its recipe's settings changed by keyword.

    `Experiment("mlp").run()` is the published experiment. The constructor builds
    `model` and checks everything, so that no stage can fail on a setting or on the data.
    `settings` are those in force, and `notes` say where they were adapted. For binary units,
    `data` is rescaled to [0, 1].
    """

    def __init__(self, chapter: str, data: Dataset | None = None, **settings: Any) -> None:
        recipe = CHAPTERS[one_of("the chapter", chapter, CHAPTERS)]
        if data is None and recipe.download:
            data = load_download(recipe, settings.get("seed"))
        elif data is None:
            data, settings = load_mnist(), {"drop_last": True, **settings}
        if data.schema.medium != recipe.medium:
            raise DltError(
                f"{chapter} learns from {recipe.medium}, but {data.name} holds {data.schema.medium}"
            )
        if recipe.binary_units:
            data = data.in_unit_range()
        if data.schema.regression:
            if recipe.supervised and not (
                settings.get("regression", True) and "regression" in recipe.settings
            ):
                raise DltError(
                    f"the label of {data.name} is a quantity; use logreg or mlp regression"
                )
            settings = {"regression": True, **settings} if recipe.supervised else settings
        elif settings.get("regression") and data.n_classes:
            raise DltError(
                f"{data.name} has classes; load it with --data and --regression, or regression=True"
            )
        unscaled = data.image_shape is None and data.schema.scaling.kind == "none"
        if recipe.for_tables and unscaled and any(c.kind != "text" for c in data.schema.features):
            # The loader leaves rows within [0, 1] alone, however little they vary.
            settings = {"standardise": True, **settings}
        own = (
            recipe.for_own_data(data, settings) if recipe.for_own_data and not data.builtin else {}
        )
        self.settings, self.notes = choose_settings(
            chapter, settings, len(data.train), data.n_classes, data.image_shape is None, own
        )
        data = recipe.select(self.settings, data) if recipe.select else data
        self.chapter, self.data = chapter, data
        supervised = recipe.supervised
        self.classifies = supervised and not self.settings.get("regression")
        if self.classifies:
            data.train.whole_labels()  # raises if there are none
        elif supervised and len(data.train.arrays) == 1:
            raise DltError(f"{data.train.name} has no labels")
        loop = _loop_settings(self.settings, data)
        setup = recipe.build(self.settings, data)
        loop |= setup.loop
        self.model: Any = setup.model
        self.stages = _pretraining(setup, self.settings)
        self.stages.append(
            Stage("train", setup.objective, data.valid if supervised else None, loop)
        )
        choose_metric(setup.objective, loop["metric"])
        for stage in self.stages:
            check_splits(stage.objective, data.train, data.valid, data.test)
        self.model.schema = data.schema

    def run(
        self,
        progress: bool = True,
        resume: Checkpoint | None = None,
        checkpoint: Callable[[Checkpoint], None] = lambda latest: None,
    ) -> History:
        """Train `model` through every stage, and return the history of them all.

        Ctrl-C leaves the best parameters so far. `checkpoint` is called after every record, and
        `resume` takes what it was called with.
        """
        latest = resume or self._start_of(0, History())

        def advance(loop: LoopState | None) -> None:
            nonlocal latest
            latest = replace(latest, loop=loop)
            checkpoint(latest)

        interrupted = False
        try:
            set_values(self.model.variables, latest.variables)
            advance(latest.loop)
            for index, stage in list(enumerate(self.stages))[latest.stage :]:
                if index > latest.stage:
                    latest = self._start_of(index, latest.history)
                history = train(
                    stage.objective,
                    self.data.train,
                    stage.valid,
                    **stage.settings,
                    stage=stage.name,
                    progress=progress,
                    resume=latest.loop,
                    checkpoint=advance,
                )
                if history.interrupted:
                    raise KeyboardInterrupt
        except DivergenceError as error:
            error.history = replace(error.history, records=[*latest.earlier, *error.history])
            raise
        except KeyboardInterrupt:
            # It may have come at any moment, so go back to the last state known to be whole.
            interrupted = True
            set_values(self.model.variables, latest.variables)
            if latest.loop:
                objective = self.stages[latest.stage].objective
                latest.loop.restore_kept([*objective.params, *objective.state])
        return replace(latest.history, interrupted=interrupted)

    def _start_of(self, stage: int, earlier: History) -> Checkpoint:
        values = [variable.get_value() for variable in self.model.variables]
        return Checkpoint(stage, earlier.records, values, loop=None)


def load_download(recipe: Chapter, seed: int | None = None, **options: Any) -> Dataset:
    """The chapter's published data, which is fetched the first time."""
    assert recipe.download, "MNIST needs no download"
    data = media.load(recipe.medium, recipe.download.path(), seed or 0, **options)
    return replace(data, builtin=True, notes=(recipe.download.credit, *data.notes))


def _loop_settings(s: Settings, data: Dataset) -> Settings:
    """The arguments of `dlt.train` for the last stage."""
    loop = {
        name: s[name] for name in ("learning_rate", "batch_size", "epochs", "optimizer", "seed")
    }
    loop |= {"patience": s.get("patience"), "clip": s["clip"]}
    loop["validate_every"] = s.get("validate_every")
    if s["schedule"] is not None:
        one_of("the schedule", s["schedule"], ["cosine"])
        loop["learning_rate"] = cosine(s["learning_rate"], s["epochs"])
    if s.get("cooling_epochs"):
        loop["learning_rate"] = cooled(loop["learning_rate"], s["epochs"], s["cooling_epochs"])
        loop["epochs"] += s["cooling_epochs"]
    if s.get("plateau") is not None:
        loop["plateau"] = Plateau(s["plateau"])
    if s.get("shift") is not None:
        if data.image_shape is None:
            raise DltError(f"only images can be shifted, but {data.name} has plain features")
        loop["augment"] = shifted(s["shift"])
    check_settings(**loop)
    return loop | {"shuffle": s["shuffle"], "drop_last": s["drop_last"], "metric": s.get("metric")}


def _pretraining(setup: Setup, s: Settings) -> list[Stage]:
    """A stage of plain SGD for each layer that is pre-trained."""
    if not setup.pretraining:
        return []
    epochs = whole_number("the number of pre-training epochs", s["pretrain_epochs"], least=0)
    rate = real_number("the pre-training rate", s["pretrain_rate"], positive=True)
    plain = {name: s[name] for name in ("batch_size", "seed", "shuffle", "drop_last")}
    plain |= {"learning_rate": rate, "epochs": epochs}
    layers = enumerate(setup.pretraining if epochs else [], start=1)
    return [Stage(f"pretrain-{layer}", objective, None, plain) for layer, objective in layers]
