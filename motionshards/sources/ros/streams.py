"""An image topic: what it shows, and when its frames were taken."""

import array
import dataclasses
import functools
import re
from typing import Any, Literal

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema.arrays import Array, Size
from motionshards.sources.depth_names import words
from motionshards.sources.ros.clocks import Arrivals
from motionshards.sources.ros.series import in_order
from motionshards.sources.ros.settings import RosSettings

_LARGEST_STEP_BACK_S = 1.0
_COLOUR_WORDS = {"color", "colour", "rgb", "mono", "ir", "infra", "infrared", "thermal"}
_GREY_WORDS = {"ir", "infra", "infrared", "thermal", "intensity", "amplitude"}
_OTHER_WORDS = {"confidence", "disparity", "mask", "segmentation", "label", "labels", "colorized"}


def kind_of(topic: str, encoding: str, pixels: Array) -> Literal["colour", "depth", "other"]:
    """What a topic shows, by its type of number and by the nearest part of its name that says anything."""
    telling = _COLOUR_WORDS | _GREY_WORDS | _OTHER_WORDS | {"depth"}
    parts = [part for part in reversed(topic.split("/")) if words(part) & telling]
    # In `aligned_depth_to_color` and `rgb_to_depth`, the word before `to` is the content.
    named = words(parts[0].split("_to_")[0]) if parts else set()
    if named & _OTHER_WORDS:
        return "other"
    if pixels.ndim == 3 or pixels.itemsize == 1:
        is_picture_of_depth = "depth" in named and not named & (_COLOUR_WORDS | {"camera", "cam"})
        return "other" if is_picture_of_depth or re.match(r"16uc1|32fc1", encoding.lower()) else "colour"
    if pixels.dtype.kind == "f":
        return "other" if named & _GREY_WORDS else "depth"
    is_depth = "depth" in named or re.search(r"16uc1|compresseddepth", encoding.lower())
    return "depth" if is_depth and not named & _GREY_WORDS else "colour"


@dataclasses.dataclass(eq=False)
class Stream:
    """An image topic."""

    topic: str
    where: str
    frame: str
    size: Size
    encoding: str
    kind: Literal["colour", "depth", "other"]
    is_wide: bool
    """Whether its numbers have more than 8 bits."""
    samples: list[Array]
    """The first image. Depth has a few more, from which its unit is checked."""
    bits: int = 1
    """How many bits a wide picture uses. Floats from 0 to 1 count as one."""
    codec: str | None = None
    """The decoder, if its messages are the packets of a video."""
    stamped: "array.array[int]" = dataclasses.field(default_factory=lambda: array.array("q"))
    recorded: "array.array[int]" = dataclasses.field(default_factory=lambda: array.array("q"))

    @property
    def base(self) -> str:
        return without_transport(self.topic)

    @functools.cached_property
    def _order(self) -> Array:
        stamps_ns = np.array(self.stamped)
        order, advice = in_order(stamps_ns), "; --ros-clock recorded uses the times of recording instead"
        if 2 * len(order) < len(stamps_ns):
            raise EpisodeError(
                f"{self.where} has only {len(order)} different header stamps in {len(stamps_ns)} messages{advice}"
            )
        as_recorded = stamps_ns[np.argsort(self.recorded, kind="stable")]
        back_s = -np.diff(as_recorded[as_recorded != 0]).min(initial=0) / 1e9
        if back_s > _LARGEST_STEP_BACK_S:
            raise EpisodeError(f"{self.where} has header stamps that go back by {back_s:.1f} s{advice}")
        return order

    @functools.cached_property
    def stamps_ns(self) -> Array:
        """Increasing, one for each frame. Raises EpisodeError if the stamps cannot put the frames in order."""
        return np.array(self.stamped)[self._order]

    @functools.cached_property
    def arrivals(self) -> Arrivals:
        arrivals = Arrivals()
        for stamp, recorded in zip(self.stamped, self.recorded, strict=True):
            arrivals.add(stamp, recorded)
        return arrivals

    @functools.cached_property
    def recorded_ns(self) -> Array:
        return np.array(self.recorded)[self._order]


def without_transport(topic: str) -> str:
    """The topic without the ending that image_transport adds for a compressed copy."""
    return re.sub(r"/(compressed(Depth)?|zstd|theora|ffmpeg|foxglove)$", "", topic) or topic


def stamp_ns(header: Any, recorded_ns: int, settings: RosSettings) -> int:
    return recorded_ns if settings.ros_clock == "recorded" else header.stamp.sec * 10**9 + header.stamp.nanosec
