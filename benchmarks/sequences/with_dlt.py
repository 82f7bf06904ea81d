"""The chapters on sequences in dlt, as a user would write them."""

import numpy as np

import dlt
from benchmarks.cases import Case
from benchmarks.sequences import WINDOW, Row


def train(case: Case, weights: list[np.ndarray], rows: list[Row]) -> dlt.History:
    """Run the case's epochs."""
    x, y = zip(*rows, strict=True)
    if case.model == "rnnrbm":
        model, split = dlt.RNNRBM(*case.hidden), dlt.Split(dlt.Sequences(x))
    elif case.model == "lstm":
        words, classes, *_, n = case.hidden
        model, split = dlt.LSTMClassifier(words, classes, n, 0), dlt.Split(dlt.Sequences(x), y)
    else:
        words, classes, _, size, n = case.hidden
        model = dlt.ElmanTagger(words, classes, size, WINDOW, n)
        split = dlt.Split(dlt.Sequences(x), dlt.Sequences(y))
    for param, weight in zip(model.params, weights, strict=True):
        param.set_value(weight)
    return dlt.train(
        model.objective(case.gibbs_steps) if case.gibbs_steps else model.objective(),
        split,
        learning_rate=case.rate,
        batch_size=case.batch,
        epochs=case.epochs,
        optimizer=case.optimizer,
        shuffle=False,
        progress=False,
    )
