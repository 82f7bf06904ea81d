"""A plain `theano.function` runs on the kernels, and means what it means to Theano."""

import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dlt
from dlt.compiler import compile_graph
from dlt.kernels import region

import theano
import theano.tensor as T
from theano.ifelse import ifelse
from theano.tensor.inplace import add_inplace


@pytest.fixture(autouse=True)
def kernels_on(monkeypatch):
    monkeypatch.delenv("DLT_KERNELS", raising=False)


@pytest.fixture
def plans(monkeypatch):
    """Grows by one with each plan that is drawn up."""
    made, executable = [], region.Executable
    monkeypatch.setattr(region, "Executable", lambda *a: made.append(1) or executable(*a))
    return made


def ones(*shape):
    return np.ones(shape, "float32")


def places(function, *arguments):
    return [part.place for part in dlt.explain(function, *arguments).parts]


@pytest.mark.parametrize(
    "flags", [{"mode": "FAST_COMPILE"}, {"optimizer": "None"}, {"linker": "py"}, {"profile": True}]
)
def test_the_users_choice_of_mode_wins(monkeypatch, flags):
    monkeypatch.setattr(theano.compile.mode, "instantiated_default_mode", None)
    assert type(theano.compile.get_default_mode()) is not theano.Mode
    with theano.change_flags(**flags):
        assert type(theano.compile.get_default_mode()) is theano.Mode


def test_only_the_operation_without_a_kernel_is_left_to_theano(rng):
    x, W = T.fmatrix(), theano.shared(ones(4, 3))
    function = theano.function([x], T.sort(T.dot(x, W) * 2, 0) + 1, updates=[(W, W + 1)])
    rows = rng.random((5, 4), "float32")
    explanation = dlt.explain(function, rows)
    assert [part.place for part in explanation.parts] == ["kernels", "Theano Python", "kernels"]
    assert all(part.seconds > 0 for part in explanation.parts)
    assert "Sort" in str(explanation) and "matrix product" in str(explanation)
    np.testing.assert_allclose(function(rows), np.sort(rows @ ones(4, 3) * 2, 0) + 1, 1e-6)
    assert (W.get_value() == 2).all()  # the trials left no trace
    assert dlt.explain(function).parts[0].seconds > 0


def test_explain_takes_a_function_in_any_mode():
    x = T.fvector()
    function = theano.function([x], x + 1, mode="FAST_COMPILE")
    assert "give arguments" in str(dlt.explain(function))
    assert set(places(function, ones(3))) == {"Theano Python"}
    with pytest.raises(dlt.DltError, match="theano.function"):
        dlt.explain(print)


def test_operations_that_the_user_put_in_place_are_honoured():
    x = T.fvector()
    doubled = add_inplace(x, np.float32(1))
    with theano.change_flags(cxx=""):
        function = theano.function([theano.In(x, mutable=True)], doubled, accept_inplace=True)
    function(given := ones(3))
    assert (given == 2).all()


def test_random_streams_keep_their_numbers():
    def draws(mode):
        x = T.fmatrix()
        mask = T.shared_randomstreams.RandomStreams(1).binomial(x.shape, dtype="float32")
        function = theano.function([x], T.tanh(x) * mask > 0, mode=mode)
        return [function(ones(4, 9)) for _ in range(3)]

    np.testing.assert_equal(draws(None), draws("FAST_COMPILE"))


def test_a_branch_that_is_not_taken_does_not_run():
    x, i, flag = T.fvector(), T.lvector(), T.iscalar()
    function = theano.function([x, i, flag], 2 * ifelse(flag, x[i].sum(), x.sum()))
    assert function(ones(3), [7], 0) == 6
    assert function(ones(3), [0, 1], 1) == 4
    with pytest.raises(IndexError):
        function(ones(3), [7], 1)


def test_the_tutorials_loop_over_slices_needs_no_plan_for_each(plans, rng):
    data, index, x = rng.random((50, 7), "float32"), T.lscalar(), T.fmatrix()
    total = theano.shared(np.zeros(7, "float32"))
    givens = {x: theano.shared(data)[index * 5 : (index + 1) * 5]}
    step = theano.function([index], x.shape[0], updates={total: total + x.mean(0)}, givens=givens)
    assert [step(number) for number in range(10)] == [5] * 10
    np.testing.assert_allclose(total.get_value(), data.sum(0) / 5, 1e-6)
    assert len(plans) == 2  # as far as the slice's length, and the whole
    assert places(step, 0) == ["kernels"]


def test_slices_with_any_bounds_at_run_time(on_kernels, rng):
    x, a, b = T.ftensor3(), T.lscalar(), T.iscalar()
    outputs = [x[a:b], x[1:, b:, :a], T.inc_subtensor(x[:, a:b], 1), T.grad(x[a:b].sum(), x)]
    function, values = on_kernels([x, a, b], outputs), rng.random((5, 4, 3), "float32")
    for i, j in rng.integers(-7, 8, (40, 2)).tolist():
        added, picked = values.copy(), np.zeros_like(values)
        added[:, i:j] += 1
        picked[i:j] = 1
        wanted = [values[i:j], values[1:, j:, :i], added, picked]
        np.testing.assert_equal(function(values, i, j), wanted)


def test_a_ring_buffer_is_written_in_place_and_its_index_checked(on_kernels):
    ring, place, row = theano.shared(ones(500, 40)), theano.shared(497), T.fvector()
    updates = [(ring, T.set_subtensor(ring[place], row)), (place, place + 1)]
    push = on_kernels([row], [ring[place - 1, 0]], updates)
    assert [push(ones(40) * n)[0] for n in (2, 3, 4)] == [1, 2, 3]
    with pytest.raises(IndexError):
        push(ones(40))
    assert ring.get_value()[-4:, 9].tolist() == [1, 2, 3, 4] and place.get_value() == 500
    assert push.fn.tail._arena.size < 5000


def test_a_hundred_lengths_are_each_planned_once(plans):
    x = T.fmatrix()
    function = theano.function([x], T.sum(T.dot(x, x.T) + 1))
    for length in [*range(1, 101)] * 2:
        assert function(ones(length, 3)) == 4 * length**2
    assert len(plans) == 100


def test_copies_and_pickles_of_a_function_work():
    step, total, other = T.fscalar(), theano.shared(ones(2)), theano.shared(ones(2))
    function = theano.function([step], total.sum(), updates=[(total, total + step)])
    assert function.copy(delete_updates=True)(5) == [2]
    function.copy(swap={total: other})(2)
    restored = pickle.loads(pickle.dumps(function))
    assert [restored(1), restored(1), function(0)] == [2, 4, 2]
    assert other.get_value().tolist() == [3, 3]


def test_outputs_are_arrays_of_their_own():
    x, W = T.fvector(), theano.shared(ones(3))
    function = theano.function([x], [x, W, x + 1, x + 1], updates=[(W, W + x)])
    given = ones(3)
    arrays = [given, *function(given), *function(given), W.get_value(borrow=True)]
    assert [array[0] for array in arrays] == [1, 1, 1, 2, 2, 1, 2, 2, 2, 3]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])


def test_none_is_a_value_only_for_what_is_not_read():
    x, last = T.fvector(), T.fvector()
    remember = theano.function([x, theano.In(last, update=x * 2, value=ones(1))], [])
    remember.input_storage[1].storage[0] = None
    remember(ones(3))
    assert remember[last].tolist() == [2, 2, 2]
    with pytest.raises(TypeError, match="None"):
        remember(None)


def test_an_update_may_change_the_shape():
    values = theano.shared(ones(2))
    compile_graph([], [], [(values, T.concatenate([values, values[-1:] * 2]))]).repeat(3)
    assert values.get_value().tolist() == [1, 1, 2, 4, 8]


@pytest.mark.parametrize("offset", [0, 16])
def test_writes_through_a_borrowed_array_are_seen(offset):
    memory = np.zeros(4000, "uint8")
    lent = np.ndarray((3, 50), "float32", memory, -memory.ctypes.data % 64 + offset)
    total = theano.function([], theano.shared(lent, borrow=True).sum())
    assert total() == 0
    lent[:] = 1
    assert total() == 150


def test_a_borrowed_value_is_in_c_order_after_training():
    W = theano.shared(ones(20, 10))
    step = compile_graph([], [], [(W, W + 1)])
    for count in (1, 20, 1):
        step.repeat(count)
        assert W.get_value().sum() == 200 * (count + 1)
        W.get_value(borrow=True).ravel()[:] = 1


def test_variables_and_arguments_that_share_memory():
    online, target, x = theano.shared(ones(4)), theano.shared(ones(4)), T.fvector()
    target.set_value(online.get_value(borrow=True), borrow=True)
    sync = theano.function([], [], updates=[(target, online)])
    sync()
    online.set_value(np.arange(4, dtype="float32"))
    sync()
    assert target.get_value().tolist() == [0, 1, 2, 3]

    counts, y = theano.shared(np.arange(99, dtype="float32")), T.fvector()
    add = theano.function([x, y], x.sum(), updates=[(counts, counts + y)])
    add(ones(1), np.zeros(99, "float32")[::-1])
    add(ones(1), counts.get_value(borrow=True)[::-1])
    assert (counts.get_value() == 98).all()


@pytest.mark.parametrize("compile_", [theano.function, compile_graph])
def test_clones_of_a_variable_share_its_value(compile_):
    mean = theano.shared(ones(3))
    running = theano.clone(mean, share_inputs=False)
    function = compile_([], [mean * 2], updates=[(running, running + mean)])
    assert [function()[0][0] for _ in range(3)] == [2, 4, 8]


@pytest.mark.parametrize("check", ["index", "assert"])
def test_a_call_that_raises_changes_nothing(check):
    table, steps, i = theano.shared(ones(3, 2)), theano.shared(0), T.ivector()
    picked = table[i] if check == "index" else T.opt.Assert()(table, i.max() < 3)
    updates = [(steps, steps + 1), (table, table + picked.sum(0))]
    function = theano.function([i], [], updates=updates)
    with pytest.raises(IndexError if check == "index" else AssertionError):
        function([0, 9])
    assert steps.get_value() == 0 and (table.get_value() == 1).all()


def test_packed_records_and_python_numbers_as_arguments():
    x, n = T.fmatrix(), T.lscalar()
    records = np.zeros(2, [("label", "u1"), ("x", "f4", 2)])
    records["x"] = [[1, 2], [3, 4]]
    function = compile_graph([x, n], [x * n])
    assert function(records["x"], 2)[0].tolist() == [[2, 4], [6, 8]]
    with pytest.raises(TypeError):
        function(np.ones((2, 2)), 2)  # it would lose precision
    with pytest.raises(TypeError, match="not aligned"):  # as it is on Theano's own code
        theano.function([x], x * 2)(records["x"])


def test_a_whole_number_is_taken_only_where_it_fits_exactly():
    small, real = T.bscalar(), T.fscalar()
    function = theano.function([small, real], small * real)
    assert function(np.int64(-3), 2**24) == -3 * 2**24
    for arguments in [(128, 1), (np.uint64(2**63), 1), (1, 2**24 + 1), (2**70, 1)]:
        with pytest.raises((TypeError, OverflowError)):
            function(*arguments)


def test_numbers_at_the_edges():
    v, m, a, b = T.fvector(), T.fmatrix(), T.bscalar(), T.bscalar()
    long = np.full(10**7, 0.1, "float32")
    sums = theano.function([v], [T.dot(v, v), T.sum(v, acc_dtype="float32")])(long)
    np.testing.assert_allclose(sums, [1e5, 1e6], 1e-5)
    assert theano.function([v], 1 / abs(v))(np.float32([-0.0])) == np.inf
    assert theano.function([m, a, b], T.dot(m, m) * a * b)(ones(1, 1), 100, 100) == 10_000


def test_threads_can_share_a_function():
    x = T.fmatrix()
    function = theano.function([x], T.dot(x, x.T).max())
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: function(ones(200, n)), range(1, 80))) == [*range(1, 80)]


def test_test_values_are_not_asked_of_the_kernels():
    x = T.fvector()
    sums, _ = theano.scan(lambda term, total: total + term, x, T.zeros((), "float32"))
    function = theano.function([x], sums.argmax())
    with theano.change_flags(compute_test_value="raise"):
        assert function(ones(4)) == 3


def test_indexing_a_table_takes_no_copy_of_it(rng):
    values = rng.random((900, 500), "float32")
    table, i = theano.shared(values.copy()), T.lvector()
    twice = T.inc_subtensor(T.inc_subtensor(table[i], 1)[i + 1], 2)
    function = theano.function([i], [table[i, i], table[:, i]], updates=[(table, twice)])
    rows = np.array([7, -2])
    np.testing.assert_equal(function(rows), [values[rows, rows], values[:, rows]])
    assert (table.get_value() - values)[[6, 7, 8], 0].round().tolist() == [0, 1, 2]
    assert function.fn.tail._arena.size < values.nbytes / 10


def test_a_plain_step_on_an_embedding_touches_only_the_rows_that_were_picked():
    E, words = theano.shared(ones(900, 500)), T.lvector()
    step = theano.function([words], updates=[(E, E - 0.25 * T.grad(T.sum(E[words] ** 2), E))])
    step([7, -1, 7])
    assert E.get_value()[[6, 7, 899], 3].tolist() == [1, 0, 0.5]
    assert step.fn.tail._arena.size < 20_000


def test_threads_can_compile_at_once():
    compiler, results = theano.config.cxx, {}

    def work(n):
        x = T.fvector()
        results[n] = theano.function([x], T.sum(T.exp(x * 0) * n + x))(ones(2))

    threads = [threading.Thread(target=work, args=(n,)) for n in range(2, 6)]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    assert results == {n: 2 * n + 2 for n in range(2, 6)} and theano.config.cxx == compiler


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_a_call_can_call():
    x, rows = T.fmatrix(), ones(300, 300)
    function = compile_graph([x], [T.dot(x, x)])
    function(rows)
    with function.lock:  # as another thread would hold it
        if not (child := os.fork()):
            signal.alarm(20)
            os._exit(int(function(rows)[0][0, 0] != 300))
    assert os.waitpid(child, 0)[1] == 0


OUTLIVES = """
import threading, time, numpy as np, dlt, theano, theano.tensor as T
x = T.fmatrix()
square = theano.function([x], T.dot(x, x))

def work():
    threading.main_thread().join()
    time.sleep(0.1)
    print(square(np.ones((300, 300), "float32"))[0, 0])

threading.Thread(target=work).start()
"""


def test_a_thread_that_outlives_the_main_one(python):
    assert python("-c", OUTLIVES).json == 300
