"""Logistic regression."""

from dlt.layers import softmax_layer
from dlt.models.classifier import SoftmaxClassifier, class_count


class LogisticRegression(SoftmaxClassifier):
    """P(Y | x) = softmax(xW + b), with `W` of shape (n_in, n_classes) and `b` of (n_classes,)."""

    def __init__(self, n_in: int, n_classes: int) -> None:
        super().__init__(n_in, n_in=n_in, n_classes=n_classes)
        self.layers = [softmax_layer(n_in, class_count(n_classes))]
        self.W, self.b = self.params
