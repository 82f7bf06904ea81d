"""Data sets in the layouts in which they are published."""

import gzip
import pickle
import struct

import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import csc_matrix

import dlt


def save_idx(path, array):
    code = {"uint8": 8, ">i4": 12}[str(array.dtype)]
    header = struct.pack(f">4B{array.ndim}I", 0, 0, code, array.ndim, *array.shape)
    path.write_bytes(gzip.compress(header + array.tobytes()))


def kmnist(folder, split, x, y):
    np.savez_compressed(folder / f"kmnist-{split}-imgs.npz", x)
    np.savez_compressed(folder / f"kmnist-{split}-labels.npz", y)


def qmnist(folder, split, x, y):
    save_idx(folder / f"qmnist-{split}-images-idx3-ubyte.gz", x)
    facts = np.column_stack([y, np.ones((len(y), 7))]).astype(">i4")
    save_idx(folder / f"qmnist-{split}-labels-idx2-int.gz", facts)


def emnist(folder, split, x, y):
    save_idx(folder / f"emnist-digits-{split}-images-idx3-ubyte.gz", x.swapaxes(1, 2))
    save_idx(folder / f"emnist-digits-{split}-labels-idx1-ubyte.gz", y)


def wrapped_and_unpacked(folder, split, x, y):
    (raw := folder / "MNIST/raw").mkdir(parents=True, exist_ok=True)
    for name, array in [(f"{split}-images-idx3-ubyte", x), (f"{split}-labels-idx1-ubyte", y)]:
        save_idx(raw / f"{name}.gz", array)
        unpacked = gzip.decompress((raw / f"{name}.gz").read_bytes())
        (raw / name.replace("-idx", ".idx")).write_bytes(unpacked)


def tables(folder, split, x, y):
    np.savetxt(folder / f"mnist_{split}.csv", np.column_stack([y, x.reshape(-1, 784)]), "%d", ",")


@pytest.mark.parametrize("save", [kmnist, qmnist, emnist, wrapped_and_unpacked, tables])
def test_layouts_of_digits(tmp_path, digits, save):
    x, y = digits
    save(tmp_path, "train", x[:60], y[:60])
    save(tmp_path, "test", x[60:80], y[60:80])
    data = dlt.load_dataset(tmp_path)
    assert data.image_shape == (1, 28, 28) and len(data.train) == 50
    for test in (data.test, dlt.load_test_split(tmp_path, data.schema)):
        np.testing.assert_array_equal(test.arrays[0], x[60:80].reshape(-1, 784) / 256)
        np.testing.assert_array_equal(test.labels(), y[60:80])


def test_cifar(tmp_path):
    x = np.random.RandomState(0).randint(256, size=(18, 3072)).astype("uint8")
    for i, name in enumerate(["data_batch_1", "data_batch_2", "test_batch"]):
        batch = {b"data": x[6 * i : 6 * i + 6], b"labels": [0, 1] * 3, b"filenames": [b"a"] * 6}
        (tmp_path / name).write_bytes(pickle.dumps(batch, 2))
    (tmp_path / "readme.html").write_text("<html>")
    data = dlt.load_dataset(tmp_path)
    assert data.image_shape == (3, 32, 32)
    np.testing.assert_array_equal(data.train.arrays[0], x[:10] / 256)


@pytest.mark.parametrize("examples_last", [False, True])
def test_matlab(tmp_path, examples_last):
    x, y = (
        np.random.RandomState(0).randint(256, size=(24, 6, 5, 3), dtype="uint8"),
        np.arange(24) % 2,
    )
    savemat(tmp_path / "a.mat", {"X": np.moveaxis(x, 0, -1) if examples_last else x, "y": y})
    np.savez(tmp_path / "a.npz", x=x, y=y)
    ours, expected = (dlt.load_dataset(tmp_path / name) for name in ("a.mat", "a.npz"))
    assert ours.schema == expected.schema
    (tmp_path / "a.mat").write_bytes((tmp_path / "a.mat").read_bytes()[:300])
    with pytest.raises(dlt.DltError, match="a.mat"):
        dlt.load_dataset(tmp_path / "a.mat")


def test_matlabs_sparse_matrices_and_cell_arrays(tmp_path):
    x, y = np.eye(4)[np.arange(24) % 4], np.array(["cat", "dog"] * 12, object)
    savemat(tmp_path / "a.mat", {"X_train": csc_matrix(x), "y_train": y, "X_test": x, "y_test": y})
    data = dlt.load_dataset(tmp_path / "a.mat")
    np.testing.assert_array_equal(data.train.arrays[0], x[:20])
    assert data.class_names == ["cat", "dog"]


def test_a_pickle_with_lists_of_rows(tmp_path, digits):
    x, y = digits[0][:30].reshape(-1, 784) / 256, digits[1][:30]
    pairs = [(list(x), list(y)), (x.tolist(), y.tolist()), (x, y)]
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(pairs))
    data = dlt.load_dataset(tmp_path / "a.pkl")
    for split in (data.train, data.valid):
        np.testing.assert_array_equal(split.arrays[0], x)
        np.testing.assert_array_equal(split.labels(), data.test.labels())


def test_a_folder_of_several_data_sets_names_them(tmp_path):
    for name in ("iris.csv", "wine.csv"):
        (tmp_path / name).write_text("a,label\n1,2\n")
    with pytest.raises(dlt.DltError, match="give one of .*iris.csv.*wine.csv"):
        dlt.load_dataset(tmp_path)
