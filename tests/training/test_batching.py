"""Which rows a step takes, and how far they are padded."""

import numpy as np
import pytest
from observed import train

import dlt
from dlt.training.batching import Batching

import theano
import theano.tensor as T


def sequences(lengths):
    return dlt.Sequences(np.arange(1.0, n + 1) for n in lengths)


@pytest.mark.parametrize("by_length", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_an_epoch_takes_each_row_once_and_a_very_long_one_alone(by_length, seed):
    rng = np.random.RandomState(seed)
    lengths = rng.permutation([*rng.randint(1, 200, 333), 30_000, 100_000])
    batching = Batching(dlt.Split(sequences(lengths)), 10, 335, seed, by_length)

    def epoch(number):
        steps = range(number * batching.steps, (number + 1) * batching.steps)
        return [batching.sections(step, 1)[0][0].tolist() for step in steps]

    batches = epoch(1)
    assert sorted(sum(batches, [])) == list(range(335)) and len(batches) == 2 + 34
    assert batches != epoch(0) and batches == epoch(1)
    assert [len(rows) for rows in batches if lengths[rows].max() > 200] == [1, 1]
    padded = sum(len(rows) * lengths[rows].max() for rows in batches[2:])
    assert (padded < 1.15 * lengths[lengths <= 200].sum()) == by_length


@pytest.mark.parametrize("chunk_rows", [None, 1])
def test_a_step_gets_its_rows_with_little_padding_and_none_when_alone(chunk_rows):
    x, mask, y, w = T.matrix(), T.matrix(), T.vector(), theano.shared(np.float32(0))
    lengths, logged = [17, 3, 33, 2, 19], T.sum(x.sum(1) * y * mask.sum(1)) + x.shape[1] / 100
    objective, seen = dlt.Objective([x, mask, y], w, [w], logged=logged), []
    split = dlt.Split(sequences(lengths), [1, 2, 0, 3, 1], chunk_rows=chunk_rows)
    settings = {"batch_size": 2, "epochs": 1, "callback_every": 1, "progress": False}
    dlt.train(objective, split, callback=lambda status: seen.append(status.cost), **settings)
    assert seen == pytest.approx([153 * 17 + 6 * 2 * 3 + 0.18, 3 * 3 * 2 + 0.33, 190 * 19 + 0.19])


def pull_towards_the_data():
    x, w = T.matrix(), theano.shared(np.float32(0))
    return w, dlt.Objective([x], T.mean((w - x) ** 2) / 2, [w])


def test_a_plateau_goes_back_to_the_best_model_until_there_is_a_better_one():
    w, objective = pull_towards_the_data()
    plateau = dlt.Plateau(2, back_to_best=True)
    history = train(objective, [[8.0]], [[5.0]], learning_rate=0.5, epochs=6, plateau=plateau)
    # w is 4, 6 and 7, and then goes from 4 to 5, which is a new best, and on to 5.75 and 6.3125.
    assert [record.learning_rate for record in history] == [0.5, 0.5, 0.5, 0.25, 0.25, 0.25]
    assert [record.valid_error for record in history][:5] == [0.5, 0.5, 2, 0, 0.75**2 / 2]
    assert w.get_value() == 5
    with pytest.raises(dlt.DltError, match="no best model"):
        train(objective, [[8.0]], [[5.0]], plateau=plateau, patience=None)


def test_validation_every_few_steps_includes_the_last():
    rows = np.ones((5, 1))
    history = train(
        pull_towards_the_data()[1], rows, rows, batch_size=1, epochs=2, validate_every=4
    )
    assert [(record.epoch, record.iteration) for record in history] == [(1, 4), (2, 8), (2, 10)]
