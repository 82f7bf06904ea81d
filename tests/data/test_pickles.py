import collections
import gzip
import pickle

import numpy as np
import pytest

import dlt


def pairs():
    rng = np.random.RandomState(0)
    return [[rng.rand(n, 5).astype("float32"), np.arange(n) % 2] for n in (12, 6, 4)]


@pytest.fixture
def load(tmp_path):
    def run(content, name="data.pkl"):
        (tmp_path / name).write_bytes(content if type(content) is bytes else pickle.dumps(content))
        return dlt.load_dataset(tmp_path / name)

    return run


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_protocol_and_memory_layout(load, protocol, pack):
    given = pairs()
    given[0][0] = np.asfortranarray(given[0][0])
    given[1] = [given[1][0].astype(">f8"), given[1][1].astype("uint8")]
    given[2][1] = given[2][1].tolist()
    data = load(pack(pickle.dumps(given, protocol)))
    for split, (x, y) in zip((data.train, data.valid, data.test), pairs(), strict=True):
        np.testing.assert_array_equal(split.x.get_value(), x)
        np.testing.assert_array_equal(split.labels(), y)


def test_numpy_2_names(load):
    content = pickle.dumps(pairs(), 2).replace(b"numpy.core", b"numpy._core")
    np.testing.assert_array_equal(load(content).train.arrays[0], pairs()[0][0])


@pytest.mark.parametrize("dtype", [object, "U3", "S3"])
def test_text_labels(load, dtype):
    given = [(x, np.array(["cat", "dog"], dtype)[y]) for x, y in pairs()]
    assert load(given).class_names == ["cat", "dog"]


def test_other_globals_are_named_and_never_run(load, tmp_path):
    with pytest.raises(dlt.DltError, match="names os.mkdir"):
        load(f"cos\nmkdir\n(V{tmp_path / 'made'}\ntR.".encode())
    assert not (tmp_path / "made").exists()
    with pytest.raises(dlt.DltError, match="names collections.OrderedDict"):
        load(collections.OrderedDict())


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "is empty"),
        (pickle.dumps(pairs())[:-200], "truncated"),
        (gzip.compress(pickle.dumps(pairs()))[:-200], "truncated"),
        (gzip.compress(pickle.dumps(pairs()))[:-4], "truncated"),
        (b"\n<!DOCTYPE html><html>Not found</html>", "HTML page"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"\x80\x04\x8e" + (2**42).to_bytes(8, "little"), "claims more|truncated"),
        (pairs()[:2], "layout.*list of 2 items"),
        ({"x": 1}, "layout.*dict"),
        (np.zeros((3, 2)), "layout.*single array"),
        ([(1, 2)] * 3, "must hold NumPy arrays"),
    ],
    ids=range(11),
)
def test_bad_files(load, content, message):
    with pytest.raises(dlt.DltError, match=message):
        load(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(dlt.DltError, match="gone.pkl.gz does not exist"):
        dlt.load_dataset(tmp_path / "gone.pkl.gz")


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda x, y: (x[:0], y[:0]), "validation split.*is empty"),
        (lambda x, y: (np.where(x == x[3, 1], np.nan, x), y), "row 3 of the validation.*NaN"),
        (lambda x, y: (x, y[:-1]), "6 rows but 5 labels"),
        (lambda x, y: (x, y / 2), "whole numbers.*row 1 .* has 0.5"),
        (lambda x, y: (x[:, :4], y), r"shape \(4,\), but the training split \(5,\)"),
        (lambda x, y: (x, None), "validation split.*no labels"),
    ],
)
def test_bad_splits(load, spoil, message):
    train, valid, test = pairs()
    with pytest.raises(dlt.DltError, match=message):
        load(pickle.dumps((train, spoil(*valid), test), 2))


def test_damage_anywhere_is_an_error_of_ours_or_harmless(load):
    content, rng, refused = pickle.dumps(pairs(), 4), np.random.RandomState(0), 0
    for cut in rng.randint(len(content), size=100):
        try:
            load(content[:cut] + content[cut + 1 :])
        except dlt.DltError:
            refused += 1
    assert refused > 90
