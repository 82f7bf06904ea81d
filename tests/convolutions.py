"""Checks Theano's convolution and its gradients against NumPy, wherever they run."""

import numpy as np

import theano
import theano.tensor as T

SETTINGS = [
    ("valid", (1, 1), (1, 1), True),
    ("half", (2, 3), (1, 1), False),
    ("full", (3, 1), (2, 1), True),
    (((2, 0), 1), (2, 2), (1, 2), True),
]


def convolve_by_hand(images, filters, border, stride, dilation, flip):
    """The result, and a function from its gradient to those of the images and the filters."""
    reach = (np.array(filters.shape[2:]) - 1) * dilation + 1
    pads = {"valid": 0 * reach, "half": reach // 2, "full": reach - 1}.get(border, border)
    pads = [(0, 0), (0, 0), *(np.broadcast_to(pad, 2) for pad in pads)]
    numbers = np.pad(np.arange(images.size).reshape(images.shape), pads, constant_values=-1)
    places = np.lib.stride_tricks.sliding_window_view(numbers, reach, (2, 3))
    places = places[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    places = places[..., ::-1, ::-1] if flip else places
    patches = np.append(images, 0)[places]

    def gradients(g):
        d_images = np.zeros(images.size + 1)
        np.add.at(d_images, places, np.einsum("nmyx,mcij->ncyxij", g, filters))
        return d_images[:-1].reshape(images.shape), np.einsum("nmyx,ncyxij->mcij", g, patches)

    return np.einsum("ncyxij,mcij->nmyx", patches, filters), gradients


def check(compile_, border, stride, dilation, flip):
    x, w, g = (T.ftensor4() for _ in range(3))
    y = T.nnet.conv2d(x, w, None, None, border, stride, flip, filter_dilation=dilation)
    function = compile_([x, w, g], [y, *theano.grad(None, [x, w], known_grads={y: g})])
    rng = np.random.RandomState(0)
    for wide in [0] * 7 + [8]:
        n, channels, maps, kh, kw, spare_rows, spare_columns = rng.randint(1, 5, size=7)
        images = rng.randn(n, channels, 2 * kh + spare_rows, 2 * (kw + wide) + spare_columns)
        filters = rng.randn(maps, channels, kh, kw + wide)
        expected, gradients = convolve_by_hand(images, filters, border, stride, dilation, flip)
        gradient = rng.randn(*expected.shape)
        results = function(*(each.astype("float32") for each in (images, filters, gradient)))
        for result, answer in zip(results, [expected, *gradients(gradient)], strict=True):
            np.testing.assert_allclose(result, answer, atol=1e-4)
