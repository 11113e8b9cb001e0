"""Draws a crop and a flip for each view."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from motionshards.arguments import share, whole_number
from motionshards.errors import UsageError
from motionshards.hashing import fraction
from motionshards.samples.framing import check_framing, reframed
from motionshards.samples.sample import Sample, fields_in
from motionshards.schema.arrays import Size
from motionshards.schema.fields import along


@dataclasses.dataclass(frozen=True)
class Augment:
    """A random crop, a resize and a random flip. All frames of a view get the same ones.

    An evaluation takes the largest crop, from the centre, and never flips.

    Args:
        size: The width and height of the result, or one number for a square. By default the stored size.
        crop: The least and the most of the picture's area that is kept, as shares of the largest possible crop.
        flip: The chance of mirroring left and right. The 3D labels are mirrored too, so they still project onto
            the pictures. Actions and states cannot be mirrored, so a stream that gives them refuses to flip.
        keep_aspect: Whether the crop takes the shape of `size`. If not, the picture is stretched to that shape.
    """

    size: int | Sequence[int] | None = None
    _: dataclasses.KW_ONLY
    crop: float | Sequence[float] = (1, 1)
    flip: float = 0
    keep_aspect: bool = True

    def __post_init__(self) -> None:
        if self.size is not None:
            object.__setattr__(self, "size", tuple(whole_number("size", each, 1) for each in _pair("size", self.size)))
        least, most = (share("crop", each) for each in _pair("crop", self.crop))
        if not 0 < least <= most:
            raise UsageError(f"crop gives the least share of the area, above 0, and then the most, not {self.crop!r}")
        share("flip", self.flip)

    def apply(self, view: Sample, seed: object = None, number: int = 0) -> Sample:
        """One sample, or one view of a window, after the changes that `seed` draws.

        Args:
            view: A dictionary of fields, which is left unchanged.
            seed: Any JSON value. None gives an evaluation's crop.
            number: The view's place in its window. Each view has its own crop, but all share one flip and so one world.
        """
        check_framing(fields_in(view), seed is not None and self.flip > 0, view["meta"].get("key"))
        stored = _stored_size(view)
        size = stored if self.size is None else _pair("size", self.size)
        area, left, top = (1, 0.5, 0.5) if seed is None else (fraction(seed, "crop", number, n) for n in range(3))
        largest = np.multiply(size, min(np.divide(stored, size))) if self.keep_aspect else np.array(stored)
        side = math.sqrt(np.interp(area, (0, 1), _pair("crop", self.crop)))
        width, height = np.rint(largest * side).astype(int).clip(1).tolist()
        box = int(left * (stored[0] - width + 1)), int(top * (stored[1] - height + 1)), width, height
        return reframed(view, box, size, seed is not None and fraction(seed, "flip") < self.flip)


def _pair(name: str, value: object) -> tuple:
    pair = tuple(value) if isinstance(value, Sequence | np.ndarray) else (value, value)
    if len(pair) != 2:
        raise UsageError(f"{name} must be one number or two, not {value!r}")
    return pair


def _stored_size(view: Sample) -> Size:
    sizes = [view[name].shape[2:0:-1] for name in along("H", fields_in(view))] + [view["meta"].get("size")]
    if not sizes[0]:
        raise UsageError(f"{view['meta'].get('key')} does not give its size, so a crop needs rgb among the fields")
    return sizes[0][0], sizes[0][1]
