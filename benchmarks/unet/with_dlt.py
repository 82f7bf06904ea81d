"""The U-Net in dlt, trained by `dlt.train`."""

import numpy as np

import dlt
from benchmarks.unet import LEVELS, Case


class Net:
    def __init__(self, case: Case, weights: list[np.ndarray], style: str) -> None:
        self.case, self.model = case, dlt.UNet(case.channels, case.classes, case.filters, LEVELS)
        for variable, weight in zip(self.model.variables, weights, strict=True):
            variable.set_value(weight, borrow=True)

    def train(self, x: np.ndarray, y: np.ndarray) -> list[tuple[float, float]]:
        """The seconds and the cost of each step."""
        history = dlt.train(
            self.model.objective(),
            dlt.shared_dataset((x, y)),
            optimizer=self.case.optimizer,
            learning_rate=self.case.rate,
            batch_size=len(x),
            epochs=self.case.steps,
            progress=False,
        )
        return [(record.seconds, record.cost) for record in history]

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(x)

    def weights(self) -> list[np.ndarray]:
        return [variable.get_value() for variable in self.model.variables]
