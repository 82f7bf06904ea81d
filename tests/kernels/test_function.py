"""Binding, updates in place, threads, and what happens where no kernel applies."""

import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dlt
from dlt.compiler import compile_graph
from dlt.engine.function import TheanoFunction
from dlt.kernels.function import KernelFunction

import theano.tensor as T


def test_all_updates_see_the_old_values(on_kernels, variable):
    a, b, c, d = (variable(30, 30) for _ in range(4))
    old = [v.get_value() for v in (a, b, c, d)]
    updates = [(a, b), (b, a + 1), (c, c.T + 1), (d, d + T.dot(d, a))]
    (output,) = on_kernels([], [b], updates)()
    np.testing.assert_equal(output, old[1])
    wanted = [old[1], old[0] + 1, old[2].T + 1, old[3] + old[3] @ old[0]]
    np.testing.assert_allclose([v.get_value() for v in (a, b, c, d)], wanted, atol=1e-5)


def test_passes_over_large_arrays_run_as_one_chain(on_kernels, variable):
    W, mean, square, g = (variable(700, 130) for _ in range(4))
    old = [v.get_value() for v in (W, mean, square, g)]

    def adam(W, mean, square, g):
        mean, square = (mean + g) / 2, (abs(square) + g * g) / 2
        return [W - mean / (1 + square), mean, square, g[::-1] + W]

    step = on_kernels([], [], zip((W, mean, square, g), adam(W, mean, square, g), strict=True))
    step.repeat(2)
    got = [v.get_value() for v in (W, mean, square, g)]
    np.testing.assert_allclose(got, adam(*adam(*old)), atol=1e-5)


def test_set_value_is_seen_and_the_users_array_is_left_alone(on_kernels, variable, rng):
    W = variable(4, 40)
    step = on_kernels([], [], [(W, W * 2)])
    step.repeat(3)
    for shape in [(4, 40), (3, 16)]:
        start = rng.standard_normal(shape, "float32")
        kept = start.copy()
        W.set_value(start)
        step.repeat(2)
        np.testing.assert_equal(W.get_value(), kept * 4)
        np.testing.assert_equal(start, kept)


def test_rows_are_picked_like_numpys_and_bounds_are_checked(on_kernels, variable):
    data, rows = variable(9, 50), T.lvector()
    take = on_kernels([rows], [data[rows]])
    with pytest.raises(IndexError):
        take(np.array([0, 9, 1]))
    np.testing.assert_equal(take(np.array([8, -9, 3]))[0], data.get_value()[[8, -9, 3]])


def test_rows_that_are_read_where_they_lie_are_never_written(on_kernels, variable):
    data, total, rows, start = variable(40, 300), variable(3, 300), T.lvector(), T.lscalar()
    taken, window = data[rows], data[start : start + 3]
    outputs = [taken, window, T.inc_subtensor(taken[0], 1), T.inc_subtensor(window[0], 1)]
    step = on_kernels([rows, start], outputs, [(total, taken * 2 + window)])
    x = data.get_value()
    for picked in ([4, 5, 6], [4, 6, 5], [37, 38, 39], [-1, 0, 1], [7, 7, 7], [0, 1, 2]):
        got = step(np.array(picked), np.array(first := picked[1] % 30))
        both = [x[picked], x[first : first + 3]]
        np.testing.assert_equal(got, [*both, *(y + np.eye(3, 1, dtype="f") for y in both)])
        np.testing.assert_equal(total.get_value(), both[0] * 2 + both[1])
        for result in got:
            result[...] = 0
    np.testing.assert_equal(data.get_value(), x)


def test_mismatched_shapes_get_theanos_own_error():
    x, y = T.fvector(), T.fvector()
    with pytest.raises(ValueError, match="dimension mis-match|could not be broadcast"):
        compile_graph([x, y], [x + y])(np.ones(3, "float32"), np.ones(2, "float32"))


def test_the_switch(monkeypatch):
    x, y = T.fvector(), T.fvector()
    monkeypatch.delenv("DLT_KERNELS", raising=False)
    assert isinstance(compile_graph([x, y], [x + y]), KernelFunction)
    monkeypatch.setenv("DLT_KERNELS", "off")
    assert isinstance(compile_graph([x, y], [x + y]), TheanoFunction)
    monkeypatch.setenv("DLT_KERNELS", "perhaps")
    with pytest.raises(dlt.DltError, match="DLT_KERNELS"):
        compile_graph([x, y], [x + y])


def test_python_threads_can_share_a_model(rng):
    model = dlt.DenoisingAutoencoder(784, 500)
    blocks = list(rng.random((12, 200, 784), "float32"))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(
            list(pool.map(model.encode, blocks)), list(map(model.encode, blocks))
        )


@pytest.mark.parametrize(
    "objective",
    [
        lambda: dlt.LogisticRegression(784, 10).objective(l1=0.1, l2=0.1),
        lambda: dlt.MLP(784, [30, 20], 10, "relu").objective(),
        lambda: dlt.LeNet().objective(l2=0.1),
        lambda: dlt.ContractiveAutoencoder(784, 30).objective(),
        lambda: dlt.RBM(784, 30).objective(k=2, persistent_chains=5),
        lambda: dlt.SdA(784, [30, 20], 10).pretraining_objectives()[1],
        lambda: dlt.DBN(784, [30, 20], 10).pretraining_objectives()[1],
    ],
)
def test_every_chapter_runs_wholly_on_the_kernels(on_kernels, monkeypatch, rng, objective):
    monkeypatch.setattr("dlt.kernels.machine.FunctionMaker", None)  # it would compile a head
    data = dlt.shared_dataset((rng.random((10, 784)), np.arange(10)))
    history = dlt.train(objective(), data, data, batch_size=5, epochs=1, progress=False)
    assert np.isfinite(history.records[0].cost)


TRAIN = """
import hashlib, numpy as np, dlt
rng = np.random.default_rng(0)
data = dlt.shared_dataset((rng.random((200, 784)), rng.integers(0, 10, 200)))
model = dlt.MLP(784, 500, 10)
history = dlt.train(model.objective(l2=1e-4), data, batch_size=20, epochs=3, progress=False)
print(history.records[-1].cost, hashlib.sha256(model.params[0].get_value().tobytes()).hexdigest())
"""


def train_with(**environment):
    command = [sys.executable, "-c", TRAIN]
    run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    cost, digest = run.stdout.split()
    return float(cost), digest


def test_results_do_not_depend_on_the_number_of_threads():
    assert train_with(OMP_NUM_THREADS="1") == train_with(OMP_NUM_THREADS="2")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_processors_without_avx512_run_the_same_code():
    cost, _ = train_with(DLT_CPU_NAME="haswell", DLT_CPU_FEATURES="+avx2,+fma")
    assert cost == pytest.approx(train_with()[0], rel=1e-5)


OTHER_TILES = """
from dlt.kernels import processor
# LLVM splits the vectors that this processor lacks.
processor.CPU = processor.AVX512 if processor.CPU is processor.AVX2 else processor.AVX2
import numpy as np, theano, theano.tensor as T
rng = np.random.default_rng(0)
for a, b in (T.fmatrices(2), T.dmatrices(2)):
    product = theano.function([a, b], T.dot(a, b))
    for m, k, n, order in [
        (1, 300, 700, "C"), (1, 300, 700, "F"), (13, 1100, 300, "C"), (70, 30, 131, "C"),
        (20, 200, 10, "C"), (9, 3, 20, "C"),
    ]:
        x, y = (rng.integers(-1, 2, shape).astype(a.dtype) for shape in [(m, k), (k, n)])
        np.testing.assert_equal(product(x, y.copy(order)), x @ y)
"""


def test_products_are_right_in_the_tiles_of_the_other_kind_of_processor(python, tmp_path):
    run = python("-c", OTHER_TILES, flags=f"base_compiledir={tmp_path}")
    assert run.status == 0, run.err
