"""One pass over a bag, which notes all but the pixels: stamps, calibration, transforms and numbers."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.sources.ros import realsense
from motionshards.sources.ros.bag import PICTURES, TRANSFORMS, Bag
from motionshards.sources.ros.containers import Channel
from motionshards.sources.ros.image_survey import ImageSurvey
from motionshards.sources.ros.numbers import JOINT_STATE, ROWS, Numbers
from motionshards.sources.ros.settings import NONE, RosSettings
from motionshards.sources.ros.streams import stamp_ns
from motionshards.sources.ros.transforms import (
    ODOMETRY,
    POSES,
    TransformTree,
    frame_name,
    inverted_row,
    pose_row,
    row_of,
)
from motionshards.sources.ros.views import field

_CAMERA_INFO, _STRING = "sensor_msgs/msg/CameraInfo", "std_msgs/msg/String"

Handler = Callable[[str, Any, int], None]
"""It takes a topic, a message, and the nanosecond at which that was recorded."""


@dataclasses.dataclass
class Info:
    """A CameraInfo topic."""

    message: Any
    frame: str
    changes: bool = False

    @property
    def is_of_right_eye(self) -> bool:
        return bool(field(self.message, "P")[3] < 0)


class Survey:
    def __init__(self, bag: Bag, settings: RosSettings, cameras: tuple[str, ...] | None) -> None:
        self._where, self._settings = bag.where, settings
        self._posed_frames = dict(settings.ros_poses or ())
        self.types: dict[str, str] = {}
        """Of every topic."""
        self.images = ImageSurvey(bag.where, settings, cameras)
        self.infos: dict[str, Info] = {}
        self.tree = TransformTree(bag.where)
        self.state: dict[str, Numbers] = {}
        self.commands: dict[str, Numbers] = {}
        self.depth_units_m: dict[str, float] = {}
        """By the prefix of a RealSense sensor's topics."""
        handlers = functools.cache(self._handlers)
        for channel, recorded_ns, data in bag.messages(lambda channel: bool(handlers(channel))):
            message = bag.parse(channel, data)
            for handle in handlers(channel):
                handle(channel.topic, message, recorded_ns)
        self.images.finish()
        self.tree.take_offers(self._posed_frames)

    def _handlers(self, channel: Channel) -> list[Handler]:
        topic, type = channel.topic, channel.type
        self.types[topic] = type
        if channel.serialisation not in ("ros1", "cdr"):
            return []
        if type in PICTURES:
            return [self.images.add]
        if type == _CAMERA_INFO:
            return [self._camera_info]
        if type in TRANSFORMS:
            return [self._transforms]
        if realsense.stream_of(topic) or realsense.sensor_with_unit(topic):
            return [self._realsense] if type in (_STRING, "std_msgs/msg/Float32", "geometry_msgs/msg/Transform") else []
        handlers: list[Handler] = []
        if type == ODOMETRY or (type in POSES and topic in self._posed_frames):
            handlers.append(self._pose)
        chosen = self._settings.ros_joints
        is_state = type == JOINT_STATE if chosen is None else topic in chosen and NONE not in chosen
        is_command = topic in (self._settings.ros_action or ())
        if type in ROWS and (is_state or is_command):
            (self.commands if is_command else self.state).setdefault(topic, Numbers(type))
            handlers.append(self._numbers)
        return handlers

    def _camera_info(self, topic: str, message: Any, recorded_ns: int) -> None:
        matrix = field(message, "K")
        if matrix[0] == 0:  # This is how ROS marks a camera that has not been calibrated.
            return
        frame = frame_name(realsense.stream_of(topic) or message.header.frame_id)
        info = self.infos.setdefault(topic, Info(message, frame))
        info.changes |= bool(np.abs(matrix - field(info.message, "K")).max() > 0.5)
        info.changes |= bool(abs(np.abs(field(message, "D")).sum() - np.abs(field(info.message, "D")).sum()) > 0.01)

    def _transforms(self, topic: str, message: Any, recorded_ns: int) -> None:
        for each in message.transforms:
            stamp = None if topic.endswith("_static") else stamp_ns(each.header, recorded_ns, self._settings)
            self.tree.link(topic, each.header.frame_id, each.child_frame_id).add(
                row_of(each.transform), stamp, recorded_ns
            )

    def _pose(self, topic: str, message: Any, recorded_ns: int) -> None:
        if child := self._posed_frames.get(topic) or message.child_frame_id:
            link = self.tree.link(topic, message.header.frame_id or "world", child, offered=True)
            link.add(pose_row(message), stamp_ns(message.header, recorded_ns, self._settings), recorded_ns)

    def _numbers(self, topic: str, message: Any, recorded_ns: int) -> None:
        """A message without a header counts from when it was recorded, and so does a command without a stamp."""
        numbers = self.commands.get(topic) or self.state[topic]
        stamp = stamp_ns(message.header, recorded_ns, self._settings) if hasattr(message, "header") else None
        if stamp is None or (stamp == 0 and topic in self.commands):
            stamp, numbers.is_stamped = recorded_ns, False
        numbers.arrivals.add(stamp, recorded_ns)
        numbers.add(stamp, message)

    def _realsense(self, topic: str, message: Any, recorded_ns: int) -> None:
        try:
            if sensor := realsense.sensor_with_unit(topic):
                if 0 < float(message.data) < 1:
                    self.depth_units_m[sensor] = float(message.data)
            elif topic.endswith("camera_info"):
                self._camera_info(topic, realsense.camera_info(message.data), recorded_ns)
            elif "/tf/" in topic:
                row = realsense.transform_row(message.data) if self.types[topic] == _STRING else row_of(message)
                link = self.tree.link(topic, realsense.reference_frame(topic), realsense.stream_of(topic) or "")
                link.add(inverted_row(row))
        except (KeyError, ValueError, AttributeError) as error:
            raise EpisodeError(f"{self._where}: {topic} is not as the RealSense SDK writes it: {error!r}") from error
