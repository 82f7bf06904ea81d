import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

import dlt
from dlt.data.handwriting import prepare_digit
from dlt.data.mnist import MNIST_SCHEMA


@pytest.fixture(scope="module")
def digit_model(mnist, tmp_path_factory):
    model = dlt.LogisticRegression(784, 10)
    dlt.train(model.objective(), mnist.train, epochs=5, progress=False)
    path = tmp_path_factory.mktemp("model") / "model.npz"
    dlt.save(model, path)
    return path


def on_a_page(row, rng):
    """The ink, 0 to 255, of an MNIST digit that is enlarged and off centre."""
    side = rng.randint(60, 200)
    digit = Image.fromarray((row.reshape(28, 28) * 256).astype("uint8"))
    page = Image.new("L", (320, 240))
    corner = rng.randint(320 - side), rng.randint(240 - side)
    page.paste(digit.resize((side, side), Image.Resampling.BICUBIC), corner)
    return np.asarray(page)


def with_alpha(ink, colour):
    return Image.fromarray(np.dstack([np.full_like(ink, colour)] * 3 + [ink]))


def photograph(ink, path):
    """Blue pen on grainy, unevenly lit paper with a speck, stored on its side as phones do."""
    light = np.linspace(140, 220, 320) + np.random.RandomState(0).randn(240, 320) * 4
    pixels = light[..., None] * (1 - ink[..., None] / 255 * [0.8, 0.8, 0.4])
    pixels[3:5, 3:5] = 30
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels).astype("uint8")).save(path, exif=exif)


WRITERS = {
    "dark.png": lambda ink, path: with_alpha(ink, 0).save(path),
    "light.png": lambda ink, path: with_alpha(ink, 255).save(path),
    "scan.jpg": lambda ink, path: Image.fromarray(255 - ink).convert("RGB").save(path),
    "photo.JPG": photograph,
}


def labels(outcome):
    assert outcome.status == 0, outcome.err
    return [line.split("\t")[1] for line in outcome.out.splitlines()]


@pytest.mark.parametrize("name", WRITERS)
def test_handwriting_gets_the_label_of_the_original(cli, tmp_path, mnist, digit_model, name):
    rows, rng = mnist.test.arrays[0][:100], np.random.RandomState(0)
    for i, row in enumerate(rows):
        WRITERS[name](on_a_page(row, rng), tmp_path / f"{i:03}-{name}")
    original = dlt.load(digit_model).predict(rows).astype(str)
    assert np.mean(original == labels(cli("predict", digit_model, tmp_path))) >= 0.95


@pytest.mark.parametrize("name", WRITERS)
def test_a_blank_picture(cli, tmp_path, digit_model, name):
    WRITERS[name](np.zeros((240, 320), "uint8"), tmp_path / name)
    outcome = cli("predict", digit_model, name)
    assert outcome.status and f"found no digit in {name}" in outcome.err


def test_a_fine_pen_is_thickened_and_framed(tmp_path):
    page = Image.new("L", (1600, 1200), 255)
    ImageDraw.Draw(page).line([(200, 300), (600, 300), (350, 1000)], fill=0, width=6)
    page.save(tmp_path / "seven.png")
    digit = prepare_digit(tmp_path / "seven.png", MNIST_SCHEMA, pytest.fail)
    assert np.count_nonzero(digit.max(axis=1)) == 20 and np.sum(digit > 127) > 45
    np.testing.assert_allclose(ndimage.center_of_mass(digit), 14, atol=0.5)


def test_arrays_and_pixel_tables(cli, mnist, digit_model):
    x, y = (array[:20] for array in mnist.test.arrays)
    pixels = (x * 256).astype("uint8")
    np.save("bytes.npy", pixels.reshape(-1, 28, 28))
    np.savez("floats.npz", x)
    np.savetxt("bare.csv", pixels, "%d", ",")
    np.savetxt("labelled.csv", np.column_stack([y, pixels]), "%d", ",")
    outcome = cli("predict", digit_model, "bytes.npy", "floats.npz", "bare.csv", "labelled.csv")
    assert labels(outcome) == dlt.load(digit_model).predict(x).astype(str).tolist() * 4


@pytest.fixture
def table_run(cli, tmp_path):
    rows = [f"{i % 2 * 100 + i / 9},{i / 7},{['=1+1', 'dog'][i % 2]}" for i in range(40)]
    (tmp_path / "train.csv").write_text("\n".join(["mass,age,kind", *rows]))
    assert cli("train", "logreg", "--data", "train.csv", "--out", "run", "--no-plots").status == 0
    return "run"


@pytest.mark.parametrize(
    "text",
    [
        "mass,age,kind\n1,3,dog\n104,2,dog",
        "mass,age,kind\n1,3,\n104,2,",
        "Age;note;mass\n3,0;new;1\n2;;104",
        "1,3\n104,2",
        "1,3,dog\n104,2,dog",
    ],
)
def test_columns_are_matched_by_name_or_else_by_place(cli, tmp_path, table_run, text):
    (tmp_path / "new.csv").write_text(text)
    assert labels(cli("predict", table_run, "new.csv")) == ["=1+1", "dog"]


@pytest.mark.parametrize(
    "text, message",
    [
        ("mass,height\n1,3", "no column 'age'"),
        ("1\n2", "takes 2 features a row, but new.csv has 1"),
        ("0,1,3\n1,104,2", "one column more than the model takes"),
        ("mass,age\n1,3\n2,old", "row 3, column 'age': 'old' is not a number"),
    ],
)
def test_tables_that_do_not_fit(cli, tmp_path, table_run, text, message):
    (tmp_path / "new.csv").write_text(text)
    outcome = cli("predict", table_run, "new.csv")
    assert outcome.status and message in outcome.err and not outcome.out


def test_the_csv_keeps_text_as_text_and_overwrites_nothing(cli, tmp_path, table_run):
    (tmp_path / "=new.csv").write_text("mass,age\n1,3\n104,2")
    assert cli("predict", table_run, "=new.csv", "--out", "out.csv").status == 0
    written = (tmp_path / "out.csv").read_text()
    header, *rows = csv.reader(written.splitlines())
    assert header == ["input", "row", "label", "probability", "p(=1+1)", "p(dog)"]
    assert [row[:3] for row in rows] == [["'=new.csv", "1", "'=1+1"], ["'=new.csv", "2", "dog"]]
    expected = dlt.load("run/model.npz").predict_proba([[1, 3], [104, 2]])
    np.testing.assert_allclose(np.array([row[4:] for row in rows], float), expected, rtol=1e-5)

    assert "exists already" in cli("predict", table_run, "train.csv", "--out", "out.csv").err
    assert (tmp_path / "out.csv").read_text() == written
    assert "cannot write" in cli("predict", table_run, "train.csv", "--out", "no/out.csv").err


def test_models_that_cannot_predict_on_the_input(cli, table_run):
    Image.new("L", (9, 9)).save("a.png")
    assert "not trained on pictures" in cli("predict", table_run, "a.png").err
    dlt.save(dlt.RBM(4, 2), "rbm.npz")
    assert "predicts no labels" in cli("predict", "rbm.npz", "a.png").err


@pytest.fixture
def page(mnist):
    """Draws MNIST's test digits in dark ink at the given corners."""

    def draw(*corners):
        paper = Image.new("L", (300, 240), 255)
        for row, corner in zip(mnist.test.arrays[0], corners, strict=False):
            ink = Image.fromarray((row.reshape(28, 28) * 256).astype("uint8")).resize((110, 110))
            paper.paste(0, corner, ink)
        return paper

    return draw


@pytest.mark.parametrize("box", [(0, 0, 299, 14), (292, 0, 299, 239), (0, 200, 299, 202)])
def test_a_windows_edge_is_not_ink(cli, page, digit_model, box):
    picture = page((90, 60))
    picture.save("clean.png")
    ImageDraw.Draw(picture).rectangle(box, fill=40)
    picture.save("edge.png")
    outcome = cli("predict", digit_model, "clean.png", "edge.png", "--save-pictures", "seen")
    clean, edged = (np.asarray(Image.open(f"seen/{name}.png")) for name in ("1-clean", "2-edge"))
    assert labels(outcome) == ["7", "7"] and np.abs(clean - edged.astype(int)).mean() < 1
    np.testing.assert_array_equal(
        clean, prepare_digit(Path("clean.png"), MNIST_SCHEMA, pytest.fail)
    )


def test_more_than_one_digit_is_refused(cli, page, digit_model):
    framed = page((90, 60))
    ImageDraw.Draw(framed).rectangle((70, 40, 220, 200), outline=0, width=3)
    for picture, message in [
        (page((40, 60), (130, 60)), "side by side"),
        (page((90, 0), (90, 120)), "one above another"),
        (framed, "a frame"),
    ]:
        picture.save("a.png")
        assert cli("predict", digit_model, "a.png").refused(message)


def test_most_digits_that_touch_are_refused(cli, mnist, digit_model):
    images = (mnist.test.arrays[0][:80] * 256).astype("uint8").reshape(-1, 28, 28)
    trimmed = [image[:, image.max(axis=0) > 127] for image in images]
    outcomes = []
    for pair in zip(trimmed[::2], trimmed[1::2], strict=True):
        ink = np.pad(np.hstack(pair), 6)
        Image.fromarray(255 - ink).resize((4 * ink.shape[1], 160)).save("a.png")
        outcomes.append(cli("predict", digit_model, "a.png"))
    assert sum(outcome.status for outcome in outcomes) > 20
    assert sum("a.png" in outcome.err for outcome in outcomes) >= 34  # the others get a warning


def test_a_picture_is_brought_to_the_training_images_ground(cli, mnist):
    x, y = (array[:200] for array in mnist.train.arrays)
    x = (x * 256).astype("uint8").reshape(-1, 28, 28)[:, 2:26, 2:26]
    np.savez("cropped.npz", x=x, y=y)
    cli("train", "logreg", "--data", "cropped.npz", "--out", "run", "--epochs", 5, "--no-plots")
    Image.fromarray(x[0]).save("light.png")
    Image.fromarray(255 - x[0]).save("dark.png")
    outcome = cli("predict", "run", "light.png", "dark.png")
    light, dark = (line.split("\t")[1:] for line in outcome.out.splitlines())
    assert light == dark and "dark.png: inverted" in outcome.err
