"""Repeating a step, which on CUDA replays a graph, is the same as calling it again and again."""

from copy import copy
from operator import itemgetter
from unittest.mock import MagicMock

import numpy as np
import pytest

import dlt
from dlt.compiler import compile_graph
from dlt.engine.device import shared_floats
from dlt.engine.gpu import replay
from dlt.training.descent import MinibatchDescent
from tests.gpu import chapters

import theano


def test_updates_that_read_each_other():
    a, b = shared_floats([1, 0]), shared_floats([1, 2])
    compile_graph([], [], [(a, b), (b, a + b)]).repeat(20)
    expected_a, expected_b = np.array([1, 0]), np.array([1, 2])
    for _ in range(20):
        expected_a, expected_b = expected_b, expected_a + expected_b
    np.testing.assert_array_equal([a.get_value(), b.get_value()], [expected_a, expected_b])


def test_new_values_and_new_neighbours_between_repeats():
    total, rate = shared_floats(np.zeros(50)), shared_floats(1)
    step = compile_graph([], [], [(total, total + rate * total[::-1].sum() + 1)])
    rate.set_value(0)
    step.repeat(10)
    # These take over the memory that the step used for its intermediate results.
    neighbours = [shared_floats(np.full(size, 7)) for size in (1, 50) * 10]
    total.set_value(np.full(3, 4, total.dtype))
    rate.set_value(1)
    step.repeat(8)
    expected = 4
    for _ in range(8):
        expected += 3 * expected + 1
    np.testing.assert_array_equal(total.get_value(), [expected] * 3)
    assert all((neighbour.get_value() == 7).all() for neighbour in neighbours)


def test_a_counter_on_the_host_still_counts():
    total, count = shared_floats(np.zeros(2)), theano.shared(np.float32(0))
    compile_graph([], [], [(total, total + count), (count, count + 1)]).repeat(20)
    np.testing.assert_array_equal(total.get_value(), [sum(range(20))] * 2)


def test_a_variable_that_changes_shape():
    values = shared_floats(np.arange(30))
    compile_graph([], [], [(values, values[1:])]).repeat(20)
    np.testing.assert_array_equal(values.get_value(), np.arange(20, 30))


def run_reordered(function, choose):
    """Run a step's kernels in the order that `choose` picks, and return the new values."""
    cells, thunks = function.fn.storage_map, {}
    for node, thunk in zip(function.fn.nodes, function.fn.thunks, strict=True):
        # A recording fixes what the host hands to each kernel.
        given = [(cells[v], copy(cells[v][0])) for v in node.inputs if not replay._on_device(v)]
        thunks[node] = thunk, given
        thunk()
    waiting = replay._prerequisites(function)
    while waiting:
        node = choose([node for node, needs in waiting.items() if not needs & waiting.keys()])
        thunk, given = thunks[node]
        for cell, value in given:
            cell[0] = value
        thunk()
        del waiting[node]
    return [np.asarray(cells[output][0]) for output in function.maker.fgraph.outputs]


@pytest.mark.parametrize("name", ["mlp", "lenet", "rbm"])
def test_any_order_that_the_prerequisites_allow_gives_one_result(name):
    """A CUDA graph runs unrelated kernels in any order, which can be tried on any device."""

    def new_values(choose):
        (objective,) = chapters.objectives(name, chapters.MODELS[name]())
        split = dlt.shared_dataset(chapters.arrays(30, 0))
        descent = MinibatchDescent(objective, split, dlt.updates.sgd, 10, 30)
        descent.take_steps(0, 3, 0.05)
        sweep = descent._sweep
        sweep._positions.set_value(np.arange(10))
        with sweep._step.program.borrowing(sweep._step._owners):
            return run_reordered(sweep._step.program.function, choose)

    for first, last in zip(new_values(itemgetter(0)), new_values(itemgetter(-1)), strict=True):
        np.testing.assert_array_equal(first, last)


@pytest.mark.parametrize("fault", ["refused", "wrong"])
def test_ordinary_calls_take_over_from_a_faulty_graph(fault, monkeypatch, capsys):
    def record(self):
        if fault == "refused":
            raise dlt.DltError("no graphs here")

    a, b = shared_floats([1, 0]), shared_floats([1, 2])
    step = compile_graph([], [], [(a, b), (b, a + b)])
    monkeypatch.setattr(replay, "CudaGraph", MagicMock())  # whose launches do nothing
    monkeypatch.setattr(replay.Replay, "_record", record)
    monkeypatch.setattr(step.program, "replay", replay.Replay(step.program.function))
    step.repeat(10)
    assert "without CUDA graphs" in capsys.readouterr().err
    np.testing.assert_array_equal(a.get_value(), [89, 110])


@pytest.mark.parametrize("shape", [(), (2,)])
def test_the_recording_of_a_step_stores_its_updates_in_place(shape, monkeypatch):
    """With no graph beneath it, a recording runs its kernels, and so stands for one launch."""
    a, b = shared_floats(np.ones(shape)), shared_floats(np.full(shape, 2))
    step = compile_graph([], [], [(a, b), (b, a + b)])
    monkeypatch.setattr(replay, "CudaGraph", MagicMock())
    recorder = replay.Replay(step.program.function)
    memory = [variable.get_value(borrow=True, return_internal_type=True) for variable in (a, b)]
    with step.program.borrowing(step._owners):
        for _ in range(10):
            recorder._record()
    np.testing.assert_array_equal([np.asarray(each).max() for each in memory], [144, 233])
