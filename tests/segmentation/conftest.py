"""Small pictures with masks, and ways to save them."""

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def scene():
    """Makes a noisy picture of bytes, and its classes: ground, a bright disc, a grey bar."""

    def make(seed, height=32, width=48, n_classes=2):
        rng = np.random.default_rng(seed)
        down, across = np.indices((height, width))
        classes = np.zeros((height, width), "uint8")
        if n_classes > 2:
            classes[abs(across - rng.integers(width)) < 6] = 2
        classes[np.hypot(down - rng.integers(height), across - rng.integers(width)) < 12] = 1
        picture = np.array([50, 200, 125])[classes] + rng.normal(0, 8, classes.shape)
        return picture.astype("uint8"), classes

    return make


@pytest.fixture(scope="session")
def put():
    """Saves an array or an image, or a list of them as a stack."""

    def save(path, pictures, **options):
        pictures = pictures if isinstance(pictures, list) else [pictures]
        first, *rest = (p if isinstance(p, Image.Image) else Image.fromarray(p) for p in pictures)
        path.parent.mkdir(parents=True, exist_ok=True)
        first.save(path, **options, **({"save_all": True, "append_images": rest} if rest else {}))
        return path

    return save
