"""The cases in dlt, as a user would write them."""

from typing import Any

import numpy as np

import dlt
from benchmarks.cases import Case
from benchmarks.inputs import CLASSES, WIDTH


def build(case: Case, weights: list[np.ndarray]) -> Any:
    """The case's model, holding `weights`."""
    model: Any
    if case.model == "lenet":
        model = dlt.LeNet(hidden=case.hidden)
    elif case.model == "classifier" and case.hidden:
        # Fine-tuning an SdA or a DBN trains this same graph, with sigmoid units.
        model = dlt.MLP(WIDTH, case.hidden, CLASSES, case.activation)
    elif case.model == "classifier":
        model = dlt.LogisticRegression(WIDTH, CLASSES)
    elif len(case.hidden) == 1:
        model = (dlt.DenoisingAutoencoder if case.model == "da" else dlt.RBM)(WIDTH, *case.hidden)
    else:
        model = (dlt.SdA if case.model == "da" else dlt.DBN)(WIDTH, case.hidden, CLASSES)
        weights = weights[:-1]  # the visible bias, which starts at zero anyway
    for param, weight in zip(model.params, weights, strict=False):
        param.set_value(weight)
    return model


def objective(case: Case, model: Any) -> dlt.Objective:
    """What the case minimises."""
    if case.model in ("classifier", "lenet"):
        return model.objective(l2=case.l2)
    setting = case.corruption if case.model == "da" else case.gibbs_steps
    if len(case.hidden) > 1:
        return model.pretraining_objectives(setting)[-1]
    if case.persistent:
        return model.objective(setting, persistent_chains=case.batch)
    return model.objective(setting)


def train(case: Case, model: Any, x: np.ndarray, y: np.ndarray) -> dlt.History:
    """Run the case's epochs on the whole minibatches of (x, y)."""
    return dlt.train(
        objective(case, model),
        dlt.shared_dataset((x, y)),
        learning_rate=case.rate,
        batch_size=case.batch,
        epochs=case.epochs,
        optimizer=case.optimizer,
        shuffle=case.shuffle,
        drop_last=True,
        progress=False,
    )
