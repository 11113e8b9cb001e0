"""Settings of the ROS source. --cameras chooses its colour topics."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from motionshards.schema.declare import Declared, listed, number, one_of, setting, text

NONE = "none"


def topic_name(name: str) -> str:
    """A topic with one leading slash, however it was typed or recorded."""
    return "/" + name.strip().strip("/")


def _topic_or_none(name: str) -> str:
    return NONE if name.strip() == NONE else topic_name(name)


def _topics(value: Any) -> tuple[str, ...]:
    if not (names := listed(value)):
        raise ValueError("expected topics with commas between them, or none")
    return tuple(sorted(map(_topic_or_none, names)))


def _pairs(value: Any) -> tuple[tuple[str, str], ...]:
    """Pairs of an image topic and its partner. A partner that is given alone has "" for its image topic."""
    given = listed(value) if isinstance(value, str) else value.items() if isinstance(value, Mapping) else value
    parts = [each.rpartition("=")[::2] if isinstance(each, str) else each for each in given]
    pairs = {image and topic_name(image): _topic_or_none(partner) for image, partner in parts}
    if not pairs or len(pairs) < len(parts) or "/" in pairs.values():
        raise ValueError("expected one topic, or pairs such as /left/image=/left/depth with each image topic once")
    return tuple(sorted(pairs.items()))


def _posed_frames(value: Any) -> tuple[tuple[str, str], ...]:
    if isinstance(value, str):
        value = [each.partition("=")[::2] for each in listed(value)]
    pairs = {topic_name(topic): frame.strip().lstrip("/") for topic, frame in dict(value).items()}
    if not pairs or not all(pairs.values()):
        raise ValueError("expected pairs such as /mocap/pose=camera_link")
    return tuple(sorted(pairs.items()))


@dataclasses.dataclass(frozen=True, kw_only=True)
class RosSettings(Declared):
    ros_depth: tuple[tuple[str, str], ...] | None = setting(
        None,
        "ROS: each camera's depth topic, as IMAGE=DEPTH pairs, one topic for every camera, or none.",
        _pairs,
        metavar="TOPICS",
    )
    ros_camera_info: tuple[tuple[str, str], ...] | None = setting(
        None,
        "ROS: each image topic's CameraInfo, as IMAGE=INFO pairs, one topic for every camera, or none.",
        _pairs,
        metavar="TOPICS",
    )
    ros_joints: tuple[str, ...] | None = setting(
        None,
        "ROS: the topics of numbers to keep as state, or none; by default every JointState.",
        _topics,
        metavar="TOPICS",
    )
    ros_action: tuple[str, ...] | None = setting(
        None, "ROS: the command topics to keep as actions.", _topics, metavar="TOPICS"
    )
    ros_poses: tuple[tuple[str, str], ...] | None = setting(
        None,
        "ROS: which frame's pose a PoseStamped or Odometry topic gives, as TOPIC=FRAME pairs.",
        _posed_frames,
        metavar="PAIRS",
    )
    ros_world_frame: str | None = setting(
        None,
        "ROS: the frame in which poses are given, or none; by default the root of the transform tree.",
        lambda value: text(value).strip().lstrip("/"),
        metavar="FRAME",
    )
    ros_depth_scale: float | None = setting(
        None,
        "ROS: metres a unit of depth. By default 16UC1 is millimetres and 32FC1 is metres.",
        number(1e-9, 1000),
        metavar="METRES",
    )
    ros_clock: str = setting(
        "header",
        "ROS: time messages by their stamps (header), by those though their clocks differ (unchecked), or as recorded.",
        one_of("header", "unchecked", "recorded"),
        metavar="CLOCK",
    )
