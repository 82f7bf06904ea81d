"""A chapter's recipe put to work: its model, and the stages that train it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import dlt
from dlt.data.dataset import Dataset
from dlt.data.split import Split
from dlt.errors import DltError, real_number, whole_number
from dlt.objective import Objective
from dlt.recipes import Settings, choose_settings, option
from dlt.storage.checkpoints import Checkpoint
from dlt.training.history import History
from dlt.training.loop import check_settings, train
from dlt.training.scoring import check_split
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

    `Experiment("mlp").run()` is the published experiment on MNIST. The constructor builds
    `model` and checks everything, so that no stage can fail on a setting or on the data.
    `settings` are those in force, and `notes` say where they were adapted.
    """

    def __init__(self, chapter: str, data: Dataset | None = None, **settings: Any) -> None:
        if data is None:
            data, settings = dlt.load_mnist(), {"drop_last": True, **settings}
        self.chapter, self.data = chapter, data
        self.settings, self.notes = choose_settings(
            chapter, settings, len(data.train), data.n_classes
        )
        self.classifies = "patience" in self.settings
        if self.classifies:
            data.train.labels()  # raises if there are none
        self.model, self.stages = self._plan()
        for stage in self.stages:
            for split in (data.train, data.valid, data.test):
                check_split(stage.objective, split)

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
        except KeyboardInterrupt:
            # It may have come at any moment, so go back to the last state known to be whole.
            interrupted = True
            set_values(self.model.variables, latest.variables)
            if latest.loop:
                set_values(self.stages[latest.stage].objective.params, latest.loop.kept)
        return replace(latest.history, interrupted=interrupted)

    def _start_of(self, stage: int, earlier: History) -> Checkpoint:
        values = [variable.get_value() for variable in self.model.variables]
        return Checkpoint(stage, earlier.records, values, loop=None)

    def _plan(self) -> tuple[Any, list[Stage]]:
        s = self.settings
        loop = {name: s[name] for name in ("learning_rate", "batch_size", "epochs", "optimizer")}
        loop |= {"patience": s.get("patience"), "seed": s["seed"]}
        check_settings(**loop)
        loop |= {"shuffle": s["shuffle"], "drop_last": s["drop_last"]}
        if not self.classifies:
            model, objective = _unsupervised(self.chapter, s, self.data)
            return model, [Stage("train", objective, None, loop)]

        model, pretraining = _classifier(self.chapter, s, self.data)
        stages = []
        if pretraining:
            epochs = whole_number(
                "the number of pre-training epochs", s["pretrain_epochs"], least=0
            )
            rate = real_number("the pre-training rate", s["pretrain_rate"], positive=True)
            plain = loop | {"optimizer": "sgd", "learning_rate": rate, "epochs": epochs}
            for layer, objective in enumerate(pretraining if epochs else [], start=1):
                stages.append(Stage(f"pretrain-{layer}", objective, None, plain))
        stages.append(Stage("train", model.objective(s["l1"], s["l2"]), self.data.valid, loop))
        return model, stages


def _classifier(chapter: str, s: Settings, data: Dataset) -> tuple[Any, list[Objective]]:
    """The chapter's model, and the objectives that pre-train its layers."""
    n_in, n_classes = data.n_features, data.n_classes
    if chapter == "logreg":
        return dlt.LogisticRegression(n_in, n_classes), []
    if chapter == "mlp":
        return dlt.MLP(n_in, s["hidden"], n_classes, s["activation"], s["seed"]), []
    if chapter == "lenet":
        if data.image_shape is None:
            raise DltError(f"lenet needs images, but {data.name} has plain features; try mlp")
        layers = s["filters"], s["hidden"], s["activation"]
        return dlt.LeNet(data.image_shape, n_classes, *layers, s["seed"]), []
    if chapter == "sda":
        sda = dlt.SdA(n_in, s["hidden"], n_classes, s["seed"])
        return sda, sda.pretraining_objectives(s["corruption"])
    dbn = dlt.DBN(n_in, s["hidden"], n_classes, s["seed"])
    return dbn, dbn.pretraining_objectives(s["gibbs_steps"])


def _unsupervised(chapter: str, s: Settings, data: Dataset) -> tuple[Any, Objective]:
    """The chapter's model and its objective."""

    def only(name: str) -> Any:
        if np.size(s[name]) != 1:
            raise DltError(f"{chapter} has one layer, so {option(name)} takes one value")
        return np.ravel(s[name]).item()

    arguments = data.n_features, only("hidden"), s["seed"]
    if chapter == "da":
        da = dlt.DenoisingAutoencoder(*arguments)
        return da, da.objective(only("corruption"))
    if chapter == "ca":
        ca = dlt.ContractiveAutoencoder(*arguments)
        return ca, ca.objective(s["contraction"])
    rbm = dlt.RBM(*arguments)
    chains = min(s["batch_size"], len(data.train)) if s["persistent"] else 0
    return rbm, rbm.objective(s["gibbs_steps"], chains)
