"""The chapter on segmentation: its published recipe, and one that takes minutes."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from dlt.chapters.chapter import SUPERVISED, Plan, Settings, chapter, classification
from dlt.data.downloads import ISBI
from dlt.errors import DltError, whole_numbers

if TYPE_CHECKING:
    from dlt.data.dataset import Dataset

DISTORTION = dict(rotation=25, shear=0.41, warp=10)
STEPS, FEWEST_EPOCHS, VALIDATIONS = 2000, 30, 8


def quick(data: "Dataset") -> Settings:
    """A narrow network, with about as many steps however few the pictures."""
    batch_size = 4
    per_epoch = math.ceil(len(data.train) / batch_size)
    epochs = max(FEWEST_EPOCHS, math.ceil(STEPS / per_epoch))
    return dict(
        filters=[16], crop=128, distort=False, overlap=1, learning_rate=0.005, schedule="cosine",
        batch_size=batch_size, epochs=epochs, patience=None,
        validate_every=math.ceil(epochs / VALIDATIONS) * per_epoch,
    )  # fmt: skip


@chapter(
    "unet", "U-Net for segmentation",
    SUPERVISED | dict(
        filters=[64], crop=224, flip=True, distort=True, overlap=0, seed=0xBEEF,
        optimizer="adam", learning_rate=0.0001, batch_size=5, shuffle=True,
        epochs=750, patience=400, metric="jaccard", validate_every=None,
    ),
    ("masks",),
    medium="masks",
    download=ISBI,
    for_own_data=quick,
)  # fmt: skip
def unet(s: Settings, data: "Dataset") -> Plan:
    from dlt.models.unet import UNet
    from dlt.training.crops import cropped

    filters, *more = whole_numbers("the number of filters", s["filters"])
    if more:
        raise DltError("--filters takes one number, for the first level; each next one doubles it")
    channels = data.train.arrays[0].shape[1]
    model = UNet(channels, data.n_classes, filters, overlap=s["overlap"], seed=s["seed"])
    augment = cropped(s["crop"], s["flip"], **(DISTORTION if s["distort"] else {}))
    return replace(classification(model, s, data), loop={"augment": augment})
