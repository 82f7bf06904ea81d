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
    np.testing.assert_array_equal(x[:, 0] * 256, np.array([20, 100])[y])
