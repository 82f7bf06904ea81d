"""The training loop, for every model and for graphs of your own."""

import math
import time
from collections.abc import Callable
from contextlib import closing

from dlt.data.split import Split
from dlt.engine.device import all_finite
from dlt.errors import DivergenceError, DltError, one_of, random_seed, real_number, whole_number
from dlt.objective import Objective
from dlt.training.descent import Descent, MinibatchDescent
from dlt.training.early_stopping import EarlyStopping
from dlt.training.history import History, Record
from dlt.training.minibatches import usable_rows
from dlt.training.progress import Progress
from dlt.training.scoring import Scorer, check_split
from dlt.training.state import LoopState, copy_values, set_values
from dlt.training.updates import UPDATE_RULES

OPTIMIZERS = [*UPDATE_RULES, "cg"]
DEFAULT_RATES = {"sgd": 0.1, "momentum": 0.01, "adam": 0.001, "cg": 1.0}  # cg ignores its rate


def train(
    objective: Objective,
    train: Split,
    valid: Split | None = None,
    *,
    learning_rate: float | None = None,
    batch_size: int = 100,
    epochs: int | None = None,
    patience: int | None = 5000,
    optimizer: str = "sgd",
    shuffle: bool = False,
    seed: int = 0,
    drop_last: bool = False,
    stage: str = "train",
    progress: bool = True,
    resume: LoopState | None = None,
    checkpoint: Callable[[LoopState], None] | None = None,
) -> History:
    """Minimise `objective` on the `train` split, and return the run's history.

    With `valid`, training stops early and leaves the parameters that validated best.
    Ctrl-C does the same. Without it, training runs for all its epochs.

    learning_rate: by default 0.1 for sgd, 0.01 for momentum and 0.001 for adam.
    batch_size: rows per step; 1 is stochastic descent, `len(train)` is full-batch descent.
    epochs:     the most passes over the data; by default 1000 with `valid` and 15 without.
    patience:   steps to take at least; progress on `valid` extends it. With None, all the
                epochs run and the last parameters stay.
    optimizer:  "sgd", "momentum", "adam" or "cg" (conjugate gradient, a line search an epoch).
    shuffle:    visit the rows in a new order each epoch, drawn from `seed`.
    drop_last:  ignore each split's incomplete last minibatch, as the original tutorial does.
    stage:      the name under which the history and the progress bar show this run.
    checkpoint: called after every record and epoch with a snapshot of the loop's state.
    resume:     such a snapshot, to carry on from; the other arguments must be as they were.
    """
    if not isinstance(objective, Objective):
        raise DltError(f"train takes an Objective, such as model.objective(), not {objective!r}")
    for split in [train] if valid is None else [train, valid]:
        check_split(objective, split)
    if learning_rate is None:
        learning_rate = DEFAULT_RATES[one_of("the optimizer", optimizer, OPTIMIZERS)]
    if epochs is None:
        epochs = 15 if valid is None else 1000
    check_settings(learning_rate, batch_size, epochs, patience, optimizer, seed)
    batch_size, epochs = int(batch_size), int(epochs)  # NumPy's small integers would overflow

    n_rows = usable_rows(train, batch_size, drop_last)
    descent: Descent
    if optimizer == "cg":
        from dlt.training.conjugate_gradient import ConjugateGradient  # SciPy is slow to load

        descent = ConjugateGradient(objective, train, batch_size, n_rows)
    else:
        descent = MinibatchDescent(
            objective,
            train,
            optimizer,
            learning_rate,
            batch_size,
            n_rows,
            seed if shuffle else None,
        )
    scorer, stopping, variables = None, None, descent.state
    per_epoch = per_record = descent.steps_per_epoch
    if valid is not None:
        scorer = Scorer(objective, valid, usable_rows(valid, batch_size, drop_last))
        variables = [*variables, *scorer.state]
        if patience is not None:
            stopping = EarlyStopping(int(patience))
            per_record = max(1, min(per_epoch, stopping.patience // 2))

    history = History(early_stopping=patience is not None)
    state = LoopState(history, stopping, kept=copy_values(objective.params))
    if resume:
        set_values(variables, resume.values)
        state = resume.snapshot([])

    with closing(Progress(stage, epochs, progress)) as display:
        try:
            while count := _steps_to_take(state, per_epoch, per_record, epochs):
                _descend(state, descent, count)
                if state.steps % per_record == 0:
                    display.show(_record(state, objective, scorer, stage))
                if checkpoint:
                    checkpoint(state.snapshot(variables))
        except KeyboardInterrupt:
            state.history.interrupted = True
        finally:
            set_values(objective.params, state.kept)
    return state.history


def _steps_to_take(state: LoopState, per_epoch: int, per_record: int, epochs: int) -> int:
    """How far it is to the next record or the epoch's end; 0 once training is over."""
    steps, end = state.steps, epochs * per_epoch
    if state.stopping:
        end = min(end, state.stopping.patience + 1)
    return min(per_record - steps % per_record, per_epoch - steps % per_epoch, end - steps)


def _descend(state: LoopState, descent: Descent, count: int) -> None:
    """Take `count` steps, and add up their cost and time."""
    state.history.epochs_run = state.steps // descent.steps_per_epoch + 1
    started = time.perf_counter()
    cost, rows = descent.take_steps(state.steps, count)
    state.seconds += time.perf_counter() - started
    _require_finite("the cost", math.isfinite(cost), state)
    state.steps += count
    state.cost_sum += cost * rows
    state.rows += rows


def _record(state: LoopState, objective: Objective, scorer: Scorer | None, stage: str) -> Record:
    """Validate, keep the parameters if they are the best so far, and add to the history."""
    error = scorer() if scorer else None
    if error is not None:
        _require_finite("the validation score", math.isfinite(error), state)
    if error is None or not state.stopping or state.stopping.observe(state.steps - 1, error):
        values = copy_values(objective.params)
        _require_finite("a parameter", all(map(all_finite, values)), state)
        state.kept = values
    epoch, cost = state.history.epochs_run, state.cost_sum / state.rows
    record = Record(stage, epoch, state.steps, cost, error, state.seconds)
    state.history.records.append(record)
    state.cost_sum, state.rows, state.seconds = 0.0, 0, 0.0
    return record


def _require_finite(what: str, finite: bool, state: LoopState) -> None:
    if not finite:
        raise DivergenceError(
            f"training diverged in epoch {state.history.epochs_run}: {what} is not finite; "
            "lower the learning rate or scale the inputs down"
        )


def check_settings(
    learning_rate: float,
    batch_size: int,
    epochs: int,
    patience: int | None,
    optimizer: str,
    seed: int,
) -> None:
    """Raise unless `train` accepts these settings."""
    real_number("the learning rate", learning_rate, positive=True)
    whole_number("the batch size", batch_size)
    whole_number("the number of epochs", epochs)
    if patience is not None:
        whole_number("the patience", patience)
    one_of("the optimizer", optimizer, OPTIMIZERS)
    random_seed(seed)
