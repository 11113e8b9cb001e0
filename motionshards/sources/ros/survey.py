"""One pass over a bag, which notes all but the pixels: stamps, calibration, transforms and joints."""

import array
import collections
import dataclasses
import functools
import re
from typing import Any, Literal

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.media.levels import bits_in_use
from motionshards.schema import limits
from motionshards.schema.arrays import Array, Size
from motionshards.sources.depth_names import words
from motionshards.sources.ros import realsense
from motionshards.sources.ros.bag import COMPRESSED_IMAGE, IMAGE, TRANSFORMS, Bag
from motionshards.sources.ros.containers import Channel
from motionshards.sources.ros.joints import Joints
from motionshards.sources.ros.pixels import decode, encoding_of, is_readable
from motionshards.sources.ros.series import in_order
from motionshards.sources.ros.settings import NONE, RosSettings
from motionshards.sources.ros.transforms import TransformTree, frame_name, inverted_row, row_of
from motionshards.sources.ros.views import field

_CAMERA_INFO, _JOINT_STATE = "sensor_msgs/msg/CameraInfo", "sensor_msgs/msg/JointState"
_LARGEST_STEP_BACK_S = 1.0
_CALIBRATION_BYTES = 272
"""This much of a CameraInfo's end holds K and all that follows it."""
_DEPTH_EVERY = 30
_BITS_EVERY = 16
"""One in this many 16-bit pictures is decoded, to learn how many of the bits the sensor uses."""
_COLOUR_WORDS = {"color", "colour", "rgb", "mono", "ir", "infra", "infrared", "thermal"}
_GREY_WORDS = {"ir", "infra", "infrared", "thermal", "intensity", "amplitude"}
_OTHER_WORDS = {"confidence", "disparity", "mask", "segmentation", "label", "labels", "colorized"}


def _kind(topic: str, encoding: str, pixels: Array) -> Literal["colour", "depth", "other"]:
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
    bits: int = 8
    """How many bits a picture uses."""
    stamped: "array.array[int]" = dataclasses.field(default_factory=lambda: array.array("q"))
    recorded: "array.array[int]" = dataclasses.field(default_factory=lambda: array.array("q"))

    @property
    def base(self) -> str:
        """The topic without the ending that image_transport adds for a compressed copy."""
        return re.sub(r"/compressed(Depth)?$", "", self.topic) or self.topic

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

    @property
    def recorded_ns(self) -> Array:
        return np.array(self.recorded)[self._order]


@dataclasses.dataclass
class Info:
    """A CameraInfo topic."""

    message: Any
    frame: str
    changes: bool = False

    @property
    def is_of_right_eye(self) -> bool:
        return bool(field(self.message, "P")[3] < 0)


def stamp_ns(header: Any, recorded_ns: int, settings: RosSettings) -> int:
    return recorded_ns if settings.ros_clock == "recorded" else header.stamp.sec * 10**9 + header.stamp.nanosec


def _frame(topic: str, header: Any) -> str:
    return frame_name(realsense.stream_of(topic) or header.frame_id)


class Survey:
    def __init__(self, bag: Bag, settings: RosSettings) -> None:
        self._bag, self._settings = bag, settings
        self.streams: dict[str, Stream] = {}
        self.unreadable: dict[str, str] = {}
        """The encoding of each image topic that cannot be decoded."""
        self.infos: dict[str, Info] = {}
        self.tree = TransformTree(bag.where)
        self.joints: dict[str, Joints] = collections.defaultdict(Joints)
        self.depth_units_m: dict[str, float] = {}
        """By the prefix of a RealSense sensor's topics."""
        handler = functools.cache(self._handler)
        calibrations: dict[str, bytes] = {}
        for channel, recorded_ns, data in bag.messages(lambda channel: handler(channel) is not None):
            if channel.type == _CAMERA_INFO:  # Drivers repeat it with every frame, and parsing it is slow.
                if calibrations.get(channel.topic) == data[-_CALIBRATION_BYTES:]:
                    continue
                calibrations[channel.topic] = data[-_CALIBRATION_BYTES:]
            handler(channel)(channel.topic, bag.parse(channel, data), recorded_ns)

    def _handler(self, channel: Channel) -> Any:
        if channel.serialisation not in ("ros1", "cdr"):
            return None
        if channel.type == _JOINT_STATE:
            chosen = self._settings.ros_joints
            return self._joint_state if chosen is None or (channel.topic in chosen and NONE not in chosen) else None
        if channel.type == "geometry_msgs/msg/Transform" and realsense.stream_of(channel.topic):
            return self._realsense_transform
        if channel.type == "std_msgs/msg/Float32" and realsense.sensor_with_unit(channel.topic):
            return self._realsense_unit
        handlers = {IMAGE: self._image, COMPRESSED_IMAGE: self._image, _CAMERA_INFO: self._camera_info}
        return self._transforms if channel.type in TRANSFORMS else handlers.get(channel.type)

    def _image(self, topic: str, message: Any, recorded_ns: int) -> None:
        if not len(message.data):  # image_transport publishes these where its codec does not suit the topic.
            return
        if topic not in self.streams:
            encoding, where = encoding_of(message), f"{self._bag.where}: {topic}"
            is_tiny = hasattr(message, "width") and min(message.width, message.height) < limits.MIN_SIDE
            if not is_readable(message) or is_tiny:
                self.unreadable[topic] = f"{message.width}x{message.height} {encoding}" if is_tiny else encoding
                return
            pixels = decode(message, f"{where}: its first image")
            size, kind = (pixels.shape[1], pixels.shape[0]), _kind(topic, encoding, pixels)
            frame = _frame(topic, message.header)
            self.streams[topic] = Stream(topic, where, frame, size, encoding, kind, pixels.itemsize > 1, [pixels])
        stream = self.streams[topic]
        if stream.is_wide and stream.kind != "depth" and len(stream.stamped) % _BITS_EVERY == 0:
            stream.bits = max(stream.bits, bits_in_use([decode(message, stream.where)]))
        if stream.is_wide and len(stream.samples) < 3 and (len(stream.stamped) + 1) % _DEPTH_EVERY == 0:
            pixels = decode(message, stream.where)
            if (pixels > 0).any():  # A sensor gives no depth while it warms up.
                stream.samples.append(pixels)
        if len(stream.stamped) == limits.MAX_EPISODE_FRAMES:
            raise EpisodeError(f"{stream.where} is past the limit of {limits.MAX_EPISODE_FRAMES:,} frames")
        stream.stamped.append(stamp_ns(message.header, recorded_ns, self._settings))
        stream.recorded.append(recorded_ns)

    def _camera_info(self, topic: str, message: Any, recorded_ns: int) -> None:
        matrix = field(message, "K")
        if matrix[0] == 0:  # This is how ROS marks a camera that has not been calibrated.
            return
        info = self.infos.get(topic) or self.infos.setdefault(topic, Info(message, _frame(topic, message.header)))
        info.changes |= bool(np.abs(matrix - field(info.message, "K")).max() > 0.5)

    def _transforms(self, topic: str, message: Any, recorded_ns: int) -> None:
        for each in message.transforms:
            stamp = None if topic.endswith("_static") else stamp_ns(each.header, recorded_ns, self._settings)
            self.tree.add(topic, each.header.frame_id, each.child_frame_id, stamp, row_of(each.transform))

    def _joint_state(self, topic: str, message: Any, recorded_ns: int) -> None:
        self.joints[topic].add(stamp_ns(message.header, recorded_ns, self._settings), message)

    def _realsense_transform(self, topic: str, message: Any, recorded_ns: int) -> None:
        stream = realsense.stream_of(topic) or ""
        self.tree.add(topic, realsense.reference_frame(topic), stream, None, inverted_row(row_of(message)))

    def _realsense_unit(self, topic: str, message: Any, recorded_ns: int) -> None:
        if 0 < message.data < 1:
            self.depth_units_m[realsense.sensor_with_unit(topic) or ""] = message.data
