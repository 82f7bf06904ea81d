import io

import by_hand
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image

import dlt
from dlt import plots
from dlt.data.schema import Schema
from dlt.training.history import History
from dlt.training.record import Record

NAMES = ("$x^$", "cat", "a very long name for a class of things")


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def split_of(image_shape=None, rows=40, n_features=6):
    split = dlt.shared_dataset(by_hand.blobs(rows, n_features))
    columns = None if image_shape else tuple(f"$column_{i}^$" for i in range(n_features))
    split.schema = Schema(n_features, classes=NAMES, image_shape=image_shape, columns=columns)
    return split


def classifier_of(split):
    model = dlt.LogisticRegression(split.n_features, 3)
    model.schema = split.schema
    theta = by_hand.randomise(model.params)
    return model, np.exp(by_hand.log_probabilities(theta, split.arrays[0]))


def tiles(ax, height, width):
    """The pictures in a grid without captions, as (row, column, height, width, RGB) in [0, 1]."""
    picture = np.asarray(ax.images[0].get_array()) / 255
    cells = picture.reshape(-1, height + 1, picture.shape[1] // (width + 1), width + 1, 3)
    return cells.swapaxes(1, 2)[:, :, 1:, 1:]


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_colour_images_are_tiled_in_reading_order(ax):
    images = np.random.RandomState(0).uniform(size=(12, 3, 4, 5))
    assert plots.digits(images, image_shape=(3, 4, 5), ax=ax) is ax
    drawn = tiles(ax, 4, 5).reshape(-1, 4, 5, 3)[:12]
    np.testing.assert_allclose(drawn, images.transpose(0, 2, 3, 1), atol=1 / 255)


@pytest.mark.parametrize("model", [dlt.MLP(64, 3, 2), dlt.LeNet((8, 8), 2, filters=3, hidden=2)])
def test_each_filter_spans_black_to_white(model, ax):
    W = model.params[0].get_value()
    units = W[:, 0] if W.ndim == 4 else W.T.reshape(3, 8, 8)
    drawn = tiles(plots.filters(model, ax=ax), *units.shape[1:])[0, ..., 0]
    expected = [(unit - unit.min()) / np.ptp(unit) for unit in units]
    np.testing.assert_allclose(drawn, expected, atol=1.01 / 255)


def test_copies_stand_below_their_inputs(ax):
    split, model = split_of((1, 2, 3)), dlt.DenoisingAutoencoder(6, 4)
    theta, x = by_hand.values(model.params), split.arrays[0][:10]
    drawn = tiles(plots.reconstructions(model, split, ax=ax), 2, 3)[..., 0].reshape(2, 10, 6)
    np.testing.assert_allclose(
        drawn, [x, by_hand.decode(theta, by_hand.encode(theta, x))], atol=0.01
    )


def test_the_confusion_matrix_has_true_classes_down_and_predictions_across(ax):
    split = split_of()
    model, p = classifier_of(split)
    plots.confusion(model, split, ax)
    pairs = list(zip(p.argmax(axis=1), split.labels(), strict=True))
    shown = {text.get_position(): int(text.get_text()) for text in ax.texts}
    assert shown == {pair: pairs.count(pair) for pair in pairs}
    assert texts(ax.get_yticklabels()) == ["$x^$", "cat", "a very long name fo…"]


def test_mistakes_come_worst_first(ax):
    split = split_of()
    (model, p), y = classifier_of(split), split.labels()
    wrong = [row for row in range(len(y)) if p[row].argmax() != y[row]]
    worst = sorted(wrong, key=lambda row: p[row, y[row]])[:5]
    labels = texts(plots.mistakes(model, split, 5, ax=ax).get_yticklabels())
    assert [label.split(":")[0] for label in labels] == [f"row {row}" for row in worst]


def test_a_model_without_mistakes_says_so(ax):
    split = dlt.shared_dataset((np.ones((4, 6)), [0, 0, 0, 0]))
    plots.mistakes(dlt.LogisticRegression(6, 3), split, ax=ax)
    assert ax.get_title() == "No mistakes in 4 rows"


def test_the_curve_places_validations_within_epochs_and_marks_the_kept_one(ax):
    points = [(1, 5, 0.5), (1, 10, 0.2), (2, 15, 0.3)]
    records = [Record("train", epoch, step, 1.0, error, 0.0) for epoch, step, error in points]
    curve, kept = History([Record("pretrain-1", 1, 10, 9.0, None, 0.0), *records]).plot(ax).lines
    assert curve.get_xydata().tolist() == [[0.5, 0.5], [1, 0.2], [1.5, 0.3]]
    assert kept.get_xydata().tolist() == [[1, 0.2]]


def test_without_axes_a_plot_makes_its_own_figure():
    history = History([Record(stage, 1, 10, 9.0, None, 0.0) for stage in ("first", "second")])
    ax = history.plot()
    assert pyplot.gca() is ax
    assert (ax.get_ylabel(), len(ax.lines)) == ("training cost", 2)
    pyplot.close(ax.figure)


@pytest.mark.parametrize("image_shape", [None, (1, 2, 3), (2, 3, 1)])
def test_every_plot_saves_with_awkward_names_and_nothing_clipped(image_shape):
    split, rbm = split_of(image_shape), dlt.RBM(6, 4)
    model, _ = classifier_of(split)
    for draw, *arguments in [
        (plots.digits, split.arrays[0][:3], NAMES, image_shape),
        (plots.filters, model),
        (plots.confusion, model, split),
        (plots.mistakes, model, split),
        (plots.reconstructions, rbm, split),
        (plots.samples, rbm, split, 2, 3),
    ]:
        file = io.BytesIO()
        plots.save(file, draw, *arguments)
        ink = np.asarray(Image.open(file).convert("L")) < 255
        assert ink.any()
        assert not ink[[0, -1]].any() and not ink[:, [0, -1]].any(), draw.__name__


def test_mistaken_arguments_are_refused_with_the_cause(ax):
    with pytest.raises(dlt.DltError, match="3 images but 2 labels"):
        plots.digits(np.zeros((3, 64)), [1, 2], ax=ax)
    with pytest.raises(dlt.DltError, match=r"no images of shape \(5, 5\)"):
        plots.digits(np.zeros((3, 64)), image_shape=(5, 5), ax=ax)
    with pytest.raises(dlt.DltError, match="shared_dataset"):
        plots.confusion(dlt.LogisticRegression(6, 3), np.zeros((3, 6)), ax)
    with pytest.raises(dlt.DltError, match="no records"):
        History().plot(ax)
