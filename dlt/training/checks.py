"""Refuses data that an objective cannot work on."""

from dataclasses import replace

import numpy as np

from dlt.data.arrays import blocks
from dlt.data.split import Split
from dlt.errors import DltError
from dlt.expectations import check_class_count
from dlt.fitting import Fitted, fitted_to, note_fitted, note_readers
from dlt.losses import one_row_a_label
from dlt.objective import Objective
from dlt.training.predictions import Predictions

import theano.tensor as T


def check_splits(objective: Objective, *splits: Split) -> None:
    """Raise unless `objective` can work on all of `splits`, and learn from the first."""
    for split in splits:
        if not isinstance(split, Split):
            raise DltError(
                f"expected a split such as mnist.train, not a {type(split).__name__}; "
                "dlt.shared_dataset((x, y)) makes one from arrays"
            )
    schema, expects = _after_training(objective, splits[0]).schema, objective.expects
    n_classes = None
    for split in splits:
        if expects:
            expects.check_inputs(split, schema)
        _check_whole_numbers(objective, split)
        if expects and expects.classifies:
            n_classes = n_classes or _count_classes(objective, split)
            expects.check_labels(split, schema, n_classes)
            check_class_count(schema, n_classes, "the data that it learnt from before")


def note_training(objective: Objective, split: Split) -> None:
    """Leave word on the parameters of the data that they are about to learn from."""
    note_fitted(objective.params, _after_training(objective, split))
    note_readers(objective.inputs[0], objective.cost, objective.params)


def _after_training(objective: Objective, split: Split) -> Fitted:
    """A model keeps its first schema. A new last layer, though, learns the classes of `split`."""
    before = fitted_to([*objective.variables, *objective.params]) or Fitted()
    schema = before.schema or split.schema
    if before.schema and split.schema:
        is_new = fitted_to(objective.params[-1:]) is None or not before.schema.classes
        # A graph with no expectations is the user's to aim at any data.
        if not objective.expects or (is_new and not before.schema.difference(split.schema)):
            schema = split.schema
    return replace(before, schema=schema, row_shape=split.arrays[0].shape[1:])


def _check_whole_numbers(objective: Objective, split: Split) -> None:
    """Raise if fractions would be cut off on their way into an input of an integer type."""
    symbols = list(objective.inputs)
    if split.has_mask or (objective.expects and objective.expects.masked):
        del symbols[1:2]
    for number, (symbol, array) in enumerate(zip(symbols, split.arrays, strict=False)):
        if symbol.dtype in T.integer_dtypes and np.asarray(array).dtype.kind == "f":
            if number == 1:
                split.whole_labels()
            elif any(np.any(block % 1) for block in blocks(np.asarray(array))):
                raise DltError(f"{symbol} takes whole numbers, but {split.name} gives it others")


def _count_classes(objective: Objective, split: Split) -> int:
    """The number of classes. Unless the graph makes it plain, one row shows it."""
    stated = objective.expects and objective.expects.n_classes
    argmax = objective.prediction is not None and objective.prediction.owner
    if not argmax or not isinstance(argmax.op, T.MaxAndArgmax | T.Argmax):
        return stated or np.iinfo("int32").max
    p = argmax.inputs[0]
    if stated and (last := one_row_a_label(p).owner) and isinstance(last.op, T.nnet.Softmax):
        return stated
    (first,) = next(Predictions(split, objective, [p]).run([(np.arange(1), 1)]))
    # Anything else could give a cost that is finite, and wrong.
    if first.min() < 0 or np.any(abs(first.sum(axis=-1) - 1) > 1e-3):
        raise DltError("a classifier's outputs must add up to 1; end it with layers.Softmax")
    return first.shape[-1]
