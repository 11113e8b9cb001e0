"""Chooses the part of a frame that a segmenter looks at, so that a small network input still shows small objects."""

import dataclasses
from collections.abc import Collection

import cv2
import numpy as np

from motionshards.schema.arrays import Array, Size

_ROOM = 1.8
"""A window is this many times as large as its objects, which leaves them room to move."""
_EDGE = 0.01
"""An object within this share of a window's side from its edge may go on beyond it."""


@dataclasses.dataclass(frozen=True)
class Window:
    x: int
    y: int
    size: Size

    def of(self, image: Array) -> Array:
        """The window's pixels, as a view."""
        return image[self.y : self.y + self.size[1], self.x : self.x + self.size[0]]


def whole_window(image: Array) -> Window:
    return Window(0, 0, (image.shape[1], image.shape[0]))


def _box_around(masks: Collection[Array]) -> Array | None:
    """(2,2): the corners of the box around all the masks, or None if one is empty, and so could be anywhere."""
    if not all(mask.any() for mask in masks):
        return None
    x, y, width, height = cv2.boundingRect(np.any(list(masks), axis=0).view(np.uint8))
    return np.array([(x, y), (x + width, y + height)])


def window_around(masks: Collection[Array], whole: Window, most_zoom: float) -> Window:
    """A square around the masks, as far as the frame allows, and at least 1/`most_zoom` of the frame's longer side."""
    if (box := _box_around(masks)) is None:
        return whole
    side = max(_ROOM * np.ptp(box, axis=0).max(), max(whole.size) / most_zoom)
    width, height = np.minimum(round(side), whole.size).tolist()
    corner = np.rint(box.mean(axis=0) - np.divide((width, height), 2))
    x, y = np.clip(corner, 0, np.subtract(whole.size, (width, height))).astype(int).tolist()
    return Window(x, y, (width, height))


def holds(window: Window, whole: Window, masks: Collection[Array]) -> bool:
    """Whether the masks keep clear of each edge of the window that is not also the frame's."""
    if (box := _box_around(masks)) is None:
        return False
    low = np.array([window.x, window.y])
    high, margin = low + window.size, _EDGE * max(window.size)
    return bool(
        ((low == 0) | (box[0] > low + margin)).all() and ((high == whole.size) | (box[1] < high - margin)).all()
    )
