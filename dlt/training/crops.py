"""Random crops of images and of their masks, with the U-Net's distortions."""

import numpy as np
from scipy.interpolate import BSpline
from scipy.ndimage import map_coordinates

from dlt.errors import DltError, real_number, whole_number
from dlt.training.augmentation import Augmentation

MESH = 3  # the cells along each side of the spline that warps a crop


def cropped(
    size: int, flip: bool = False, rotation: float = 0, shear: float = 0, warp: float = 0
) -> Augmentation:
    """An `augment` that takes one crop of `size` × `size` pixels from each image and its mask.

    flip:     mirror half of the crops top to bottom, and half of them left to right.
    rotation: the greatest angle to turn by, in degrees.
    shear:    the greatest angle to lean by, in radians.
    warp:     the standard deviation, in pixels, of the control points of a smooth displacement.

    A crop is no larger than its image. Where it reaches past the edge, it sees a reflection.
    """
    size = whole_number("the crop", size)
    turn = np.radians(real_number("the rotation", rotation))
    shear, warp = real_number("the shear", shear, below=np.pi / 2), real_number("the warp", warp)

    def sources(rng: np.random.Generator, sides: np.ndarray) -> np.ndarray:
        """Where in the image each pixel of a crop comes from, (2, height, width)."""
        crop = np.minimum(size, sides)
        middle = (crop - 1) / 2
        a, lean = rng.uniform(-turn, turn), rng.uniform(-shear, shear)
        matrix = np.array([[np.cos(a), -np.sin(a + lean)], [np.sin(a), np.cos(a + lean)]])
        if flip:
            matrix *= rng.choice([-1, 1], 2)
        offset = middle + rng.integers(sides - crop + 1) - matrix @ middle
        places = np.einsum("ij,jhw->ihw", matrix, np.indices(crop.tolist())) + offset[:, None, None]
        if warp:
            down, across = map(_spline_basis, crop)
            places += down @ rng.normal(0, warp, (2, MESH + 3, MESH + 3)) @ across.T
        return places

    def crop(rng: np.random.Generator, x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        x = x[:, None] if x.ndim == 3 else x
        if x.ndim != 4 or y.shape[1:] != x.shape[2:]:
            raise DltError(
                "crops are of images, (rows, channels, height, width), and masks, "
                f"(rows, height, width), not of {x.shape} and {y.shape}"
            )
        images, masks = [], []
        for image, mask in zip(x, y, strict=True):
            at = sources(rng, np.array(mask.shape))
            images.append([map_coordinates(plane, at, order=1, mode="reflect") for plane in image])
            masks.append(map_coordinates(mask, at, order=0, mode="reflect"))  # classes do not blend
        return [np.array(images), np.array(masks)]

    return crop


def _spline_basis(length: int) -> np.ndarray:
    """The weight of each control point of a cubic spline at each of `length` pixels."""
    knots = np.arange(-3, MESH + 4, dtype=float)
    return BSpline.design_matrix(np.linspace(0, MESH, length), knots, 3).toarray()
