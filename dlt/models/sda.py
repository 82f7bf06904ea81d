"""Stacked denoising autoencoders (Vincent and others, 2010)."""

from collections.abc import Sequence

import numpy as np

from dlt.errors import DltError
from dlt.models.da import DenoisingAutoencoder
from dlt.models.stack import Stack
from dlt.objective import Objective


class SdA(Stack[DenoisingAutoencoder]):
    """A classifier of rows in [0, 1], (rows, n_in), pre-trained as denoising autoencoders.

    Train each of `pretraining_objectives()` in turn, then fine-tune on `objective()`.
    """

    def __init__(
        self, n_in: int, hidden: int | Sequence[int], n_classes: int, seed: int = 89677
    ) -> None:
        super().__init__(DenoisingAutoencoder, n_in, hidden, n_classes, seed)

    def pretraining_objectives(
        self, corruption: float | Sequence[float] | None = None
    ) -> list[Objective]:
        """One objective per hidden layer, from the input up.

        `corruption` is one level for all layers or one for each. By default it is 0.1, 0.2, and
        0.3 from there on.
        """
        depth = len(self.learners)
        default = [min(layer, 3) / 10 for layer in range(1, depth + 1)]
        levels = np.ravel(default if corruption is None else corruption).tolist()
        if len(levels) not in (1, depth):
            raise DltError(f"{depth} hidden layers need 1 or {depth} corruption levels: {levels}")
        return self._pretraining(
            autoencoder.objective(levels[i % len(levels)], below=self._below(autoencoder))
            for i, autoencoder in enumerate(self.learners)
        )
