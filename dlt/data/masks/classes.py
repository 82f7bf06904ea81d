"""What the values in masks mean. A class is a grey value, a colour, or an entry of a palette."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageColor

from dlt.data.schema import Label, Schema, listing
from dlt.errors import DltError

MOST_CLASSES = 100
ON = {1, 255, 65535}  # what programs write for "yes" in a mask of two classes
FEW_SHADES = 16  # a mask with no more than these has not been blurred

Shade = tuple[int, int, int]  # red, green and blue; for a grey value, that value three times


@dataclass
class Mask:
    """The pixel at (i, j) shows `shades[index[i, j]]`. `entries` are their places in a palette.

    It is `blurred` if JPEG or resizing has left shades between those of the classes.
    """

    name: str
    index: np.ndarray
    shades: list[Shade]
    entries: list[int]
    blurred: bool

    def patches(self, noise: float = 0) -> Counter[Shade]:
        """How often each shade is the middle of 3×3 pixels that differ by `noise` at most."""
        height, width = (max(0, side - 2) for side in self.index.shape)
        nine = [self.index[i : i + height : 2, j : j + width : 2] for i, j in np.ndindex(3, 3)]
        flat = np.ones(nine[4].shape, bool)
        for channel in np.unique(np.array(self.shades, "int32").T, axis=0):
            flat &= np.ptp([channel[index] for index in nine], axis=0) <= noise
        counts = np.bincount(nine[4][flat])
        return Counter({self.shades[k]: int(counts[k]) for k in np.flatnonzero(counts)})


def read_mask(picture: Image.Image, name: str) -> Mask:
    """The mask that `picture` shows. What is transparent in it counts as 0."""
    lossy = picture.format in ("JPEG", "MPO")
    if picture.mode == "P":
        entries, index = _distinct(np.asarray(picture))
        colours = np.resize(picture.getpalette() or 0, (256, 3))[entries]
        return Mask(name, index, list(map(tuple, colours.tolist())), entries.tolist(), lossy)
    if picture.mode.startswith(("I", "F", "L")) and picture.mode != "LA":
        values, index = _distinct(np.asarray(picture))
        for value in values[(values % 1 != 0) | (values < 0) | (values > max(ON))]:
            raise DltError(f"the mask {name} holds {value:g}, not a whole number from 0 to 65,535")
        return Mask(name, index, [(int(value),) * 3 for value in values], [], lossy)
    rgba = np.asarray(picture.convert("RGBA"))
    seen = rgba[..., 3] > 0
    codes = (rgba.view(">u4")[..., 0] >> 8) * seen
    if not codes.any() and not seen.all():  # drawn in black
        codes = 0xFFFFFF * (rgba[..., 3] > 127)
    values, index = _distinct(codes)
    shades = [(code >> 16, code >> 8 & 255, code & 255) for code in values.tolist()]
    return Mask(name, index, shades, [], lossy)


def mark_blurred(masks: Sequence[Mask]) -> None:
    """If one mask has many shades that fill no patch, its fellows have been smoothed too."""
    shaded = (mask for mask in masks if len(mask.shades) > FEW_SHADES)
    if any(len(mask.patches()) < len(mask.shades) / 4 for mask in shaded):
        for mask in masks:
            mask.blurred = True


def find_classes(masks: Sequence[Mask], what: str) -> tuple[tuple[Label, ...], tuple[str, ...]]:
    """The classes of `masks`; and their colours, if they are entries of one palette."""
    shades = sorted({shade for mask in masks for shade in mask.shades})
    if any(mask.blurred for mask in masks):
        shades = _main_shades(masks)
    elif len(shades) > 2 and all(_is_on_or_off(mask.shades) for mask in masks):
        shades = [(0, 0, 0), (255, 255, 255)]
    if len(shades) < 2:
        raise DltError(f"every mask in {what} is blank, so there is nothing to tell apart")
    if len(shades) > MOST_CLASSES:
        raise DltError(
            f"the masks in {what} hold {len(shades):,} values, past the limit of {MOST_CLASSES} "
            "classes; give each class one value, not each object"
        )
    palette = sorted({pair for m in masks for pair in zip(m.entries, m.shades, strict=False)})
    one_palette = len(dict(palette)) == len(palette) == len(shades)
    if one_palette and all(mask.entries for mask in masks):
        return tuple(dict(palette)), tuple(_colour(shade) for _, shade in palette)
    if all(len(set(shade)) == 1 for shade in shades):
        return tuple(shade[0] for shade in shades), ()
    return tuple(map(_colour, shades)), ()


def class_indices(mask: Mask, schema: Schema) -> np.ndarray:
    """The class of each pixel, counted from 0. In a blurred mask, the nearest will do."""
    known = list(map(_shade, schema.palette or schema.classes))
    if set(mask.shades) <= set(known):
        table = list(map(known.index, mask.shades))
    elif len(known) == 2 and _is_on_or_off(known) and _is_on_or_off(mask.shades):
        table = [int(any(shade) == any(known[1])) for shade in mask.shades]
    elif mask.blurred:
        # A model may have learnt from 0 and 1, which a JPEG spells as 0 and 255.
        stretch = 255 if np.max(known) == 1 and np.max(mask.shades) > 127 else 1
        gaps = np.array(mask.shades)[:, None] - stretch * np.array(known)
        table = np.square(gaps).sum(axis=2).argmin(axis=1).tolist()
    else:
        strange = min(set(mask.shades) - set(known))
        raise DltError(
            f"the mask {mask.name} holds {strange[0] if len(set(strange)) == 1 else strange}, "
            f"but the model's classes are {listing(schema.palette or schema.classes)}"
        )
    return np.array(table, "uint8")[mask.index]


def mask_values(schema: Schema) -> np.ndarray:
    """What the user's masks hold for each class: (n_classes,), or (n_classes, 3) for colours."""
    if isinstance(schema.classes[0], str):
        return np.array(list(map(_shade, schema.classes)), "uint8")
    return np.array(schema.classes, np.min_scalar_type(max(schema.classes)))


def _main_shades(masks: Sequence[Mask]) -> list[Shade]:
    """Those that fill patches, commonest first, each unless it is close to an earlier one."""
    span = max(int(np.ptp(mask.shades, axis=0).max()) for mask in masks)
    shades: list[Shade] = []
    # Large objects have perfectly flat patches. Small ones have only rough patches, whose
    # shades must lie further apart to be told from the noise.
    for noise, distance in [(0, span / 10), (span / 12, span / 5)]:
        patches = sum((mask.patches(noise) for mask in masks), Counter[Shade]())
        for shade, _ in patches.most_common():
            if all(np.abs(np.subtract(shade, other)).max() > distance for other in shades):
                shades.append(shade)
    if len(shades) < 2 and span > 127:  # lines too thin to fill a patch
        return [(0, 0, 0), (255, 255, 255)]
    rounding = min(span, 255) // 32  # JPEG's red is (254, 0, 0)
    ends = dict.fromkeys(range(rounding), 0) | {255 - v: 255 for v in range(rounding)}
    return sorted((ends.get(r, r), ends.get(g, g), ends.get(b, b)) for r, g, b in shades)


def _is_on_or_off(shades: Sequence[Shade]) -> bool:
    on = [shade for shade in shades if any(shade)]
    return len(on) <= 1 and all(len(set(shade)) == 1 and shade[0] in ON for shade in on)


def _distinct(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values in `array`, and where each of its entries stands among them."""
    values = np.unique(array)
    return values, np.searchsorted(values, array).astype(np.min_scalar_type(len(values)))


def _colour(shade: Shade) -> str:
    return f"#{bytes(shade).hex()}"


def _shade(label: Label) -> Shade:
    return ImageColor.getrgb(label)[:3] if isinstance(label, str) else (label, label, label)
