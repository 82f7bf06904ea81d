"""`dlt train unet`, and what `dlt predict` and `dlt evaluate` do with its model."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence
from sklearn.metrics import jaccard_score

import dlt
from dlt.cli import folder
from dlt.cli.main import main

OPTIONS = ["--filters", "4", "--epochs", "50", "--optimizer", "sgd", "--learning-rate", "0.5"]
SHADES = np.array([0, 100, 255], "uint8")
SIZES = [(32, 48)] * 10 + [(45, 70), (20, 48)]


@pytest.fixture(scope="module")
def home(tmp_path_factory, scene, put):
    """A folder with `data`, the finished `run` on it, and what it would have left if `killed`."""
    home = tmp_path_factory.mktemp("unet")
    for i, size in enumerate(SIZES):
        pixels, classes = scene(i, *size, n_classes=3)
        put(home / f"data/images/{i}.png", pixels)
        put(home / f"data/masks/{i}.png", SHADES[classes])
    offer = folder.RunFolder.offer

    def offer_and_copy(run, checkpoint):
        offer(run, checkpoint)
        if checkpoint.loop and checkpoint.loop.steps == 30:
            run._write_checkpoint()
            shutil.copytree(run.path, home / "killed")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(folder.RunFolder, "offer", offer_and_copy)
        assert not main(
            ["train", "unet", "--data", f"{home}/data", "--out", f"{home}/run", *OPTIONS]
        )
    return home


@pytest.fixture(scope="module")
def model(home):
    return dlt.load(home / "run")


def read(path):
    with Image.open(path) as picture:
        return np.array([np.asarray(page) for page in ImageSequence.Iterator(picture)]).squeeze()


def test_the_scores_are_those_of_the_masks_of_the_held_out_pictures(home, cli):
    result = json.loads((home / "run/result.json").read_text())
    assert cli("predict", home / "run", *(home / f"data/images/{i}.png" for i in (10, 11))).out
    true, guesses = (
        np.concatenate([read(name.format(i)).ravel() for i in (10, 11)])
        for name in (str(home / "data/masks/{}.png"), "predictions-1/{}-mask.png")
    )
    jaccard = jaccard_score(true, guesses, average="macro")
    assert result["metrics"]["test"]["jaccard"] == pytest.approx(jaccard) and jaccard > 0.8
    again = cli("evaluate", home / "run", "--data", home / "data", "--json").json
    assert again["metrics"]["test"] == result["metrics"]["test"]
    assert again["test_error"] == result["test_error"] == pytest.approx(np.mean(true != guesses))
    assert f"{len(true):,} pixels" in cli("evaluate", home / "run", "--data", home / "data").out
    assert {path.name for path in home.glob("run/*.png")} == {"masks.png", "learning-curve.png"}


def test_a_killed_run_resumes_to_the_same_model(home, model, cli):
    options = "--data", home / "data", "--out", home / "killed", "--no-plots", *OPTIONS
    assert "resuming train after 15 epochs" in cli("train", "unet", *options, "--resume").err
    for resumed, unbroken in zip(dlt.load(home / "killed").variables, model.variables, strict=True):
        np.testing.assert_array_equal(resumed.get_value(), unbroken.get_value())


def test_a_model_scores_and_predicts_data_of_another_size(model, scene, put, tmp_path):
    scenes = [scene(i, 40, 36, n_classes=3) for i in range(6)]
    volume = put(tmp_path / "a.tif", [pixels for pixels, _ in scenes])
    data = dlt.load_masks(volume, put(tmp_path / "b.tif", [SHADES[c] for _, c in scenes]))
    (mask,) = model.predict(data.test)
    np.testing.assert_array_equal(mask, model.predict(scenes[-1][0]))
    assert dlt.evaluate(model, data.test) == pytest.approx(np.mean(mask != SHADES[scenes[-1][1]]))


def test_faint_pictures_reach_the_network_standardised(scene, put, tmp_path):
    scenes = [scene(i) for i in range(6)]
    volume = put(tmp_path / "a.tif", [pixels + np.uint16(30_000) for pixels, _ in scenes])
    data = dlt.load_masks(volume, put(tmp_path / "b.tif", [classes for _, classes in scenes]))
    seen = dlt.Experiment("unet", data, filters=2).model.first(data.train.x).eval()
    assert (seen.mean(), seen.std()) == pytest.approx((0, 1), abs=1e-3)


def test_only_the_published_data_gets_the_published_recipe(home):
    data = dlt.load_masks(home / "data")
    published = dlt.Experiment("unet", replace(data, builtin=True), filters=4).settings
    own = dlt.Experiment("unet", data, filters=4).settings
    names = ["learning_rate", "batch_size", "epochs", "crop", "distort", "overlap"]
    assert [published[name] for name in names] == [0.0001, 5, 750, 224, True, 0]
    assert own["schedule"] == "cosine" and own["learning_rate"] > 0.001


def test_a_picture_in_any_form_gets_one_mask(model, scene, put, tmp_path):
    pixels, classes = scene(99, n_classes=3)
    mask = model.predict(pixels)
    assert mask.dtype == np.uint8 and np.mean(mask == SHADES[classes]) > 0.9
    deep, colour = pixels.astype("uint16") * 256, np.dstack([pixels] * 3)
    files = put(tmp_path / "a.png", deep), str(put(tmp_path / "a.bmp", colour))
    forms = [pixels.tolist(), pixels / 256, deep, colour, Image.fromarray(pixels), *files]
    for other in [*map(model.predict, forms), *model.predict(forms[1:])]:
        np.testing.assert_array_equal(other, mask)
    for stack in (np.array([pixels] * 2), np.array([[pixels]] * 2), np.array([colour] * 2)):
        np.testing.assert_array_equal(model.predict(stack), [mask] * 2)
    with pytest.raises(dlt.DltError, match="floats up to 2"):
        model.predict(pixels.astype(float))


def test_predict_writes_a_mask_and_an_overlay_for_any_size(home, model, cli, scene, put):
    pictures = {"dot": scene(0, 1, 1)[0], "in/strip": scene(1, 3, 1100)[0], "disc": scene(2)[0]}
    for name, pixels in pictures.items():
        put(Path(f"new/{name}.png"), pixels)
    stack = put(Path("stack.tif"), [pictures["disc"], scene(3)[0]])
    assert len(cli("predict", home / "run", "new", stack, "--out", ".").out.splitlines()) == 4
    for name, pixels in pictures.items():
        np.testing.assert_array_equal(read(f"{name}-mask.png"), model.predict(pixels).squeeze())
    np.testing.assert_array_equal(read("stack-mask.tif"), model.predict(stack))
    tinted = (read("disc-overlay.png") != pictures["disc"][..., None]).any(axis=-1)
    np.testing.assert_array_equal(tinted, read("disc-mask.png") > 0)
    assert cli("predict", home / "run", "new/disc.png", "--out", "one.png").status == 0
    np.testing.assert_array_equal(read("one.png"), read("disc-mask.png"))


@pytest.mark.parametrize(
    ("classes", "palette", "mode"),
    [
        (("#000000", "#0000ff", "#ff0000"), (), "RGB"),
        ((0, 3, 5), ("#000000", "#0000ff", "#ff0000"), "P"),
    ],
)
def test_a_mask_has_the_form_of_the_training_masks(home, cli, classes, palette, mode):
    model, picture = dlt.load(home / "run"), home / "data/images/0.png"
    found = model.predict_proba(picture).argmax(axis=-1)
    model.schema = replace(model.schema, classes=classes, palette=palette)
    dlt.save(model, "model.npz")
    assert cli("predict", "model.npz", picture, "--out", "mask.png").status == 0
    with Image.open("mask.png") as mask:
        assert mask.mode == mode
        np.testing.assert_array_equal(mask, model.predict(picture))
        np.testing.assert_array_equal(
            mask.convert("RGB"), 255 * np.eye(3)[[1, 2, 0]][found] * (found[..., None] > 0)
        )


def test_predict_writes_nothing_unless_it_can_write_everything(home, cli):
    for name in ("a.png", "b.png", "b.bmp", "a-overlay.png"):
        shutil.copy(home / "data/images/0.png", name)
    Path("bad.png").write_bytes(Path("a.png").read_bytes()[:200])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for arguments, message in [
        ("b.png a.png --out .", "a-overlay.png exists already"),
        ("a.png --out b.png", "b.png exists already"),
        ("b.png b.bmp", "would both be written"),
        ("a.png b.png --out c.png", "would both be written"),
        ("a.png --out c.jpg", ".png or .tif"),
        ("a.png bad.png", "bad.png is damaged"),
        ("a.png c.png", "c.png does not exist"),
    ]:
        assert cli("predict", home / "run", *arguments.split()).refused(message), arguments
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
