"""Data that passes through its shared variables a chunk at a time."""

import tracemalloc

import numpy as np
import pytest

import dlt
from dlt.data import split as split_module


def problem(n_rows):
    rng = np.random.RandomState(n_rows)
    return rng.rand(n_rows, 6).astype("float32"), rng.randint(3, size=n_rows)


def fit(train, valid=None, **settings):
    model = dlt.LogisticRegression(train.n_features, 3)
    history = dlt.train(model.objective(), train, valid, progress=False, **settings)
    return model, history.records


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("chunk_rows", [1, 10, 37, 1000])
def test_chunks_give_the_result_of_resident_data(chunk_rows, shuffle):
    def run(chunk_rows):
        splits = (dlt.shared_dataset(problem(n_rows), chunk_rows) for n_rows in (103, 41))
        return fit(*splits, batch_size=10, epochs=3, shuffle=shuffle)

    (model, records), (expected_model, expected) = run(chunk_rows), run(None)
    np.testing.assert_array_equal(model.W.get_value(), expected_model.W.get_value())
    assert [r.valid_error for r in records] == [r.valid_error for r in expected]
    assert [r.cost for r in records] == pytest.approx([r.cost for r in expected], rel=1e-12)


def test_a_chunk_holds_whole_minibatches():
    x, y = problem(103)
    split = dlt.shared_dataset((x, y), chunk_rows=37)
    seen = [split.x.get_value()[order] for order in split.chunks(np.arange(103), batch_size=10)]
    assert [len(chunk) for chunk in seen] == [30, 30, 30, 13]
    np.testing.assert_array_equal(np.concatenate(seen), x)


@pytest.mark.parametrize(("free", "chunked"), [(None, False), (10**6, False), (4000, True)])
def test_data_is_chunked_only_if_it_would_crowd_the_device(free, chunked, monkeypatch):
    monkeypatch.setattr(split_module, "free_memory", lambda: free)
    split = dlt.shared_dataset(problem(200))
    assert (split.chunk_rows is not None) == chunked
    assert split.x.get_value().nbytes <= (free or np.inf)


@pytest.mark.parametrize("chunk_rows", [0, -5, 2.5])
def test_a_bad_chunk_size_is_named(chunk_rows):
    with pytest.raises(dlt.DltError, match="chunk_rows"):
        dlt.shared_dataset(problem(20), chunk_rows)


def test_ten_mnists_in_a_mapped_file_take_a_few_chunks_of_memory(tmp_path):
    n_rows, chunk_rows = 500_000, 6000
    fit(dlt.shared_dataset(problem(20)), epochs=1)  # leave compiling out of the count
    x = np.memmap(tmp_path / "x", "uint8", "w+", shape=(n_rows, 28, 28))
    y = np.arange(n_rows, dtype="uint8") % 3
    x[:, 0, 0] = y == 1
    x[:, 0, 1] = y == 2
    tracemalloc.start()
    try:
        split = dlt.shared_dataset((x, y), chunk_rows)
        _, (record,) = fit(split, batch_size=600, epochs=1, learning_rate=1)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert record.cost < 0.1
    assert peak < 4 * chunk_rows * 784 * 4
