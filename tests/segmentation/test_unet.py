"""The U-Net against NumPy by hand, its tiles against the whole picture, and its crops."""

import numpy as np
import pytest
from by_hand import values
from scipy.signal import convolve2d
from scipy.special import softmax

import dlt
from dlt import segmentation

import theano

LEVELS, CLASSES, OVERLAP = 2, 3, 0.5


@pytest.fixture(scope="module")
def model():
    model, rng = dlt.UNet(2, CLASSES, 2, LEVELS, OVERLAP), np.random.default_rng(0)
    for variable in model.variables:
        value = variable.get_value()
        variable.set_value(value + rng.uniform(-0.3, 0.3, value.shape).astype(value.dtype))
    return model


def by_hand(theta, x, training):
    """P(Y | x), and the mean and the variance that each layer saw."""
    arrays, seen = iter(theta), []
    layers = [[next(arrays) for _ in range(5)] for _ in range(5 * LEVELS + 2)]
    down, enlarge, up = layers[:6], layers[6:8], layers[8:]

    def layer(h, W, gamma, beta, mean, variance):
        if W.shape[-1] == 3:
            a = [
                [sum(convolve2d(*p, "same") for p in zip(i, w, strict=True)) for w in W] for i in h
            ]
        else:
            a = np.einsum("nihw,oiyx->nohywx", h, W[:, :, ::-1, ::-1])
            a = a.reshape(len(h), len(W), 2 * h.shape[2], -1)
        a = np.moveaxis(a, 1, -1)
        if training:
            seen.append((mean := a.mean(axis=(0, 1, 2)), variance := a.var(axis=(0, 1, 2))))
        a = np.moveaxis(gamma * (a - mean) / np.sqrt(variance + 1e-4) + beta, -1, 1)
        return np.where(a > 0, a, np.expm1(a))

    def pool(h):
        return h.reshape(*h.shape[:2], h.shape[2] // 2, 2, -1, 2).max(axis=(3, 5))

    height, width = x.shape[2:]
    x = np.pad(x.astype(float), [(0, 0), (0, 0), (0, -height % 4), (0, -width % 4)])
    d0 = layer(layer(x, *down[0]), *down[1])
    d1 = layer(layer(pool(d0), *down[2]), *down[3])
    d2 = layer(layer(pool(d1), *down[4]), *down[5])
    u1 = layer(layer(np.hstack([layer(d2, *enlarge[0]), d1]), *up[0]), *up[1])
    u0 = layer(layer(np.hstack([layer(u1, *enlarge[1]), d0]), *up[2]), *up[3])
    scores = np.moveaxis(u0, 1, -1) @ next(arrays)[:, :, 0, 0].T + next(arrays)
    return softmax(scores[:, :height, :width], axis=-1), seen


def cost_by_hand(theta, x, y):
    p, is_class = by_hand(theta, x, training=True)[0], np.eye(CLASSES)[y]
    both, either = (a.sum(axis=(0, 1, 2)) for a in (p * is_class, p + is_class - p * is_class))
    nll = -np.log((p * is_class).sum(axis=-1)).mean()
    return nll + OVERLAP * (1 - np.mean((both + 1) / (either + 1)))


def test_the_published_network_has_its_sizes_and_initial_weights():
    model = dlt.UNet(filters=8)
    assert [W.get_value().shape[:2] for W in model.weights] == [
        *[(8, 1), (8, 8), (16, 8), (16, 16), (32, 16), (32, 32), (64, 32), (64, 64)],
        *[(128, 64), (128, 128), (128, 128), (64, 64), (32, 32), (16, 16)],
        *[(64, 192), (64, 64), (32, 96), (32, 32), (16, 48), (16, 16), (8, 24), (8, 8), (2, 8)],
    ]
    assert model.weights[9].get_value().std() == pytest.approx(np.sqrt(2 / (9 * 128)), rel=0.02)


@pytest.mark.parametrize("sides", [(1, 1), (9, 14), (16, 12)])
def test_a_picture_of_any_size_gets_the_probabilities_of_the_equations(model, sides):
    x = np.random.default_rng(1).random((2, 2, *sides), "float32")
    expected = by_hand(values(model.variables), x, training=False)[0]
    np.testing.assert_allclose(model.predict_proba(x), expected, atol=1e-5)
    np.testing.assert_array_equal(model.predict(x[0].transpose(1, 2, 0)), expected[0].argmax(-1))


def test_the_gradient_is_that_of_finite_differences_and_the_averages_move(model):
    rng = np.random.default_rng(2)
    x, y = rng.random((2, 2, 14, 12), "float32"), rng.integers(CLASSES, size=(2, 14, 12), dtype="i")
    objective, theta = model.objective(), values(model.variables)
    outputs = [objective.cost, *theano.grad(objective.cost, model.params)]
    averages = [dict(objective.updates)[v] for v in model.variables[3:5]]
    *results, mean, variance = theano.function(objective.inputs, outputs + averages)(x, y)
    assert results[0] == pytest.approx(cost_by_hand(theta, x, y), rel=1e-5)
    seen = by_hand(theta, x, training=True)[1][0]
    np.testing.assert_allclose(
        [mean, variance], 0.9 * np.array(theta[3:5]) + 0.1 * np.array(seen), 1e-5
    )
    for param, gradient in zip(model.params, results[1:], strict=True):
        step, place = 1e-7 * rng.normal(size=gradient.shape), model.variables.index(param)
        above, below = (
            cost_by_hand([a + sign * step if i == place else a for i, a in enumerate(theta)], x, y)
            for sign in (1, -1)
        )
        assert np.sum(gradient * step) == pytest.approx((above - below) / 2, rel=2e-3, abs=1e-12)


def test_tiles_do_not_change_the_answer(model, monkeypatch):
    picture = np.random.default_rng(3).random((71, 90, 2))
    whole = model.predict_proba(picture)
    monkeypatch.setattr(segmentation, "TILE", 22)
    np.testing.assert_allclose(model.predict_proba(picture), whole, atol=1e-6)


def test_no_pixel_is_felt_beyond_the_reach(model):
    x, theta = np.random.default_rng(4).random((1, 2, 16, 96)), values(model.variables)
    before, distances = by_hand(theta, x, training=False)[0], []
    for column in range(48, 48 + model.period):
        changed = x + 100 * (np.arange(96) == column)
        felt = np.any(by_hand(theta, changed, training=False)[0] != before, axis=(0, 1, 3))
        distances += [*abs(np.flatnonzero(felt) - column)]
    assert max(distances) == model.reach


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros(5), "no picture"),
        (np.zeros((0, 5)), "no picture"),
        (np.zeros((5, 5, 3)), "takes 2 channel"),
        (np.full((5, 5, 2), np.nan), "NaN"),
    ],
)
def test_what_is_no_picture_for_the_model_is_refused(model, x, message):
    with pytest.raises(dlt.DltError, match=message):
        model.predict(x)


def grid(rows, height, width):
    """Images whose two channels are each pixel's place, and masks that number the pixels."""
    places = np.indices((height, width), "float32")
    return np.array([places] * rows), np.array([places[0] * width + places[1]] * rows, "int32")


def test_plain_crops_are_windows_that_cover_the_image_and_flips_mirror_them():
    x, y = grid(100, 9, 6)
    images, masks = dlt.cropped(7)(np.random.default_rng(0), x, y)
    assert {mask[0, 0] for mask in masks} == {0, 6, 12}
    assert (masks - masks[:, :1, :1] == y[0, :7]).all()
    images, masks = dlt.cropped(7, flip=True)(np.random.default_rng(0), x, y)
    assert {(m[1, 0] - m[0, 0], m[0, 1] - m[0, 0]) for m in masks} == {
        (6, 1),
        (6, -1),
        (-6, 1),
        (-6, -1),
    }
    np.testing.assert_array_equal(images[:, 0] * 6 + images[:, 1], masks)


def test_distortions_move_the_mask_with_the_image_within_their_limits():
    x, y = grid(60, 200, 200)
    images, masks = dlt.cropped(16, True, 25, 0.41, 10)(np.random.default_rng(0), x, y)
    assert np.abs(images - np.stack(np.divmod(masks, 200), axis=1)).max() <= 0.5001
    images, _ = dlt.cropped(3, rotation=25)(np.random.default_rng(0), x, y)
    down = images[:, :, 2, 1] - images[:, :, 1, 1]
    assert 20 < np.abs(np.degrees(np.arctan2(down[:, 1], down[:, 0]))).max() <= 25.01
    images, _ = dlt.cropped(200, warp=10)(np.random.default_rng(0), x[:4], y[:4])
    assert (
        2 < (images - x[:4]).std() < 10
        and np.abs(np.diff(images, 2)[..., 50:150, 50:150]).max() < 0.05
    )
