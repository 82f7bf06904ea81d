"""An Elman network that tags each word, for spoken language understanding.

xₜ        = [E[wordₜ₋₃], ..., E[wordₜ], ..., E[wordₜ₊₃]], a window of words, side by side
hₜ        = sigmoid(xₜW + hₜ₋₁U + b), from a learnt h₀
P(Yₜ | x) = softmax(hₜV + d)
cost      = −meanₜ(log P(Yₜ = yₜ | x)), from losses.py
Eᵢ        ← Eᵢ / ‖Eᵢ‖ after each update
"""

from dataclasses import replace

from numpy.typing import ArrayLike

from dlt.engine.device import Tensor
from dlt.layers import Elman, Embedding, Softmax, WindowEmbedding
from dlt.layers.initial import generator
from dlt.model import ClassificationModel
from dlt.objective import Objective

import theano.tensor as T


class ElmanTagger(ClassificationModel):
    """A tag for each word, from the `window` of words around it and from all that came before.

    `ElmanTagger(572, 127)` is the tutorial's. Each word is `size` numbers.
    """

    def __init__(
        self,
        n_words: int,
        n_classes: int,
        size: int = 50,
        window: int = 7,
        hidden: int = 200,
        seed: int = 345,
    ) -> None:
        self.layers = [
            WindowEmbedding(seed, n_words, size, window),  # xₜ
            Elman(seed, window * size, hidden, "sigmoid"),  # hₜ
            Softmax(hidden, n_classes),  # P(Yₜ | x)
        ]
        rng = generator(seed)
        for param in self.weights:  # E, W, U and V
            param.set_value(rng.uniform(-0.2, 0.2, param.get_value().shape).astype(param.dtype))

    def objective(
        self, l1: float = 0, l2: float = 0, class_weight: ArrayLike | None = None
    ) -> Objective:
        """That of any classifier, with each word's embedding kept at unit length."""
        objective = super().objective(l1, l2, class_weight)
        embeddings = (layer.W for layer in self.layers if isinstance(layer, Embedding))
        learnt = [E for E in embeddings if E in objective.params]
        return replace(objective, projections=dict.fromkeys(learnt, _unit_length))


def _unit_length(E: Tensor) -> Tensor:
    return E / T.sqrt(T.sum(E**2, axis=1, keepdims=True))
