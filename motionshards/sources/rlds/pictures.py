"""Tells which observations are cameras and which are their depth, and reads them."""

import dataclasses
import functools
import itertools
import math
import re
from collections.abc import Iterator

import cv2
import numpy as np

from motionshards.media.encoded import JPEG, PNG, decode_pixels
from motionshards.media.frame_size import check_frame_size
from motionshards.media.images import as_rgb, sized_frame
from motionshards.media.levels import bits_in_use
from motionshards.schema import limits
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Camera, Frame, FrameRequest
from motionshards.sources.depth import Depth, RawImages
from motionshards.sources.depth_names import DEPTH_WORDS, INFRARED_WORDS, words
from motionshards.sources.rlds.features import STEPS, Feature, Record

OBSERVATION = f"{STEPS}observation/"
_MASK_WORDS = {"seg", "segmentation", "mask", "masks"}
_BLANK_RANGE = 2
"""The most that a channel varies within a blank frame. JPEG can move a flat colour by one level."""


@dataclasses.dataclass(frozen=True)
class Pictures:
    """An observation that is an image at each step, whether encoded or stored as numbers."""

    record: Record
    feature: Feature
    shape: tuple[int, ...] | None
    """Of the numbers; None for encoded images."""

    @classmethod
    def of(cls, record: Record, feature: Feature) -> "Pictures | None":
        """None if the feature is not such an observation."""
        if not feature.key.startswith(OBSERVATION) or feature.sequences != 1 or feature.kind == "other":
            return None
        if feature.kind != "numbers":
            values = record.values(feature)
            is_image = feature.kind == "image" or (values.spans and values.string(0).startswith((JPEG, PNG)))
            return cls(record, feature, None) if is_image else None
        shape = record.shape(feature) or ()
        if len(shape) < 2 or min(shape[:2]) < limits.MIN_SIDE:
            return None
        is_colour = feature.dtype == "uint8" and shape[2:] in ((1,), (3,), (4,))
        is_depth = shape[2:] in ((), (1,)) and not words(feature.key).isdisjoint(DEPTH_WORDS)
        if is_colour or is_depth:
            check_frame_size(f"{record.where}: {feature.key}", (shape[1], shape[0]))
        return cls(record, feature, shape) if is_colour or is_depth else None

    @functools.cached_property
    def name(self) -> str:
        return self.feature.key.removeprefix(OBSERVATION)

    @property
    def is_mask(self) -> bool:
        return bool(words(self.name) & _MASK_WORDS)

    @functools.cached_property
    def is_depth(self) -> bool:
        named = words(self.name)
        is_wide_grey = self.feature.shape[2:] == (1,) and self.feature.dtype != "uint8"
        says_depth = bool(named & DEPTH_WORDS) and not named & {"rgb", "color", "colour"}
        return says_depth or (is_wide_grey and not named & INFRARED_WORDS)

    def count(self) -> float:
        """How many steps it has. It is fractional if numbers are missing."""
        is_flat = self.shape is not None and self.feature.encoding == "none"
        return self.record.values(self.feature).count() / (math.prod(self.shape or ()) if is_flat else 1)

    def _decoded(self, step: int) -> Array:
        data = self.record.values(self.feature).string(step)
        pixels = decode_pixels(data, f"{self.record.where}: step {step} of {self.name}")
        if self.feature.dtype == "float32" and pixels.shape[2:] == (4,):  # TFDS keeps a float's bytes as RGBA.
            return pixels.view("<f4")[..., 0]
        return pixels

    def read(self, steps: list[int]) -> Iterator[Array]:
        """(H,W), or (H,W,C) as RGB or RGBA, in the stored type."""
        if self.shape is None:
            return map(self._decoded, steps)
        arrays = self.record.arrays(self.feature, self.shape, steps)
        return (np.squeeze(each) for each in arrays)

    def size_unless_blank(self, steps: int) -> Size | None:
        """The frames' size, or None if each of them is of one flat colour."""
        if self.shape is None:  # Padding repeats one file, which need not be decoded again.
            runs = itertools.groupby(range(steps), self.record.values(self.feature).string)
            images: Iterator[Array] = (self._decoded(next(run)) for data, run in runs if data)
        else:
            images = self.read(list(range(steps)))
        for image in images:
            if any(np.ptp(plane) > _BLANK_RANGE for plane in cv2.split(image)[:3]):
                return image.shape[1], image.shape[0]
        return None


def _stated_scale_m(depth: Pictures) -> float | None:
    """ManiSkill gives its unit only in the feature's description."""
    match = re.search(r"[Dd]ivide .{0,30}by 2\*\*(\d\d?) .{0,30}meters", depth.feature.description)
    return 2.0 ** -int(match[1]) if match else None


def open_depth(depth: Pictures, steps: int, unit_m: float | None) -> Depth:
    where = f"{depth.record.where}: {depth.name}"

    def images(rows: Array) -> RawImages:
        return ((raw, where) for raw in depth.read(rows.tolist()))

    return Depth(depth.name, where, np.arange(steps), images, "--rlds-depth-scale", unit_m or _stated_scale_m(depth))


def open_camera(colour: Pictures, size: Size, time_s: Array) -> Camera:
    sampled = np.unique(np.linspace(0, len(time_s) - 1, 5, dtype=int))
    bits = None if colour.feature.dtype == "uint8" else bits_in_use(colour.read(sampled.tolist()))

    def read(request: FrameRequest) -> Iterator[Frame]:
        steps = request.indices.tolist()
        for step, pixels in zip(steps, colour.read(steps), strict=False):
            where = f"{colour.record.where}: step {step} of {colour.name}"
            yield sized_frame(as_rgb(pixels, where, bits), request, size, where)

    return Camera(
        colour.name,
        size,
        time_s,
        read,
        why_no_depth="the dataset has no depth for this camera",
        why_no_intrinsics="RLDS has no standard for intrinsics; give them with --calibration",
        seekable=True,
    )
