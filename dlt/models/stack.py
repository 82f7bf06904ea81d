"""What the deep stacks share: a sigmoid network whose layers can first learn without labels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np

from dlt.data.split import Split
from dlt.engine.device import Shared
from dlt.errors import random_seed
from dlt.models.classifier import SoftmaxClassifier, dense_layers
from dlt.models.model import Model, layer_sizes
from dlt.models.tied import TiedWeights
from dlt.objective import Objective

Learner = TypeVar("Learner", bound=TiedWeights)


class Stack(SoftmaxClassifier, Generic[Learner]):
    """Each hidden layer shares its weights and bias with one of the unsupervised `learners`."""

    binary_inputs = True

    def __init__(
        self,
        learner: type[Learner],
        n_in: int,
        hidden: int | Sequence[int],
        n_classes: int,
        seed: int,
    ) -> None:
        hidden = layer_sizes("a hidden layer's size", hidden)
        super().__init__(n_in, n_in=n_in, hidden=hidden, n_classes=n_classes, seed=seed)
        rng = np.random.RandomState(random_seed(seed))
        sampler_seed = rng.randint(2**30)
        layers = dense_layers(rng, n_in, hidden, n_classes, "sigmoid")
        self.layers = [*layers]
        self.learners = [
            learner(layer.n_in, layer.n_out, sampler_seed + depth, layer=layer)
            for depth, layer in enumerate(layers[:-1])
        ]

    @property
    def variables(self) -> list[Shared]:
        return [*self.params, *(learner.b_visible for learner in self.learners)]

    def _pretraining(self, objectives: Iterable[Objective]) -> list[Objective]:
        return [replace(objective, accept=self._accept_inputs) for objective in objectives]

    def _accept_inputs(self, split: Split) -> None:
        Model.accept(self, split)  # pre-training needs no labels
