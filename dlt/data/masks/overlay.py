"""A picture with its classes painted over it."""

import colorsys

import numpy as np

ROWS_AT_ONCE = 256
OPACITY = 0.4
# Each hue is a golden angle from the last, so that any few of them are far apart.
TINTS = np.array([colorsys.hsv_to_rgb(0.382 * k % 1, 0.9, 255) for k in range(256)], "float32")


def overlay(pixels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """`pixels`, (channels, height, width), as RGB bytes, tinted wherever the class is not 0."""
    low, high = (0, 255) if pixels.dtype == np.uint8 else (float(pixels.min()), float(pixels.max()))
    painted = np.empty((*classes.shape, 3), "uint8")
    for top in range(0, len(classes), ROWS_AT_ONCE):
        rows = slice(top, top + ROWS_AT_ONCE)
        picture = pixels[:, rows].transpose(1, 2, 0).astype("float32")
        picture = (picture - low) * (255 / (high - low or 1))
        tinted = (1 - OPACITY) * picture + OPACITY * TINTS[classes[rows] - 1]
        marked = classes[rows, :, None] > 0
        shown = np.where(marked, tinted, picture)
        painted[rows] = np.rint(shown)
    return painted
