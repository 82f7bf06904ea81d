"""The training loop, for every model and for graphs of your own."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from dlt.data.split import Split
from dlt.data.splitting import grouped
from dlt.errors import DivergenceError, DltError, real_number
from dlt.metrics import Metric
from dlt.objective import Objective
from dlt.training.augmentation import Augmentation, Augmented
from dlt.training.batching import Batching
from dlt.training.checks import check_splits, note_training
from dlt.training.descent import Descent, MinibatchDescent
from dlt.training.early_stopping import EarlyStopping
from dlt.training.history import History
from dlt.training.minibatches import usable_rows
from dlt.training.progress import Progress
from dlt.training.record import Record
from dlt.training.schedules import Plateau, Schedule
from dlt.training.scoring import Scorer, choose_metric
from dlt.training.settings import check_settings, default_rate, plain
from dlt.training.state import LoopState, are_finite, copy_values, set_values
from dlt.training.updates import UPDATE_RULES, UpdateRule

# Enough to show over-fitting, and a small share of the time.
TRAINING_ROWS_SCORED, TRAINING_LABELS_SCORED = 1000, 2**19


@dataclass(frozen=True)
class Status:
    """What a callback is told. `cost` is the mean logged cost since it was last called."""

    epoch: int
    iteration: int
    cost: float
    learning_rate: float
    history: History


def train(
    objective: Objective,
    train: Split,
    valid: Split | None = None,
    *,
    learning_rate: float | Schedule | None = None,
    batch_size: int = 100,
    epochs: int | None = None,
    patience: int | None = 5000,
    optimizer: str | UpdateRule = "sgd",
    shuffle: bool | None = None,
    by_length: bool = False,
    seed: int = 0,
    drop_last: bool = False,
    metric: str | Metric | None = None,
    validate_every: int | None = None,
    plateau: Plateau | None = None,
    clip: float | None = None,
    augment: Augmentation | None = None,
    callback: Callable[[Status], bool | None] | None = None,
    callback_every: int | None = None,
    stage: str = "train",
    progress: bool = True,
    resume: LoopState | None = None,
    checkpoint: Callable[[LoopState], None] | None = None,
) -> History:
    """Minimise `objective` on the `train` split, and return the run's history.

    With `valid`, training stops early and leaves the model as it was when it validated best.
    Ctrl-C does the same. Without it, training runs for all its epochs.

    learning_rate: a number, or a function of the epoch. The default depends on the optimizer.
    batch_size: rows per step; 1 is stochastic descent, `len(train)` is full-batch descent.
    epochs:     the most passes over the data; by default 1000 with `valid` and 15 without.
    patience:   steps to take at least; progress on `valid` extends it. With None, all the
                epochs run and the last parameters stay.
    optimizer:  "sgd", "momentum", "adam", "cg" (conjugate gradient, a line search an epoch),
                "adadelta", "rmsprop", or a function like those in `dlt.updates`.
    shuffle:    visit the rows in a new order each epoch, drawn from `seed`. By default, only if
                they are sorted by class.
    by_length:  make minibatches of sequences of like length, which need less padding.
    drop_last:  ignore each split's incomplete last minibatch, as the original tutorial does.
    metric:     a `Metric`, or its name, to validate on in place of the objective's score.
    validate_every: the steps from one validation to the next; by default an epoch.
    plateau:    a `Plateau`, to lower the rate when validation stalls.
    clip:       the greatest norm of the gradient; a longer one is scaled down to it.
    augment:    `augment(rng, x, y)` returns a changed `(x, y)` for each minibatch, in NumPy.
    callback:   called with a `Status` every `callback_every` steps, or else every epoch.
                Returning True stops the run.
    stage:      the name under which the history and the progress bar show this run.
    checkpoint: called after every record and epoch with a snapshot of the loop's state.
    resume:     such a snapshot, to carry on from; the other arguments must be as they were.
    """
    if not isinstance(objective, Objective):
        raise DltError(f"train takes an Objective, such as model.objective(), not {objective!r}")
    check_splits(objective, *([train] if valid is None else [train, valid]))
    rate = default_rate(optimizer) if learning_rate is None else learning_rate
    if epochs is None:
        epochs = 15 if valid is None else 1000
    check_settings(
        rate, batch_size, epochs, patience, optimizer, seed,
        plateau, clip, augment, callback, callback_every, validate_every,
    )  # fmt: skip
    if valid is None and (metric or plateau):
        raise DltError(f"a {'metric' if metric else 'plateau'} needs a validation split")
    batch_size, epochs = int(batch_size), int(epochs)  # NumPy's small integers would overflow
    chosen = choose_metric(objective, metric, train)

    n_rows = usable_rows(train, batch_size, drop_last)
    descent: Descent
    if optimizer == "cg":
        from dlt.training.conjugate_gradient import ConjugateGradient  # SciPy is slow to load

        descent = ConjugateGradient(objective, train, Batching(train, batch_size, n_rows, None))
    else:
        rule = optimizer if callable(optimizer) else UPDATE_RULES[optimizer]
        shuffles = shuffle or (shuffle is None and (by_length or _sorted_by_class(train)))
        batching = Batching(train, batch_size, n_rows, seed if shuffles else None, by_length)
        feed = Augmented(train, objective, augment, seed) if augment else train
        descent = MinibatchDescent(objective, feed, batching, rule, clip)

    loop = Loop(objective, descent, stage, epochs, rate, plateau, callback, callback_every)
    if valid is not None:
        valid_rows = np.arange(usable_rows(valid, batch_size, drop_last))
        scorers = (
            Scorer(objective, valid, valid_rows, chosen),
            Scorer(objective, train, _rows_to_score(train, n_rows), chosen),
        )
        loop.validate_with(*scorers, chosen, patience)
    if validate_every:
        loop.record_every(int(validate_every))
    loop.state.settings = plain(
        rows=len(train), batch_size=batch_size, learning_rate=rate, optimizer=optimizer,
        patience=patience, shuffle=shuffle, seed=seed, drop_last=drop_last, clip=clip,
        metric=chosen and chosen.name, plateau=plateau and repr(plateau), augment=augment,
        by_length=by_length, validate_every=validate_every,
        back_to_best=plateau and plateau.back_to_best,
    )  # fmt: skip
    if resume:
        loop.resume(resume)
    note_training(objective, train)
    return loop.run(progress, checkpoint)


class Loop:
    """Takes steps, and pauses to validate, to call back and to offer a checkpoint."""

    def __init__(
        self,
        objective: Objective,
        descent: Descent,
        stage: str,
        epochs: int,
        rate: float | Schedule,
        plateau: Plateau | None,
        callback: Callable[[Status], bool | None] | None,
        callback_every: int | None,
    ) -> None:
        self._descent, self._stage, self._epochs = descent, stage, epochs
        self._rate, self._plateau, self._callback = rate, plateau, callback
        self._per_epoch = self._per_record = descent.steps_per_epoch
        self._per_call = int(callback_every or self._per_epoch)
        self._model = [*objective.params, *objective.state]
        self._scorers: tuple[Scorer, ...] = ()
        self._latest_rate, self._records_last_step = 0.0, False
        self.state = LoopState(History(), None, kept=copy_values(self._model))

    def validate_with(
        self, valid: Scorer, train: Scorer, metric: Metric | None, patience: int | None
    ) -> None:
        """Score both splits at each record, and with `patience`, stop early."""
        self._scorers, history = (valid, train), self.state.history
        history.early_stopping = patience is not None
        if metric:
            history.metric, history.higher_is_better = metric.name, metric.higher_is_better
        if patience is not None:
            self.state.stopping = EarlyStopping(int(patience))
            self._per_record = max(1, min(self._per_epoch, int(patience) // 2))

    def record_every(self, steps: int) -> None:
        """Make a record after every so many steps, and after the last."""
        self._per_record, self._records_last_step = steps, True

    def resume(self, snapshot: LoopState) -> None:
        """Go to the moment of `snapshot`."""
        for name, then in snapshot.settings.items():
            if (now := self.state.settings[name]) != then:
                raise DltError(f"the run to resume had {name}={then!r}, not {now!r}")
        set_values(self._descent.state, snapshot.values)
        self.state = snapshot.snapshot([])

    def run(self, progress: bool, checkpoint: Callable[[LoopState], None] | None) -> History:
        """Train to the end, and leave the model in the state that is to be kept."""
        state = self.state
        with closing(Progress(self._stage, self._epochs, progress)) as display:
            try:
                while count := self._steps_to_take():
                    self._descend(count)
                    if recorded := state.steps % self._per_record == 0:
                        display.show(self._record())
                    if self._callback and state.steps % self._per_call == 0:
                        state.history.stopped = self._call_back(self._callback)
                    last = self._records_last_step and not self._steps_to_take()
                    if (state.history.stopped or last) and not recorded:
                        display.show(self._record())
                    ends = state.steps % self._per_epoch == 0 or not self._steps_to_take()
                    if checkpoint and (recorded or ends):
                        checkpoint(state.snapshot(self._descent.state))
            except KeyboardInterrupt:
                state.history.interrupted = True
            except DivergenceError as error:
                error.history = state.history
                raise
            finally:
                state.restore_kept(self._model)
        return state.history

    def _steps_to_take(self) -> int:
        """How far it is to the next pause; 0 once training is over."""
        state, end = self.state, self._epochs * self._per_epoch
        if state.stopping:
            end = min(end, state.stopping.patience + 1)
        periods = self._per_record, self._per_epoch, self._per_call
        count = min(end - state.steps, *(period - state.steps % period for period in periods))
        return 0 if state.history.stopped else max(0, count)

    def _descend(self, count: int) -> None:
        """Take `count` steps, and add up their cost and time."""
        state = self.state
        epoch = state.history.epochs_run = state.steps // self._per_epoch + 1
        rate = self._rate(epoch) if callable(self._rate) else self._rate
        self._latest_rate = real_number(f"the learning rate of epoch {epoch}", rate) * state.decay
        started = time.perf_counter()
        cost, rows = self._descent.take_steps(state.steps, count, self._latest_rate)
        state.seconds += time.perf_counter() - started
        self._require_finite("the cost", math.isfinite(cost))
        state.steps += count
        state.cost_sum, state.rows = state.cost_sum + cost * rows, state.rows + rows
        state.unreported_cost += cost * rows
        state.unreported_rows += rows

    def _record(self) -> Record:
        """Validate, keep the model if it is the best so far, and add to the history."""
        state, history = self.state, self.state.history
        scores: list[tuple] = [scorer() for scorer in self._scorers]
        (valid_loss, error), (train_loss, train_error) = scores or [(None, None)] * 2
        keep = True
        if error is not None:
            self._require_finite("the validation score", math.isfinite(error))
            self._watch_for_plateau(history.badness(error))
            if state.stopping:
                keep = state.stopping.observe(state.steps - 1, history.badness(error))
        if keep:
            values = copy_values(self._model)
            self._require_finite("a parameter", are_finite(values))
            state.kept = values
        record = Record(
            self._stage, history.epochs_run, state.steps, state.cost_sum / state.rows, error,
            state.seconds, train_error, valid_loss, train_loss, self._latest_rate,
        )  # fmt: skip
        history.records.append(record)
        state.cost_sum, state.rows, state.seconds = 0.0, 0, 0.0
        return record

    def _watch_for_plateau(self, badness: float) -> None:
        state = self.state
        if self._plateau:
            earlier = (state.history.badness(record.valid_error) for record in state.history)
            state.stalled = 0 if badness < min(earlier, default=math.inf) else state.stalled + 1
            if state.stalled >= self._plateau.patience:
                state.decay *= self._plateau.factor
                if self._plateau.back_to_best:
                    state.restore_kept(self._model)
                else:
                    state.stalled = 0

    def _call_back(self, callback: Callable[[Status], bool | None]) -> bool:
        state = self.state
        cost = state.unreported_cost / state.unreported_rows
        state.unreported_cost, state.unreported_rows = 0.0, 0
        epoch = state.history.epochs_run
        answer = callback(Status(epoch, state.steps, cost, self._latest_rate, state.history))
        return isinstance(answer, bool | np.bool_) and bool(answer)  # not whatever `write` returns

    def _require_finite(self, what: str, finite: bool) -> None:
        if not finite:
            raise DivergenceError(
                f"training diverged in epoch {self.state.history.epochs_run}: {what} is not "
                "finite; lower the learning rate or scale the inputs down"
            )


def _rows_to_score(split: Split, n_rows: int) -> np.ndarray:
    """A fixed sample of the training rows; a smaller one where each has many labels."""
    labels = np.size(split.arrays[1]) / len(split) if len(split.arrays) > 1 else 1
    count = min(TRAINING_ROWS_SCORED, math.ceil(TRAINING_LABELS_SCORED / labels))
    return np.sort(np.random.default_rng(0).permutation(n_rows)[:count])


def _sorted_by_class(split: Split) -> bool:
    y = np.asarray(split.arrays[1]) if len(split.arrays) > 1 else None
    if y is None or len(y) != len(split) or y.ndim > 2:
        return False
    rows = y.ravel() if y.size == len(y) else y  # one-hot rows name classes too
    return grouped(np.unique(rows, axis=None if rows.ndim == 1 else 0, return_inverse=True)[1])
