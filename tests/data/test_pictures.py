import numpy as np
import pytest
from PIL import Image

import dlt
from dlt.data.formats import pictures


@pytest.fixture
def folder(tmp_path):
    """Pictures that are light at the top or at the left, in mixed sizes, modes and formats."""
    kinds = [("L", "png"), ("RGB", "JPG"), ("RGBA", "png"), ("P", "gif"), ("CMYK", "jpeg")]
    for name in ("left", "top"):
        (tmp_path / "set" / name).mkdir(parents=True)
        for i in range(15):
            pixels = np.zeros((16 + 2 * i, 24 + 2 * i), "uint8")
            pixels[np.s_[: 8 + i] if name == "top" else np.s_[:, : 12 + i]] = 150 + 5 * i
            mode, suffix = kinds[i % 5]
            Image.fromarray(pixels).convert(mode).save(tmp_path / "set" / name / f"{i}.{suffix}")
    (tmp_path / "set/.ipynb_checkpoints").mkdir()
    for stray in (".DS_Store", "top/._0.png", "top/Thumbs.db"):
        (tmp_path / "set" / stray).write_bytes(b"\0stray")
    return tmp_path / "set"


def test_a_mixed_folder_trains_and_predicts(folder, cli):
    data = dlt.load_dataset(folder)
    assert (data.image_shape, data.class_names) == ((3, 30, 38), ["left", "top"])
    assert "30 pictures" in data.describe() and "Thumbs.db" in data.describe()
    run = cli("train", "logreg", "--data", folder, "--out", "run", "--json", "--no-plots")
    assert run.json["test_error"] == 0
    lines = cli("predict", "run", folder / "top", folder / "left/1.JPG").out.splitlines()
    assert [line.split("\t")[1] for line in lines] == ["top"] * 15 + ["left"]


@pytest.mark.parametrize("keep", [0, 60, -40])
def test_a_damaged_picture_is_named(folder, keep):
    path = folder / "top/11.JPG"
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(dlt.DltError, match="top/11.JPG is damaged"):
        dlt.load_dataset(folder)


def test_a_class_without_pictures_is_named(folder):
    (folder / "right").mkdir()
    with pytest.raises(dlt.DltError, match="right holds no pictures"):
        dlt.load_dataset(folder)


def test_too_many_pixels(folder, monkeypatch):
    monkeypatch.setattr(pictures, "MAX_PIXELS", 2000)
    with pytest.raises(dlt.DltError, match="larger than the limit of 2,000 pixels"):
        dlt.load_dataset(folder)


def test_split_folders_are_kept_and_numerals_are_numbers(tmp_path):
    for split, count in [("train", 6), ("Test", 2)]:
        for label in (2, 10):
            (tmp_path / split / str(label)).mkdir(parents=True)
            for i in range(count):
                deep = np.full((200, 100), 257 * 10 * label, "uint16")
                Image.fromarray(deep).save(tmp_path / split / str(label) / f"{i}.png")
    data = dlt.load_dataset(tmp_path)
    assert (data.schema.classes, data.image_shape) == ((2, 10), (1, 64, 32))
    assert [len(data.train), len(data.valid), len(data.test)] == [10, 2, 4]
    x, y = data.test.arrays
    np.testing.assert_array_equal(x[:, 0] * 65536, 257 * np.array([20, 100])[y])


def save_classes(folder, make, suffix="png", classes=("a", "b"), **options):
    for k, name in enumerate(classes):
        (folder / name).mkdir(parents=True)
        for i in range(6):
            Image.fromarray(make(k, i)).save(folder / name / f"{i}.{suffix}", **options)


@pytest.mark.parametrize(
    "dtype, suffix, step, unit",
    [("uint16", "png", 1, 256), ("uint16", "tif", 301, 4096), ("float32", "tif", 0.125, 1.375)],
)
def test_deep_pictures_keep_their_levels_on_one_scale(tmp_path, dtype, suffix, step, unit):
    def make(k, i):
        return (np.array([[6 * k + i, 11 * k]] * 2) * step).astype(dtype)

    save_classes(tmp_path, make, suffix)
    data = dlt.load_dataset(tmp_path)
    levels = np.concatenate([s.arrays[0][:, 0] for s in (data.train, data.valid, data.test)])
    np.testing.assert_allclose(np.sort(levels), np.arange(12) * step / unit, rtol=1e-6)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_the_size_is_that_of_the_upright_pictures(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    save_classes(tmp_path, lambda k, i: np.full((10, 30), 99 * k, "uint8"), suffix, exif=exif)
    assert dlt.load_dataset(tmp_path).image_shape == (1, 30, 10)


def grey(k, i):
    return np.full((4, 4), 99 * k + i, "uint8")


def test_split_folders_are_not_classes(tmp_path):
    for split in ("set/seg_train/seg_train", "set/Test Set", "folds/one", "folds/two"):
        save_classes(tmp_path / split, grey)
    data = dlt.load_dataset(tmp_path / "set")
    assert data.class_names == ["a", "b"] and len(data.test) == 12
    with pytest.raises(dlt.DltError, match="may be a split and not a class"):
        dlt.load_dataset(tmp_path / "folds")
    save_classes(tmp_path / "vehicles", grey, classes=("bus", "train"))
    assert dlt.load_dataset(tmp_path / "vehicles").class_names == ["bus", "train"]


def test_a_test_folder_without_classes_is_set_aside(tmp_path):
    save_classes(tmp_path / "train", grey)
    save_classes(tmp_path, grey, classes=["test"])
    assert "ignoring the test split" in dlt.load_dataset(tmp_path).describe()
