"""Convolution and pooling against their definitions. Small whole numbers make the maps exact."""

import itertools

import numpy as np
import pytest

from dlt.kernels import winograd

import theano
import theano.tensor as T
from theano.tensor.nnet.neighbours import images2neibs
from theano.tensor.signal.pool import MaxPoolGrad, Pool, pool_2d


def convolved(x, W, padding=(), stride=(), dilation=(), flip=True):
    """The maps, and a function from their gradient to those of `x` and `W`."""
    n = x.ndim - 2
    padding, stride, dilation = padding or [(0, 0)] * n, stride or [1] * n, dilation or [1] * n
    turn = (lambda a: np.flip(a, range(2, a.ndim))) if flip else (lambda a: a)
    big, W = np.pad(x, [(0, 0), (0, 0), *padding]), turn(W)
    sizes = (np.array(big.shape[2:]) - (np.array(W.shape[2:]) - 1) * dilation - 1) // stride + 1
    taps = {
        (..., *tap): (
            ...,
            *map(slice, at := np.multiply(tap, dilation), at + sizes * stride - stride + 1, stride),
        )
        for tap in np.ndindex(W.shape[2:])
    }
    maps = sum(np.einsum("nc...,fc->nf...", big[seen], W[tap]) for tap, seen in taps.items())

    def gradients(g):
        d_big, d_W, axes = np.zeros_like(big), np.zeros_like(W), [0, *range(2, x.ndim)]
        for tap, seen in taps.items():
            d_big[seen] += np.einsum("nf...,fc->nc...", g, W[tap])
            d_W[tap] = np.tensordot(g, big[seen], (axes, axes))
        inside = (slice(a, a + size) for (a, _), size in zip(padding, x.shape[2:], strict=True))
        return d_big[(..., *inside)], turn(d_W)

    return maps, gradients


def pooled(x, window, stride, pad, mode, shape):
    """The pooled maps, and a function from their gradient to that of `x`."""
    boxes, out = {}, np.zeros(shape, x.dtype)
    for place in np.ndindex(shape[-2:]):
        low = np.multiply(place, stride) - pad
        box = (..., *map(slice, np.maximum(low, 0), low + window))
        full = np.minimum(low + window, np.add(x.shape[-2:], pad)) - low
        count = {"average_inc_pad": full.prod(), "average_exc_pad": np.prod(x[box].shape[-2:])}
        if mode == "max":
            out[(..., *place)] = best = x[box].max((-2, -1))
            boxes[place] = box, x[box] == best[..., None, None]
        else:
            out[(..., *place)] = x[box].sum((-2, -1)) / count.get(mode, 1)
            boxes[place] = box, 1 / count.get(mode, 1)

    def gradient(g):
        d_x = np.zeros_like(x)
        for place, (box, weight) in boxes.items():
            d_x[box] += g[(..., *place, None, None)] * weight
        return d_x

    return out, gradient


def assert_agree(got, wanted, by_winograd):
    """Exactly, but for the filters' gradient by Winograd's method, whose transforms divide."""
    np.testing.assert_equal(got[:2], wanted[:2])
    largest = np.abs(wanted[2][np.isfinite(wanted[2])]).max()
    np.testing.assert_allclose(got[2], wanted[2], 0, 3e-6 * largest * by_winograd)


@pytest.fixture
def small(rng):
    return lambda shape, dtype="float32": rng.integers(-1, 2, shape).astype(dtype)


@pytest.mark.parametrize(
    "images, filters, pool, flip",
    [
        ((19, 1, 28, 28), (20, 1, 5, 5), (2, 2), True),
        ((3, 20, 12, 12), (50, 20, 5, 5), (2, 2), True),
        ((5, 41, 13, 9), (3, 41, 2, 3), (4, 1), True),  # rows of a patch outnumber the registers
        ((2, 3, 15, 22), (20, 3, 2, 4), (3, 2), False),  # a border that pooling ignores
    ],
)
def test_pooled_convolution_and_its_gradients(on_kernels, small, images, filters, pool, flip):
    x, W = T.ftensor4(), T.ftensor4()
    y = pool_2d(T.nnet.conv2d(x, W, filter_flip=flip), pool, ignore_border=True)
    case = small(images), small(filters)
    case[0][:, :, :7] = 0  # so that the maxima tie often
    got = on_kernels([x, W], [y, *T.grad(T.sum(y**2), [x, W])])(*case)
    maps, through_filters = convolved(*case, flip=flip)
    wanted, through_pool = pooled(maps, pool, pool, (0, 0), "max", got[0].shape)
    np.testing.assert_equal(got, [wanted, *through_filters(through_pool(2 * wanted))])


@pytest.mark.parametrize("channels", [1, 16])
@pytest.mark.parametrize("spoilt", range(3))
def test_losers_and_blank_patches_times_infinity_are_nan(on_kernels, small, channels, spoilt):
    x, W, g = T.ftensor4s(3)
    y = pool_2d(T.nnet.conv2d(x, W), (2, 2), ignore_border=True)
    function = on_kernels([x, W, g], [y, *T.grad(None, [x, W], known_grads={y: g})])
    images, filters, gradient = case = [
        small(shape) for shape in [(3, channels, 12, 12), (5, channels, 3, 3), (3, 5, 5, 5)]
    ]
    images[:, :, :6] = 0
    case[spoilt][1, 0, 1, 1] = np.inf
    with np.errstate(all="ignore"):
        maps, through_filters = convolved(images, filters)
        best = maps.reshape(3, 5, 5, 2, 5, 2).max((3, 5))
        spread = [array.repeat(2, 2).repeat(2, 3) for array in (best, gradient)]
        wanted = [best, *through_filters(np.where(maps == spread[0], spread[1], 0))]
    np.testing.assert_equal(function(*case), wanted)


def test_a_bias_and_relu_before_the_pooling_fuse_too(on_kernels, small):
    x, W, b = T.ftensor4(), T.ftensor4(), T.fvector()
    y = pool_2d(T.nnet.relu(T.nnet.conv2d(x, W) + b[:, None, None]), (2, 2), ignore_border=True)
    function = on_kernels([x, W, b], [y, *T.grad(T.sum(y**2 + y), [x, W, b])])
    assert not any(
        isinstance(n.op, Pool | MaxPoolGrad) for n in function.fn.tail.region.graph.nodes
    )
    images, filters, biases = small((5, 2, 9, 12)), small((19, 2, 3, 2)), 2 * small(19)
    got = function(images, filters, biases)
    maps, through_filters = convolved(images, filters)
    z = maps + biases[:, None, None]
    wanted, through_pool = pooled(np.maximum(z, 0), (2, 2), (2, 2), (0, 0), "max", got[0].shape)
    d_z = through_pool(2 * wanted + 1) * (1 + np.sign(z)) / 2
    np.testing.assert_equal(got, [wanted, *through_filters(d_z), d_z.sum((0, 2, 3))])


@pytest.mark.parametrize(
    "images, filters, padding, stride, dilation, flip, dtype",
    [
        ((9, 32, 14, 14), (64, 32, 3, 3), [(1, 1), (1, 1)], (1, 1), (1, 1), True, "float32"),
        ((8, 9, 9, 10), (5, 9, 4, 3), [(0, 0), (0, 1)], (1, 2), (1, 2), False, "float32"),
        ((8, 9, 14, 9), (5, 9, 5, 2), [(1, 1), (0, 0)], (2, 3), (1, 1), True, "float32"),
        ((2, 9, 17, 12), (5, 9, 3, 2), [(3, 0), (1, 2)], (2, 4), (3, 2), True, "float32"),
        ((2, 17, 9, 6), (21, 17, 3, 3), [(0, 0), (3, 2)], (1, 1), (1, 1), False, "float32"),
        ((3, 35, 9, 11), (1, 35, 3, 2), [(1, 1), (0, 2)], (2, 1), (1, 2), True, "float32"),
        ((3, 70, 9, 11), (66, 70, 1, 1), [(0, 0), (0, 0)], (1, 1), (1, 1), True, "float32"),
        ((3, 30, 9, 11), (9, 30, 3, 3), [(1, 1), (1, 1)], (1, 1), (1, 1), True, "float32"),
        ((3, 20, 9, 11), (17, 20, 5, 5), [(2, 2), (0, 5)], (1, 1), (1, 1), True, "float32"),
        ((2, 16, 8, 5), (18, 16, 5, 5), [(2, 2), (2, 2)], (1, 1), (1, 1), False, "float64"),
        ((9, 32, 14, 14), (64, 32, 3, 2), [(1, 1), (1, 1)], (1, 1), (1, 1), True, "float32"),
        ((5, 1, 13, 16), (20, 1, 4, 3), [(0, 0), (2, 2)], (2, 3), (1, 1), False, "float32"),
        ((2, 3, 17, 12), (70, 3, 3, 2), [(3, 0), (1, 2)], (2, 3), (3, 2), True, "float32"),
        ((2, 5, 9, 9), (3, 5, 1, 2), [(0, 0), (4, 4)], (2, 4), (1, 2), True, "float64"),
        ((4, 70, 1, 50), (6, 70, 1, 9), [(0, 0), (4, 4)], (1, 1), (1, 1), True, "float32"),  # 1-D
        ((2, 2, 5, 6, 7), (3, 2, 2, 3, 2), [(1, 1)] * 3, (1, 2, 1), (1, 1, 2), True, "float32"),
    ],
)
def test_any_padding_stride_and_dilation(
    on_kernels, small, images, filters, padding, stride, dilation, flip, dtype
):
    x, W, g = (T.tensor(dtype, [False] * len(images)) for _ in range(3))
    convolve = T.nnet.conv2d if x.ndim == 4 else T.nnet.conv3d
    border = tuple(a if a == b else (a, b) for a, b in padding)
    y = convolve(x, W, None, None, border, stride, flip, filter_dilation=dilation)
    function = on_kernels([x, W, g], [y, *T.grad(None, [x, W], known_grads={y: g})])
    case = small(images, dtype), small(filters, dtype)
    maps, gradients = convolved(*case, padding, stride, dilation, flip)
    upstream = small(maps.shape, dtype)
    by_winograd = {*stride, *dilation} == {1} and winograd.suits(filters, maps.shape)
    assert_agree(function(*case, upstream), [maps, *gradients(upstream)], by_winograd)


@pytest.mark.parametrize("spoilt", [0, 1, 2])
def test_winograds_method_keeps_infinity(on_kernels, rng, spoilt):
    x, W, g = (T.ftensor4() for _ in range(3))
    y = T.nnet.conv2d(x, W, border_mode=1)
    function = on_kernels([x, W, g], [y, *T.grad(None, [x, W], known_grads={y: g})])
    shapes = (2, 17, 7, 6), (21, 17, 3, 3), (2, 21, 7, 6)
    case = [rng.integers(1, 3, shape).astype("float32") for shape in shapes]
    case[spoilt][1, 3, 1, 1] = -np.inf
    maps, gradients = convolved(*case[:2], [(1, 1)] * 2, (1, 1), (1, 1))
    assert_agree(function(*case), [maps, *gradients(case[2])], by_winograd=True)


@pytest.mark.parametrize("window", [3, 5])
def test_a_pixel_reaches_no_further_than_the_filters(on_kernels, rng, window):
    x, W = T.ftensor4(), T.ftensor4()
    y = T.nnet.conv2d(x, W, border_mode="half")
    function = on_kernels([x, W], [y, T.grad(y[0, 0, 9, 9], x)])
    images = rng.standard_normal((1, 16, 20, 20), "float32")
    filters = rng.standard_normal((16, 16, window, window), "float32")
    before, gradient = function(images, filters)
    images[..., 9, 9] += 1
    for reached in (function(images, filters)[0] != before, np.abs(gradient) > 0):
        assert np.abs(np.argwhere(reached)[:, 2:] - 9).max() == window // 2


@pytest.mark.parametrize("window", [3, 5])
def test_flat_parts_of_an_image_give_equal_results_in_any_company(on_kernels, rng, window):
    x, W = T.ftensor4(), T.ftensor4()
    convolve = on_kernels([x, W], [T.nnet.conv2d(x, W, border_mode="half")])
    images = rng.standard_normal((5, 19, 15, 16), "float32")
    filters, edge = rng.standard_normal((21, 19, window, window), "float32"), window // 2
    images[1, :, 3:12, 5:14] = images[1, :, :1, :1]
    images[3, :, : edge + 1, -edge - 1 :] = 0
    (maps,) = convolve(images, filters)
    flat = maps[1, :, 3 + edge : 12 - edge, 5 + edge : 14 - edge]
    assert (flat == flat[:, :1, :1]).all() and not maps[3, :, 0, -1].any()
    wanted, _ = convolved(images.astype(float), filters, [(edge, edge)] * 2, (1, 1), (1, 1))
    np.testing.assert_allclose(maps, wanted, atol=3e-5 * wanted.std())
    np.testing.assert_equal([convolve(image[None], filters)[0][0] for image in images], list(maps))


@pytest.mark.parametrize(
    "count, n_in, n_out, stride",
    [
        (3, 2, 4, 1),
        (3, 16, 32, 1),
        (2, 2, 2, 1),
        (4, 2, 1, 1),
        (4, 1, 2, 1),
        (3, 1, 1, 1),
        (37, 1, 1, 2),
    ],
)
def test_groups(on_kernels, small, count, n_in, n_out, stride):
    x, W, g = (T.ftensor4() for _ in range(3))
    y = T.nnet.conv2d(x, W, border_mode=1, subsample=(stride, 1), num_groups=count)
    function = on_kernels([x, W, g], [y, *T.grad(None, [x, W], known_grads={y: g})])
    case = [small((9, count * n_in, 5, 6)), small((count * n_out, n_in, 3, 3))]
    case.append(small((9, count * n_out, 4 // stride + 1, 6)))
    groups = []
    for images, filters, upstream in zip(*map(np.split, case, [count] * 3, [1, 0, 1]), strict=True):
        maps, gradients = convolved(images, filters, [(1, 1)] * 2, (stride, 1), (1, 1))
        groups.append([maps, *gradients(upstream)])
    wanted = list(map(np.concatenate, zip(*groups, strict=True), [1, 1, 0]))
    assert_agree(function(*case), wanted, by_winograd=n_in == 16)


def test_transposed_convolution(on_kernels, small):
    y, W = T.ftensor4(), T.ftensor4()
    x = T.nnet.conv2d_transpose(y, W, (None, 4, 10, 10), border_mode=1, input_dilation=(2, 2))
    maps, filters = small((3, 6, 5, 5)), small((6, 4, 4, 4))
    images, gradient = on_kernels([y, W], [x, T.grad(T.sum(x**2) / 2, y)])(maps, filters)
    again, gradients = convolved(images, filters, [(1, 1)] * 2, (2, 2))
    np.testing.assert_equal([images, gradient], [gradients(maps)[0], again])


WINDOWS = [
    ((2, 2), (2, 2), (0, 0), True),
    ((3, 3), (2, 1), (1, 2), True),
    ((2, 3), (3, 2), (0, 0), False),
]


@pytest.mark.parametrize(
    "mode, settings",
    list(itertools.product(["max", "sum", "average_inc_pad", "average_exc_pad"], WINDOWS)),
)
def test_pooling_and_its_gradient(on_kernels, small, mode, settings):
    window, stride, pad, ignore_border = settings
    if mode == "average_exc_pad" and any(pad):
        pad = (0, 0)  # Theano has no gradient for it
    x = T.ftensor4()
    y = pool_2d(x, window, ignore_border, stride, pad, mode)
    images = small((2, 19, 7, 10)) - 2
    got, gradient = on_kernels([x], [y, T.grad(T.sum(y**2) / 2, x)])(images)
    shape = T.signal.pool.Pool.out_shape(images.shape, window, ignore_border, stride, pad)
    wanted, through_pool = pooled(images, window, stride, pad, mode, tuple(shape))
    np.testing.assert_allclose(got, wanted, 1e-6)
    np.testing.assert_allclose(gradient, through_pool(wanted), 1e-5)


def test_batch_normalisation_and_its_gradients(agrees, rng):
    x, gamma, beta = T.ftensor4(), T.fvector(), T.fvector()
    scale, shift = (v.dimshuffle("x", 0, "x", "x") for v in (gamma, beta))
    y = T.nnet.bn.batch_normalization_train(x.dimshuffle(0, 3, 1, 2), scale, shift, "spatial")[0]
    outputs = [y, *T.grad(T.mean(T.tanh(y) ** 2), [x, gamma, beta])]
    shapes = [(12, 9, 11, 40), 40, 40], [(3, 48, 41, 40), 40, 40]
    cases = [[rng.standard_normal(shape, "float32") for shape in case] for case in shapes]
    agrees([x, gamma, beta], outputs, cases, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("mode", ["valid", "ignore_borders", "half", "full"])
def test_neighbourhoods(agrees, rng, mode):
    x = T.ftensor4()
    outputs = [images2neibs(x, (3, 2), stride, mode) for stride in [(2, 2), (1, 1)]]
    sides = [(7, 8), (3, 2), *[(8, 9)] * (mode == "ignore_borders")]
    agrees([x], outputs, [[rng.standard_normal((2, 3, *side), "float32")] for side in sides])


def test_what_theano_runs_may_take_its_shape_from_the_kernels(rng, caplog):
    x = T.ftensor4()
    patches = images2neibs(T.tanh(x), (3, 3), mode="wrap_centered")
    again = images2neibs(
        T.shape_padleft(T.tanh(patches), 2),
        (1, 3),
        T.stack([x.shape[0], x.shape[1]]),
        "wrap_centered",
    )
    assert theano.function([x], again)(np.ones((1, 1, 3, 3), "float32")).shape == (9, 3)
    assert not caplog.records


@pytest.mark.parametrize(
    "pooling", [((2, 2), True), ((3, 2), True, (2, 1), (1, 1)), ((2, 3), False)]
)
def test_the_second_gradient_of_max_pooling(agrees, rng, pooling):
    x = T.ftensor4()
    slopes = T.grad(T.sum(pool_2d(x, *pooling) ** 3), x)
    tying = rng.integers(-2, 3, (2, 3, 7, 8)).astype("float32")
    agrees([x], [T.grad(T.sum(slopes**2), x)], [[tying]])
