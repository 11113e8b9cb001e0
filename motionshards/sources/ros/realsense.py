"""The bags that the RealSense Viewer and SDK write, which do not follow ROS's conventions.

Each stream has its own prefix, such as `/device_0/sensor_1/Color_0`. Below it are `image/data`, `info/camera_info`,
and `tf/N`: the transform from the device's N-th reference stream to this one. Headers name no frame, so the prefix
serves as one. The depth sensor's unit is an option, in a topic of its own.
"""

import re

_STREAM = re.compile(r"(/device_\d+/sensor_\d+/[A-Za-z]+_\d+)/(?:image/data|info/camera_info|tf/\d+)")
_DEPTH_UNITS = re.compile(r"(/device_\d+/sensor_\d+)/option/Depth[ _]Units/value")
DISTORTION_MODELS = {"Inverse Brown Conrady": "plumb_bob", "Modified Brown Conrady": "plumb_bob"}
"""The SDK's own models, as Intel's ROS driver passes them on. Their coefficients are zero or nearly so."""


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
