"""The chapter on segmentation: its published recipe, and one that takes minutes."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dlt.chapters.chapter import SUPERVISED, Settings, Setup, chapter, classification
from dlt.data.downloads import ISBI
from dlt.errors import DltError, whole_numbers

if TYPE_CHECKING:
    from dlt.data.dataset import Dataset

DISTORTION = dict(rotation=25, shear=0.41, warp=10)
STEPS, FEWEST_EPOCHS, BATCH = 2000, 30, 4
VALIDATIONS = 8  # in a run that does not stop by them; each can cost more than an epoch


def quick(data: "Dataset", given: Settings) -> Settings:
    """A narrow network, with as many steps however few the pictures."""
    epochs = max(FEWEST_EPOCHS, math.ceil(STEPS / math.ceil(len(data.train) / BATCH)))
    return dict(
        filters=[16], standardise=True, crop=128, distort=False, overlap=1,
        learning_rate=0.005, schedule="cosine", batch_size=BATCH, epochs=epochs, patience=None,
    )  # fmt: skip


@chapter(
    "unet", "U-Net for segmentation",
    SUPERVISED | dict(
        filters=[64], standardise=False, crop=224, flip=True, distort=True, overlap=0, seed=0xBEEF,
        optimizer="adam", learning_rate=0.0001, batch_size=5, shuffle=True,
        epochs=750, patience=400, metric="jaccard", validate_every=None,
    ),
    ("masks",),
    medium="masks",
    download=ISBI,
    for_own_data=quick,
)  # fmt: skip
def unet(s: Settings, data: "Dataset") -> Setup:
    from dlt.models.unet import UNet
    from dlt.training.crops import cropped

    filters, *more = whole_numbers("the number of filters", s["filters"])
    if more:
        raise DltError("--filters takes one number, for the first level; each next one doubles it")
    x = data.train.arrays[0]
    model = UNet(x.shape[1], data.n_classes, filters, overlap=s["overlap"], seed=s["seed"])
    if s["standardise"]:
        model.first = _standardiser(x)
    distortion = DISTORTION if s["distort"] else {}
    loop: Settings = {"augment": cropped(s["crop"], s["flip"], **distortion)}
    if s["patience"] is None and s["validate_every"] is None:
        per_epoch = math.ceil(len(x) / s["batch_size"])
        loop["validate_every"] = math.ceil(s["epochs"] / VALIDATIONS) * per_epoch
    return replace(classification(model, s, data), loop=loop)


def _standardiser(tiles: Any) -> Any:
    """Without it, faint objects would be lost beside the step to the zeros around an image."""
    import numpy as np

    from dlt.layers import Standardise

    means, variances = np.array([(tile.mean(), tile.var()) for tile in tiles], float).T
    return Standardise(means.mean(), np.array(np.sqrt(variances.mean() + means.var()) or 1))
