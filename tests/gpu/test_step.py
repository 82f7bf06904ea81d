"""Repeating a step, which replays CUDA graphs, is the same as calling it again and again."""

import gc
import weakref

import numpy as np
import pytest

import dlt
from dlt.compiler import compile_graph
from dlt.engine.device import shared, shared_floats
from dlt.engine.gpu.capture import CudaGraph
from tests.gpu import chapters

import theano
import theano.tensor as T


@pytest.fixture
def graphs(monkeypatch):
    """Collects every CUDA graph that is recorded."""
    found, start = [], CudaGraph.__init__
    monkeypatch.setattr(CudaGraph, "__init__", lambda self: found.append(self) or start(self))
    return found


def step_of(*updates):
    return compile_graph([], [], list(updates))


@pytest.mark.parametrize("shape", [(), (2,)])
@pytest.mark.parametrize("count", [0, 1, 9, 33, 50])
def test_updates_that_read_each_other(count, shape, graphs):
    a, b = shared(np.zeros(shape, "int64")), shared(np.ones(shape, "int64"))
    step_of((a, b), (b, a + b)).repeat(count)
    fibonacci = [0, 1]
    for _ in range(count):
        fibonacci.append(sum(fibonacci[-2:]))
    assert [a.get_value().max(), b.get_value().max()] == fibonacci[-2:]
    assert bool(graphs) == (count > 1)


def test_variables_that_swap():
    a, b = shared_floats([1, 2]), shared_floats([3, 4])
    step_of((a, b), (b, a)).repeat(41)
    np.testing.assert_array_equal([a.get_value(), b.get_value()], [[3, 4], [1, 2]])


def test_whatever_happens_between_repeats():
    """New values, arrays and shapes, and neighbours that take any memory that is free."""
    rng = np.random.RandomState(0)
    total, rate, on_host = shared_floats(np.zeros(6)), shared_floats(1), theano.shared(np.int32(1))
    step = step_of((total, (total + rate * total[::-1].sum() + on_host.astype(total.dtype)) % 101))
    expected, neighbours, abandoned = np.zeros(6), [], []
    for _ in range(60):
        change = rng.randint(5)
        if change == 0:
            rate.set_value(rng.randint(4))
        elif change == 1:
            on_host.set_value(rng.randint(4))
        elif change < 4:
            old = total.get_value(borrow=True, return_internal_type=True)
            expected = rng.randint(101, size=rng.choice([3, 6]))
            total.set_value(shared_floats(expected).get_value(return_internal_type=True))
            abandoned.append((old, np.asarray(old)))
        neighbours += [shared_floats(np.full(size, 7)) for size in (1, 3, 6)]
        step.repeat(count := rng.choice([1, 2, 9, 40]))
        for _ in range(count):
            expected = (expected + rate.get_value() * expected.sum() + on_host.get_value()) % 101
        np.testing.assert_array_equal(total.get_value(), expected)
    assert step.obstacle is None
    assert all((neighbour.get_value() == 7).all() for neighbour in neighbours)
    assert all(np.array_equal(np.asarray(array), value) for array, value in abandoned)


def test_a_constant_that_becomes_a_value_stays_constant():
    size, seen, x = shared_floats(0), shared_floats(0), shared_floats(np.zeros(5))
    step = step_of((size, x.shape[0].astype(size.dtype)), (seen, seen + size))
    step.repeat(20)
    size.set_value(100)
    step.repeat(20)
    assert seen.get_value() == 19 * 5 + 100 + 19 * 5


def test_a_counter_on_the_host_still_counts(capsys):
    total, count = shared_floats(np.zeros(2)), theano.shared(np.float32(0))
    step_of((total, total + count), (count, count + 1)).repeat(20)
    np.testing.assert_array_equal(total.get_value(), [sum(range(20))] * 2)
    assert "variable on the host" in capsys.readouterr().err


def test_a_variable_that_changes_shape():
    values = shared_floats(np.arange(30))
    step_of((values, values[1:])).repeat(20)
    np.testing.assert_array_equal(values.get_value(), np.arange(20, 30))


def test_an_operation_on_the_host_is_named(capsys):
    values = shared_floats([3, 1, 2])
    step_of((values, T.sort(values)[::-1] + 1)).repeat(20)
    np.testing.assert_array_equal(values.get_value(), [23, 22, 21])
    assert "SortOp" in capsys.readouterr().err


def test_ordinary_calls_take_over_from_a_recording_that_fails(capsys):
    x = shared_floats(np.arange(6).reshape(2, 3))
    step = step_of((x, x[:, [2, 0, 1]][:, None, [0, 1, 2]].reshape((2, 3))))
    step.repeat(20)
    np.testing.assert_array_equal(x.get_value(), [[1, 2, 0], [4, 5, 3]])
    assert step.obstacle in capsys.readouterr().err


def test_an_index_out_of_range_is_reported_once():
    table, total, row = shared_floats(np.ones(30)), shared_floats([0]), shared(np.array([0]))
    step = step_of((total, total + table[row]), (row, row + 1))
    with pytest.raises(IndexError):
        step.repeat(40)
    row.set_value([0]), total.set_value([0])
    step.repeat(30)
    assert total.get_value() == 30


def test_a_scan_is_replayed():
    rng = np.random.RandomState(0)
    inputs, weights, state = rng.randn(4, 2, 3), rng.randn(3, 3), np.zeros((2, 3))
    x, W, h = map(shared_floats, (inputs, weights, state))
    states, _ = theano.scan(lambda x, h: T.tanh(x + T.dot(h, W)), [x], [h])
    step = step_of((h, 0.5 * states[-1]))
    for _ in range(3):
        step.repeat(12)
        for row in [*inputs] * 12:
            state = np.tanh(row + state @ weights) * (0.5 if (row == inputs[-1]).all() else 1)
        np.testing.assert_allclose(h.get_value(), state, atol=1e-5)
    assert step.obstacle is None


@pytest.mark.parametrize("chunk_rows", [None, 100])
def test_further_epochs_record_nothing(chunk_rows, graphs):
    def recordings(epochs):
        graphs.clear()
        train, valid = (dlt.shared_dataset(chapters.arrays(233, i), chunk_rows) for i in (1, 2))
        objective = chapters.MODELS["logreg"]().objective()
        settings = {
            "batch_size": 10,
            "shuffle": True,
            "learning_rate": lambda e: 0.1 / e,
            "progress": False,
        }
        dlt.train(objective, train, valid, epochs=epochs, **settings)
        return len(graphs)

    assert 0 < recordings(3) == recordings(12)


def test_a_step_takes_its_graphs_with_it(graphs):
    x = shared_floats(np.ones(3))
    step = step_of((x, 2 * x))
    step.repeat(10)
    graph = weakref.ref(graphs.pop())
    gc.disable()
    try:
        del step
        assert graph() is None
    finally:
        gc.enable()
