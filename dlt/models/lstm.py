"""An LSTM network that labels a text.

xₜ       = E[wordₜ]
iₜ       = sigmoid(xₜWᵢ + hₜ₋₁Uᵢ + bᵢ), the input gate; fₜ (forget) and oₜ (output) are alike
cₜ       = fₜ · cₜ₋₁ + iₜ · tanh(xₜW꜀ + hₜ₋₁U꜀ + b꜀)
hₜ       = oₜ · tanh(cₜ)
P(Y | x) = softmax(meanₜ(hₜ)V + d)
cost     = −mean(log P(Y = y | x)), from losses.py
"""

import numpy as np

from dlt.errors import whole_number
from dlt.layers import LSTM, Dropout, Embedding, MeanOverTime, Softmax
from dlt.layers.initial import generator, orthogonal
from dlt.model import ClassificationModel


class LSTMClassifier(ClassificationModel):
    """Logistic regression on the mean state of an LSTM, which reads words as `size` numbers each.

    `LSTMClassifier(10000, 2)` is the tutorial's. `dropout` is the share of the mean to drop.
    """

    def __init__(
        self, n_words: int, n_classes: int, size: int = 128, dropout: float = 0.5, seed: int = 123
    ) -> None:
        rng, n = generator(seed), whole_number("the size", size)
        E = rng.uniform(0, 0.01, (whole_number("the number of words", n_words), n))
        W, U = (np.hstack([orthogonal(rng, n) for _ in "ifoc"]) for _ in "WU")
        V = 0.01 * rng.randn(n, whole_number("the number of classes", n_classes, least=2))
        self.layers = [
            Embedding(rng, n_words, n),  # xₜ
            LSTM(rng, n, n),  # hₜ, by the equations above
            MeanOverTime(),
            Dropout(rng, dropout),
            lambda h: h * np.float32(1 - dropout),  # the tutorial does not scale up what it keeps
            Softmax(n, n_classes),
        ]
        for param, value in zip(self.weights, [E, W, U, V], strict=True):
            param.set_value(value.astype(param.dtype))
