"""What lives on the device, and what crosses over to the host."""

import numpy as np
import pytest

import dlt
from dlt.data import split as split_module
from dlt.engine import device
from tests.gpu import chapters

import pygpu
import theano
from theano.gpuarray.type import GpuArraySharedVariable


def test_data_and_parameters_are_gpu_arrays():
    split, model = dlt.shared_dataset(chapters.arrays(30, 0)), chapters.MODELS["lenet"]()
    for variable in [split.x, split.y, *model.params]:
        assert isinstance(variable, GpuArraySharedVariable)
        assert isinstance(device.snapshot(variable), pygpu.gpuarray.GpuArray)


def test_further_epochs_move_no_tensor(monkeypatch):
    moved, to_host = [], np.asarray
    filter_ = theano.gpuarray.GpuArrayType.filter_inplace

    def download(value, *args, **kwargs):
        if isinstance(value, pygpu.gpuarray.GpuArray) and value.size > 1:
            moved.append(value.shape)
        return to_host(value, *args, **kwargs)

    def upload(self, value, *args, **kwargs):
        if isinstance(value, np.ndarray) and value.size > 1:
            moved.append(value.shape)
        return filter_(self, value, *args, **kwargs)

    def moves(epochs):
        moved.clear()
        objective = chapters.MODELS["logreg"]().objective()
        dlt.train(objective, train, valid, batch_size=10, epochs=epochs, progress=False)
        return list(moved)

    train, valid = (dlt.shared_dataset(chapters.arrays(23, seed)) for seed in (1, 2))
    monkeypatch.setattr(np, "asarray", download)
    monkeypatch.setattr(theano.gpuarray.GpuArrayType, "filter_inplace", upload)
    assert (23,) in moves(1)  # the order of the rows, which is sent once
    assert moves(3) == moves(1)


def test_nearly_all_of_the_free_memory_counts():
    assert device.free_memory() > 0.9 * theano.gpuarray.get_context(None).free_gmem


def test_data_too_large_for_the_device_is_chunked(monkeypatch):
    monkeypatch.setattr(split_module, "free_memory", lambda: 20_000)
    _, chunked = chapters.run("logreg")
    monkeypatch.undo()
    np.testing.assert_array_equal(chunked["parameters"], chapters.run("logreg")[1]["parameters"])


@pytest.mark.parametrize(
    ("value", "finite"), [(1, True), (1e30, True), (np.nan, False), (-np.inf, False)]
)
def test_all_finite(value, finite):
    array = np.ones((5, 3))
    array[3, 1] = value
    assert device.all_finite(device.snapshot(device.shared_floats(array))) == finite


def test_divergence_stops_the_run():
    x, y = chapters.arrays(30, 0)
    split, objective = dlt.shared_dataset((1e20 * x, y)), chapters.MODELS["logreg"]().objective()
    with pytest.raises(dlt.DivergenceError):
        dlt.train(objective, split, learning_rate=1e20, batch_size=10, progress=False)


def test_the_device_is_reported():
    name = theano.gpuarray.get_context(None).devname.strip()
    assert device.describe_device() == f"{theano.config.device} ({name})"


def test_explain_says_what_goes_back_to_the_host():
    W, x = device.shared_floats(np.ones((3, 4))), theano.tensor.matrix()
    function = theano.function([x], theano.tensor.sort(x.dot(W)), updates=[(W, 2 * W)])
    parts = dlt.explain(function, np.ones((2, 3), x.dtype)).parts
    places = {part.what.partition("{")[0]: part.place for part in parts}
    assert (places["GpuDot22"], places["SortOp"]) == ("GPU", "host")
    assert (W.get_value() == 1).all()
