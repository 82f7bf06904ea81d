import numpy as np

from dlt.training.history import History
from dlt.training.record import Record

ERRORS = [0.5, 0.25, 0.25, 0.3]
HISTORY = History(
    [Record("pretrain-1", 1, 10, 70.0, None, 0.5)]
    + [Record("train", i, 10 * i, 1 / i, error, 0.25) for i, error in enumerate(ERRORS, 1)],
    epochs_run=4,
)


def test_the_repr_gives_the_first_of_the_best_records():
    assert repr(HISTORY) == (
        "History(4 epochs, kept epoch 2 with validation error 0.25, 1.5 s of training)"
    )


def test_the_repr_of_a_run_without_validation_gives_the_cost():
    history = History(HISTORY.records[:1], epochs_run=1, interrupted=True)
    assert repr(history) == "History(1 epoch, last cost 70, 0.5 s of training, interrupted)"


def test_the_frame_has_a_row_per_record():
    frame = HISTORY.to_frame()
    assert list(frame)[:6] == ["stage", "epoch", "iteration", "cost", "valid_error", "seconds"]
    np.testing.assert_array_equal(frame["valid_error"], [np.nan, *ERRORS])
    assert list(History().to_frame()) == list(frame)


def test_without_early_stopping_the_last_record_is_the_kept_one():
    history = History(HISTORY.records, early_stopping=False)
    assert (history.best_epoch, history.valid_error) == (4, 0.3)
