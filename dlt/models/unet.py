"""The U-Net (Ronneberger and others, 2015), which gives each pixel a class.

block(h) = elu(BN(elu(BN(h ∗ W₁)) ∗ W₂)), with 3×3 filters that keep the image's size
dₗ       = block(maxpool(dₗ₋₁)), going down from d₀ = block(x): half the sides, twice the maps
uₗ       = block([elu(BN(uₗ₊₁ ∗ᵀ W)), dₗ]), going up from the lowest d; ∗ᵀ doubles the sides
P(Y | x) = softmax(u₀ ∗ W + b) at each pixel, with 1×1 filters
cost     = −mean(log P(Y = y | x)), over all pixels, + overlap · (1 − Jaccard(P, y))
"""

from dlt.engine.device import Tensor
from dlt.errors import real_number, whole_number
from dlt.layers import BatchNorm, Conv, MaxPool, Sequential, TransposedConv, he_normal
from dlt.layers.activations import softmax
from dlt.layers.initial import Rng, generator
from dlt.layers.layer import Layer, Shape, inferred, shape_of
from dlt.losses import negative_log_likelihood, soft_jaccard
from dlt.segmentation import SegmentationModel

import theano.tensor as T


class UNet(SegmentationModel):
    """`filters` maps at full size, and twice as many after each of `levels` poolings.

    `first` does nothing, until it is replaced by a layer such as `Standardise`.
    """

    first: Layer
    down: list[Sequential]
    enlarge: list[Sequential]
    up: list[Sequential]
    last: Conv
    overlap: float

    def __init__(
        self,
        channels: int = 1,
        n_classes: int = 2,
        filters: int = 64,
        levels: int = 4,
        overlap: float = 0,
        seed: int = 0xBEEF,
    ) -> None:
        rng = generator(seed)
        filters = whole_number("the number of filters", filters)
        maps = [filters * 2**level for level in range(whole_number("the levels", levels) + 1)]
        self.first = Sequential()
        self.down = [block(rng, *n) for n in zip([channels, *maps], maps, strict=False)]
        self.enlarge = [enlargement(rng, 2 * n) for n in reversed(maps[:-1])]
        self.up = [block(rng, 2 * n + n, n) for n in reversed(maps[:-1])]
        self.last = Conv(rng, filters, whole_number("the number of classes", n_classes, least=2), 1)
        self.overlap = real_number("the weight of the overlap", overlap)

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        d = [self.down[0](padded(self.first(x, training), self.period), training)]
        for down in self.down[1:]:
            d.append(down(MaxPool(2)(d[-1]), training))
        u = d.pop()
        for enlarge, up in zip(self.enlarge, self.up, strict=True):
            u = up(T.concatenate([enlarge(u, training), d.pop()], axis=1), training)
        scores = self.last(u).dimshuffle(0, 2, 3, 1)
        return softmax(scores[:, : x.shape[2], : x.shape[3]])

    def cost(self, p: Tensor, y: Tensor, weights: Tensor = None) -> Tensor:
        """What training minimises. The second term makes a rare class matter as much as any."""
        nll = negative_log_likelihood(p, y, weights)
        return nll + self.overlap * (1 - soft_jaccard(p, y)) if self.overlap else nll

    def __repr__(self) -> str:
        return f"UNet({' → '.join(str(shape_of(d.weights[0])[0]) for d in self.down)} maps)"

    @inferred
    def period(self) -> int:
        """The side of the square that pooling brings down to one pixel."""
        return 2 ** len(self.up)

    @inferred
    def reach(self) -> int:
        """How far a pixel's class looks: the convolutions down and up, and the poolings."""
        return (4 * self.period - 2) + (2 * self.period - 2) + (self.period - 1)

    @inferred
    def input_shape(self) -> Shape:
        """Images of any size."""
        return self.down[0].input_shape

    @inferred
    def n_classes(self) -> int:
        """How many outputs each pixel has."""
        return shape_of(self.last.W)[0]


def block(rng: Rng, n_in: int, n_out: int) -> Sequential:
    """Two convolutions, each normalised."""
    first, second = (
        Conv(rng, n, n_out, 3, padding="same", bias=False, initial=he_normal) for n in (n_in, n_out)
    )
    return Sequential([first, BatchNorm(n_out, "elu"), second, BatchNorm(n_out, "elu")])


def enlargement(rng: Rng, n: int) -> Sequential:
    """Makes 2×2 pixels of each one."""
    return Sequential([TransposedConv(rng, n, n, 2, stride=2, bias=False), BatchNorm(n, "elu")])


def padded(x: Tensor, period: int) -> Tensor:
    """`x` with zeros below and to the right, so that every pooling halves its sides exactly."""
    rows, channels, height, width = x.shape
    zeros = T.zeros((rows, channels, height + -height % period, width + -width % period), x.dtype)
    return T.set_subtensor(zeros[:, :, :height, :width], x)
