"""IDX files, NumPy's files, and the limits on size."""

import gzip
import io
import pickle
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest

import dlt
from dlt.data.formats import files


def idx(array, shape=None):
    shape = shape or array.shape
    return struct.pack(f">4B{len(shape)}I", 0, 0, 8, len(shape), *shape) + array.tobytes()


@pytest.fixture
def idx_folder(tmp_path, digits):
    x, y = digits
    (tmp_path / "idx").mkdir()
    for name, content in {
        "train-images-idx3-ubyte.gz": gzip.compress(idx(x[:600])),
        "train-labels.idx1-ubyte": idx(y[:600]),
        "t10k-images-idx3-ubyte": idx(x[600:]),
        "t10k-labels-idx1-ubyte.gz": gzip.compress(idx(y[600:])),
        "._t10k-images-idx3-ubyte": b"left by macOS",
    }.items():
        (tmp_path / "idx" / name).write_bytes(content)
    return tmp_path / "idx"


def test_idx_npz_and_pickle_give_the_same_curve(tmp_path, digits, idx_folder, mnist):
    x, y = digits
    np.savez_compressed(
        tmp_path / "keras.npz", x_train=x[:600], y_train=y[:600], x_test=x[600:], y_test=y[600:]
    )
    rows = mnist.train.arrays[0]
    pairs = [(rows[a:b], y[a:b]) for a, b in [(0, 500), (500, 600), (600, 720)]]
    (tmp_path / "data.pkl").write_bytes(pickle.dumps(pairs))
    curves = []
    for path in (idx_folder, tmp_path / "keras.npz", tmp_path / "data.pkl"):
        data, model = dlt.load_dataset(path), dlt.LogisticRegression(784, 10)
        assert data.schema == mnist.schema
        history = dlt.train(model.objective(), data.train, data.valid, epochs=3, progress=False)
        curves.append([(record.cost, record.valid_error) for record in history.records])
        curves[-1].append(dlt.evaluate(model, data.test))
    assert curves[0] == curves[1] == curves[2]
    assert curves[0][-1] < 0.5


@pytest.mark.parametrize(
    "content, message",
    [
        (idx(np.zeros(9, "uint8"), (2**31, 28, 28)), "claims 1,683,627,180,048 bytes"),
        (idx(np.zeros(999, "uint8"), (120, 28, 28)), "truncated"),
        (b"<html>", "not an IDX file.*html"),
        (idx(np.zeros((7, 28, 28), "uint8")), "7 rows but 120 labels"),
    ],
    ids=range(4),
)
def test_bad_idx_files(idx_folder, content, message):
    (idx_folder / "t10k-images-idx3-ubyte").write_bytes(content)
    with pytest.raises(dlt.DltError, match=message):
        dlt.load_dataset(idx_folder)


def test_idx_images_without_their_labels(idx_folder):
    (idx_folder / "train-labels.idx1-ubyte").unlink()
    with pytest.raises(dlt.DltError, match="no file of labels"):
        dlt.load_dataset(idx_folder)


def test_an_npz_header_that_claims_terabytes(tmp_path):
    header = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": (10**9, 1000)}
    np.lib.format.write_array_header_1_0(header, fields)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(dlt.DltError, match="claims 4,000,000,000,128 bytes"):
        dlt.load_dataset(tmp_path / "a.npz")


@pytest.mark.parametrize("name, start", [("a.pkl.gz", b"\x80\x04"), ("a.csv.gz", b"a,b\n")])
def test_a_gzip_that_expands_past_the_limit_is_refused_in_little_memory(tmp_path, name, start):
    (tmp_path / name).write_bytes(gzip.compress(start) + gzip.compress(b"0" * 2**22) * 250)
    tracemalloc.start()
    try:
        with pytest.raises(dlt.DltError, match="expands past the limit"):
            dlt.load_dataset(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 50 * 2**20
    finally:
        tracemalloc.stop()


def test_an_npz_that_expands_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FREE_EXPANSION", 2**20)
    np.savez_compressed(tmp_path / "a.npz", x=np.zeros((1000, 1000)))
    with pytest.raises(dlt.DltError, match="expands past the limit"):
        dlt.load_dataset(tmp_path / "a.npz")


@pytest.mark.parametrize(
    "arrays, message",
    [
        ({"arr_0": np.eye(9)}, "named x and y.*holds arr_0"),
        ({"x": np.eye(9), "y": np.array([None] * 9)}, "Python objects"),
        ({"x_test": np.eye(9)}, "no training split"),
        ({"x": np.eye(2), "y": [0, 1]}, "too few rows"),
        ({"x": np.arange(9)}, r"shape \(rows, features\)"),
        ({"x": np.eye(9), "y": np.ones((9, 2))}, "row 0 is not one-hot"),
        ({"x": np.eye(30), "y": np.arange(30)}, "30 different labels"),
    ],
)
def test_bad_npz_files(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(dlt.DltError, match=message):
        dlt.load_dataset(tmp_path / "a.npz")


def test_a_truncated_npz(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.eye(9))
    (tmp_path / "a.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:-50])
    with pytest.raises(dlt.DltError, match="truncated"):
        dlt.load_dataset(tmp_path / "a.npz")


@pytest.mark.parametrize("scale", [np.uint8(1), np.float32(1 / 256)])
def test_chunked_arrays_stay_on_disk_and_hold_the_same_rows(tmp_path, digits, scale):
    x, y = digits[0] * scale, digits[1]
    arrays = {"X_train": x[:600], "y_train": y[:600], "X_test": x[600:], "y_test": y[600:]}
    np.savez(tmp_path / "a.npz", **arrays)
    for name, array in arrays.items():
        np.save(tmp_path / name, array)
    for path in (tmp_path / "a.npz", tmp_path):
        rows = dlt.load_dataset(path, chunk_rows=100).train.arrays[0]
        np.testing.assert_array_equal(rows, digits[0][:500].reshape(-1, 784) / 256)
        while isinstance(rows, np.ndarray) and not isinstance(rows, np.memmap):
            rows = rows.base
        assert isinstance(rows, np.memmap)
