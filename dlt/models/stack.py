"""What the deep stacks share: a sigmoid network whose layers can first learn without labels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from dlt.engine.device import Shared
from dlt.errors import whole_numbers
from dlt.layers import Dense, Sequential, Softmax
from dlt.layers.initial import generator
from dlt.layers.layer import inferred
from dlt.model import ClassificationModel
from dlt.models.tied import TiedWeights
from dlt.objective import Objective

Learner = TypeVar("Learner", bound=TiedWeights)


class Stack(ClassificationModel, Generic[Learner]):
    """Each hidden layer shares its weights and bias with one of the unsupervised `learners`."""

    learners: list[Learner]
    input_range = (0, 1)

    def __init__(
        self,
        learner: type[Learner],
        n_in: int,
        hidden: int | Sequence[int],
        n_classes: int,
        seed: int,
    ) -> None:
        rng = generator(seed)
        sampler_seed = rng.randint(2**30)
        self.layers, self.learners = [], []
        for depth, n_out in enumerate(whole_numbers("a hidden layer's size", hidden)):
            layer = Dense(rng, n_in, n_out, "sigmoid")
            self.layers.append(layer)
            self.learners.append(learner(n_in, n_out, sampler_seed + depth, layer=layer))
            n_in = n_out
        self.layers.append(Softmax(n_in, n_classes))

    @inferred
    def params(self) -> list[Shared]:
        """What fine-tuning adjusts, which is all but the learners' visible biases."""
        return Sequential(self.layers).params

    def _below(self, learner: Learner) -> Sequential:
        """The layers that make the input of `learner`."""
        depth = [getattr(layer, "W", None) for layer in self.layers].index(learner.W)
        return Sequential(self.layers[:depth])

    def _pretraining(self, objectives: Iterable[Objective]) -> list[Objective]:
        expects = replace(self.expects, classifies=False)  # pre-training needs no labels
        return [replace(objective, expects=expects) for objective in objectives]
