"""The bags that the RealSense Viewer and SDK write, which do not follow ROS's conventions.

Each stream has its own prefix, such as `/device_0/sensor_1/Color_0`. Below it are `image/data`, `info/camera_info`,
and `tf/N`: the transform from the device's N-th reference stream to this one. Headers name no frame, so the prefix
serves as one. The depth sensor's unit is an option, in a topic of its own.

Since release 2.58 the SDK writes a ROS 2 database. The topics are then `camera_info` and `tf/ref_N`, and these and the
options are strings such as `width=640;height=480;fx=...`.
"""

import re
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

_STREAM = re.compile(r"(/device_\d+/sensor_\d+/[A-Za-z]+_\d+)/(?:image/data|(?:info/)?camera_info|tf/(?:ref_)?\d+)")
_DEPTH_UNITS = re.compile(r"(/device_\d+/sensor_\d+)/option/Depth[ _]Units/value")
DISTORTION_MODELS = {"Inverse Brown Conrady": "plumb_bob", "Modified Brown Conrady": "plumb_bob"}
"""The SDK's own models, as Intel's ROS driver passes them on. Its own projection treats them much alike."""


def stream_of(topic: str) -> str | None:
    """The prefix of the SDK's stream that a topic belongs to."""
    return match[1] if (match := _STREAM.fullmatch(topic)) else None


def reference_frame(transform_topic: str) -> str:
    """A name for the frame from which one of the `tf/N` topics starts."""
    _, device, *_, number = transform_topic.split("/")
    return f"{device}/reference_{number}"


def sensor_with_unit(topic: str) -> str | None:
    """The prefix of the sensor whose unit of depth this topic gives."""
    return match[1] if (match := _DEPTH_UNITS.fullmatch(topic)) else None


def is_setting(topic: str) -> bool:
    """Whether a topic is one of the dozens in which the SDK notes a device's options and state."""
    return bool(re.fullmatch(r"/device_\d+/(.*/)?(option/.*|info|metadata|post_processing)|/file_version", topic))


def _values(text: str) -> dict[str, str]:
    return dict(part.partition("=")[::2] for part in text.split(";"))


def _numbers(text: str) -> list[float]:
    return [float(each) for each in text.split(",")]


def camera_info(text: str) -> Any:
    """A string of intrinsics, with the fields of a CameraInfo. Raises KeyError or ValueError."""
    said = _values(text)
    fx, fy, cx, cy = (float(said[name]) for name in ("fx", "fy", "ppx", "ppy"))
    return SimpleNamespace(
        header=None,
        width=int(said["width"]),
        height=int(said["height"]),
        distortion_model=said["model"],
        D=_numbers(said["coeffs"]),
        K=[fx, 0, cx, 0, fy, cy, 0, 0, 1],
        R=np.zeros(9),
        P=np.zeros(12),
        binning_x=0,
        binning_y=0,
        roi=SimpleNamespace(width=0, height=0),
    )


def transform_row(text: str) -> tuple[float, ...]:
    """A string of extrinsics, whose rotation goes by columns, as a translation and a quaternion."""
    said = _values(text)
    x, y, z = _numbers(said["translation"])
    rotation = np.reshape(_numbers(said["rotation"]), (3, 3)).T
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01):
        raise ValueError("its rotation is not one")
    return x, y, z, *Rotation.from_matrix(rotation).as_quat()
