"""Pictures and masks, however they are saved, give the data that the plainest files give."""

import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image

import dlt

COLOURS = np.array([[0, 0, 0], [255, 0, 0], [0, 128, 255]], "uint8")
N = 12


@pytest.fixture
def lay_out(tmp_path, scene, put):
    """Saves `N` scenes under the names, after the changes, and returns the folder and them."""

    def save(pictures="images/{}.png", masks="masks/{}.png", picture=None, mask=None, k=2, **how):
        scenes = [scene(i, n_classes=k) for i in range(N)]
        for i, (pixels, classes) in enumerate(scenes):
            put(tmp_path / "data" / pictures.format(i), picture(pixels) if picture else pixels)
            put(tmp_path / "data" / masks.format(i), mask(classes) if mask else classes, **how)
        return tmp_path / "data", *map(np.array, zip(*scenes, strict=True))

    return save


def arrays(data):
    splits = data.train, data.valid, data.test
    return [np.concatenate([split.arrays[i] for split in splits]) for i in (0, 1)]


def assert_holds(data, pictures, classes):
    x, y = arrays(data)
    np.testing.assert_array_equal(x[:, 0], pictures / 256)
    np.testing.assert_array_equal(y, classes)


def with_palette(classes, colours=COLOURS):
    mask = Image.fromarray(classes)
    mask.putpalette(colours.tobytes())
    return mask


def on_glass(classes, colour):
    return np.dstack([np.full((*classes.shape, 3), colour, "uint8"), 255 * classes])


@pytest.mark.parametrize(
    "names",
    [
        ("image/{}.png", "label/{}.png"),
        ("Images/{}.BMP", "Masks/{:03}.PNG"),
        ("{}.png", "{}_mask.png"),
        ("img{}.tif", "mask{}.tif"),
        ("slices/cell_{}.png", "Ground Truth/cell_{}_L.gif"),
        ("seg_data/JPEGImages/a{}.png", "seg_data/SegmentationClass/a{}.png"),
        ("case{}/image.png", "case{}/label.png"),
        ("train/{}_01.png", "train_masks/{}_01_mask.png"),
        ("training/images/{}_training.tif", "training/1st_manual/{}_manual1.png"),
    ],
)
def test_any_layout_is_paired_and_sorted_by_number(lay_out, names):
    folder, pictures, classes = lay_out(*names)
    (folder / "Thumbs.db").write_bytes(b"\0")
    (folder / "._0.png").write_bytes(b"\0")
    data = dlt.load_masks(folder)
    assert [len(split) for split in (data.train, data.valid, data.test)] == [8, 2, 2]
    assert_holds(data, pictures, classes)


def test_a_zip_and_two_stacks_and_two_folders_hold_the_same(lay_out, put, tmp_path):
    folder, pictures, classes = lay_out("a/{}.png", "b/{}.png")
    assert_holds(dlt.load_masks(folder / "a", folder / "b"), pictures, classes)
    assert_holds(dlt.load_masks(folder, folder / "b"), pictures, classes)
    (folder / "b").rename(folder / "labels")
    assert_holds(dlt.load_masks(shutil.make_archive(folder, "zip", folder)), pictures, classes)
    volume = put(tmp_path / "stacks/train-volume.tif", list(pictures))
    labels = put(tmp_path / "stacks/train-labels.tif", list(classes))
    put(tmp_path / "stacks/test-volume.tif", list(pictures[:3]))
    assert_holds(dlt.load_masks(volume, labels), pictures, classes)
    assert_holds(data := dlt.load_masks(tmp_path / "stacks"), pictures, classes)
    assert "test-volume.tif" in data.describe()


@pytest.mark.parametrize(
    "picture",
    [
        lambda p: np.dstack([p] * 3),
        lambda p: Image.fromarray(p).convert("RGBA"),
        lambda p: Image.fromarray(p).convert("P"),
        lambda p: p.astype("uint16") * 256,
        lambda p: p.astype("uint16") * 16,
        lambda p: p.astype("float32") / 256,
    ],
    ids=["rgb", "rgba", "palette", "16 bits", "12 bits", "floats"],
)
def test_a_picture_of_any_depth_is_the_same_picture(lay_out, picture):
    folder, pictures, classes = lay_out("images/{}.tif", picture=picture)
    assert_holds(dlt.load_masks(folder), pictures, classes)


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        (lambda c: c, (0, 1)),
        (lambda c: 255 * c, (0, 255)),
        (lambda c: c.astype(bool), (0, 255)),
        (lambda c: c * np.uint8(255 if c[0, 0] else 1), (0, 255)),
        (lambda c: c * np.uint16(65535), (0, 65535)),
        (lambda c: np.dstack([255 * c] * 3), (0, 255)),
        (lambda c: on_glass(c, 255), (0, 255)),
        (lambda c: on_glass(c, 0), (0, 255)),
        (lambda c: 100 * c + 1, (1, 101, 201)),
        (with_palette, (0, 1, 2)),
        (lambda c: COLOURS[[0, 2, 1]][c], ("#000000", "#0080ff", "#ff0000")),
        (  # as programs do that give each file a palette of its own
            lambda c: with_palette(1 - c, COLOURS[1::-1]) if c[0, 0] else with_palette(c),
            ("#000000", "#ff0000"),
        ),
    ],
)
def test_a_mask_in_any_form_gives_its_classes(lay_out, mask, expected):
    folder, pictures, classes = lay_out(mask=mask, k=len(expected))
    assert classes[:, 0, 0].any() and not classes[:, 0, 0].all()
    assert_holds(data := dlt.load_masks(folder), pictures, classes)
    assert data.schema.classes == expected


@pytest.mark.parametrize("quality", [40, 75, 95])
@pytest.mark.parametrize("shades", [[0, 255], [0, 128, 255], COLOURS[[0, 2, 1]]])
def test_jpeg_masks_give_the_classes_that_were_saved(lay_out, shades, quality):
    shades = np.array(shades, "uint8")
    folder, _, classes = lay_out(
        masks="masks/{}.jpg", mask=shades.__getitem__, k=len(shades), quality=quality
    )
    data = dlt.load_masks(folder)
    assert data.n_classes == len(shades)
    assert np.mean(arrays(data)[1] != classes) < (0.02 if shades.ndim > 1 else 0.002)


def test_soft_edges_and_thin_lines_are_no_classes(lay_out, put):
    def softened(classes):
        return Image.fromarray(255 * classes).resize((20, 15)).resize(classes.shape[::-1])

    folder, _, classes = lay_out(mask=softened)
    put(folder / "masks/0.png", np.uint8([9, 240])[classes[0]])  # too few shades to tell by itself
    assert np.mean(arrays(dlt.load_masks(folder))[1] != classes) < 0.01
    shutil.rmtree(folder)
    folder, *_ = lay_out(masks="masks/{}.jpg", mask=lambda c: 255 * np.eye(32, 48, dtype="uint8"))
    assert (arrays(dlt.load_masks(folder))[1] == np.eye(32, 48)).all()


def test_pictures_of_differing_sizes_are_tiled_and_held_out_whole(tmp_path, scene, put):
    sizes = [(32, 48), (70, 50), (5, 90), (40, 64), (33, 47), (1, 1)]
    for name, size in zip("abcdef", sizes, strict=True):
        pixels, classes = scene(ord(name), *size)
        put(tmp_path / f"{name}.png", np.dstack([pixels, 255 - pixels, 255 * classes]))
        put(tmp_path / f"{name}-mask.png", classes)
    data = dlt.load_masks(tmp_path)
    names = [e.name for split in (data.train, data.valid, data.test) for e in split.examples]
    assert sorted(names) == [f"{name}.png" for name in "abcdef"] != names
    x, y = arrays(data)
    assert len(x) > len(sizes) and x.shape[1] == 3
    np.testing.assert_array_equal(x[:, 2] > 0, y)


def test_splits_that_the_data_brings_are_kept(tmp_path, scene, put):
    for seed, name in enumerate(["train/1", "train/2", "val/1", "test/1", "test/2"]):
        for kind, array in zip(("images", "masks"), scene(seed), strict=True):
            put(tmp_path / kind / f"{name}.png", array)
    data = dlt.load_masks(tmp_path)
    assert [len(split) for split in (data.train, data.valid, data.test)] == [2, 1, 2]
    assert_holds(data, *map(np.array, zip(*map(scene, range(5)), strict=True)))


def test_a_test_split_is_what_was_held_out_or_else_everything(lay_out, put):
    folder, _, classes = lay_out()
    schema = dlt.load_masks(folder).schema
    np.testing.assert_array_equal(dlt.load_test_masks(folder, schema).arrays[1], classes[-2:])
    folder, _, classes = lay_out(picture=np.invert, mask=lambda c: 255 * c)
    np.testing.assert_array_equal(dlt.load_test_masks(folder, schema).arrays[1], classes)
    put(folder / "masks/3.png", 7 * classes[3])
    with pytest.raises(dlt.DltError, match=r"3\.png holds 7, but the model's classes are 0, 1"):
        dlt.load_test_masks(folder, schema)


BLANK = np.zeros((32, 48), "uint8")


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("masks/3.png", BLANK[:30], r"masks.3\.png has 48×30 pixels, .*images.3\.png has 48×32"),
        ("masks/99.png", BLANK, r"mask masks.99\.png in .* has no picture"),
        ("images/99.png", BLANK, r"picture images.99\.png in .* has no mask"),
        ("images/3.bmp", BLANK, r"3\.bmp and images.3\.png in .* are named alike"),
        ("images/3.png", b"", r"3\.png is damaged"),
        ("masks/3.png", slice(60), r"3\.png is damaged"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(lay_out, put, name, contents, message):
    path = lay_out()[0] / name
    if isinstance(contents, np.ndarray):
        put(path, contents)
    else:
        path.write_bytes(path.read_bytes()[contents] if contents else contents)
    with pytest.raises(dlt.DltError, match=message):
        dlt.load_masks(path.parents[1])


def test_data_that_cannot_be_learnt_from_is_refused(lay_out, put, tmp_path):
    def refused(message, *paths):
        with pytest.raises(dlt.DltError, match=message):
            dlt.load_masks(*paths)

    folder, pictures, classes = lay_out(mask=np.zeros_like)
    refused("is blank", folder)
    refused("holds no masks.*--label", folder / "images")
    refused("does not exist", tmp_path / "nothing")
    stack = put(tmp_path / "a.tif", list(pictures[:2]))
    refused("too few training pictures, 2", stack, put(tmp_path / "b.tif", list(classes[:2])))
    refused("2 slice.*has 3", stack, put(tmp_path / "b.tif", list(classes[:3])))
    refused("holds 0.5", stack, put(tmp_path / "b.tif", list(classes[:2] / np.float32(2))))
    objects = np.kron(np.arange(160, dtype="uint8").reshape(10, 16), np.ones((3, 3), "uint8"))
    refused("160 values", *(put(tmp_path / name, [objects] * 3) for name in ("a.tif", "b.tif")))
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.write(folder / "images/0.png", "0.png")
        archive.writestr("../0_mask.png", b"")
    refused("leaves the archive's folder", tmp_path / "bad.zip")
