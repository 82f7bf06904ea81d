"""Running a notebook's cell again must not pile up copies of the data."""

import gc
import weakref

import by_hand
import pytest

import dlt


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def test_data_is_freed_with_its_split_though_the_model_lives_on(no_collector):
    model, split = dlt.LogisticRegression(6, 3), dlt.shared_dataset(by_hand.blobs(30))
    rows = weakref.ref(split.arrays[0])
    history = dlt.train(model.objective(), split, split, epochs=2, progress=False)
    assert dlt.evaluate(model, split) == history.valid_error
    del split
    assert rows() is None
