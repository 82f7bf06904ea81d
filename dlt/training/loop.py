"""The training loop, for every model and for graphs of your own."""

import math
import time
from contextlib import closing

import numpy as np

from dlt.data.split import Split
from dlt.errors import DivergenceError, DltError, one_of, random_seed, real_number, whole_number
from dlt.objective import Objective
from dlt.training.descent import Descent, MinibatchDescent
from dlt.training.early_stopping import EarlyStopping
from dlt.training.history import History, Record
from dlt.training.minibatches import usable_rows
from dlt.training.progress import Progress
from dlt.training.scoring import Scorer, check_split
from dlt.training.updates import UPDATE_RULES

OPTIMIZERS = [*UPDATE_RULES, "cg"]


def train(
    objective: Objective,
    train: Split,
    valid: Split | None = None,
    *,
    learning_rate: float = 0.1,
    batch_size: int = 100,
    epochs: int | None = None,
    patience: int = 5000,
    optimizer: str = "sgd",
    shuffle: bool = False,
    seed: int = 0,
    drop_last: bool = False,
    stage: str = "train",
    progress: bool = True,
) -> History:
    """Minimise `objective` on the `train` split, and return the run's history.

    With `valid`, training stops early and leaves the parameters that validated best.
    Ctrl-C does the same. Without it, training runs for all its epochs.

    batch_size: rows per step; 1 is stochastic descent, `len(train)` is full-batch descent.
    epochs:     the most passes over the data; by default 1000 with `valid` and 15 without.
    patience:   steps to take at least; progress on `valid` extends it.
    optimizer:  "sgd", "momentum", "adam" or "cg" (conjugate gradient, a line search an epoch).
    shuffle:    visit the rows in a new order each epoch, drawn from `seed`.
    drop_last:  ignore each split's incomplete last minibatch, as the original tutorial does.
    stage:      the name under which the history and the progress bar show this run.
    """
    if not isinstance(objective, Objective):
        raise DltError(f"train takes an Objective, such as model.objective(), not {objective!r}")
    for split in [train] if valid is None else [train, valid]:
        check_split(objective, split)
    learning_rate = real_number("the learning rate", learning_rate, positive=True)
    batch_size = whole_number("the batch size", batch_size)
    default_epochs = 15 if valid is None else 1000
    epochs = whole_number("epochs", default_epochs if epochs is None else epochs)
    stopping = EarlyStopping(whole_number("patience", patience))

    n_rows = usable_rows(train, batch_size, drop_last)
    descent: Descent
    if one_of("the optimizer", optimizer, OPTIMIZERS) == "cg":
        from dlt.training.conjugate_gradient import ConjugateGradient  # SciPy is slow to load

        descent = ConjugateGradient(objective, train, batch_size, n_rows)
    else:
        order_seed = random_seed(seed) if shuffle else None
        descent = MinibatchDescent(
            objective, train, optimizer, learning_rate, batch_size, n_rows, order_seed
        )
    scorer = None
    if valid is not None:
        scorer = Scorer(objective, valid, usable_rows(valid, batch_size, drop_last))
    with closing(Progress(stage, epochs, progress)) as display:
        return _descend(objective, descent, scorer, stopping, epochs, stage, display)


def _descend(
    objective: Objective,
    descent: Descent,
    scorer: Scorer | None,
    stopping: EarlyStopping,
    epochs: int,
    stage: str,
    display: Progress,
) -> History:
    per_epoch = descent.steps_per_epoch
    per_record = max(1, min(per_epoch, stopping.patience // 2)) if scorer else per_epoch
    history = History()
    kept = [param.get_value() for param in objective.params]
    steps, cost_sum, rows, seconds = 0, 0.0, 0, 0.0
    try:
        while steps < epochs * per_epoch and not (scorer and steps > stopping.patience):
            # Run on to whichever comes first: a record, the epoch's end or the end of patience.
            count = min(per_record - steps % per_record, per_epoch - steps % per_epoch)
            if scorer:
                count = min(count, stopping.patience + 1 - steps)
            history.epochs_run = epoch = steps // per_epoch + 1
            started = time.perf_counter()
            cost, new_rows = descent.take_steps(steps, count)
            seconds += time.perf_counter() - started
            steps, cost_sum, rows = steps + count, cost_sum + cost * new_rows, rows + new_rows
            values = [param.get_value() for param in objective.params]
            _require_finite(cost, values, epoch)

            if steps % per_record == 0:
                error = scorer() if scorer else None
                if error is not None:
                    _require_finite(error, [], epoch)
                if error is None or stopping.observe(steps - 1, error):
                    kept = values
                history.records.append(Record(stage, epoch, steps, cost_sum / rows, error, seconds))
                display.show(history.records[-1])
                cost_sum, rows, seconds = 0.0, 0, 0.0
    except KeyboardInterrupt:
        history.interrupted = True
    finally:
        for param, value in zip(objective.params, kept, strict=True):
            param.set_value(value)
    return history


def _require_finite(cost: float, values: list[np.ndarray], epoch: int) -> None:
    if not (math.isfinite(cost) and all(np.isfinite(value).all() for value in values)):
        what = "a parameter" if math.isfinite(cost) else f"the cost ({cost})"
        raise DivergenceError(
            f"training diverged in epoch {epoch}: {what} is not finite; "
            "lower the learning rate or scale the inputs down"
        )
