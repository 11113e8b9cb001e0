"""The keys of episode.json, some of which a --calibration file shares."""

from collections.abc import Collection, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.sources.frames.files import files_named
from motionshards.sources.keys import Items, Keys, Quadruple, Text, Triple, key, positive
from motionshards.storage import uris

DESCRIPTION = "episode.json"
FROM_NAMES = "names"
"""As the value of "timestamps": the files' names hold them."""
TIME_UNITS_S = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
POSE_KEYS = ("cam_to_world", "world_to_cam", "pose_axes", "pose_inverted", "pose_scale_m", "quaternion_order")

_Matrix = Annotated[Items[Triple], Field(min_length=3, max_length=3)]
_Pose = Annotated[Items[Quadruple], Field(min_length=3, max_length=4)]
_Column = Items[Annotated[Items[float], Field(min_length=1, max_length=1)]]
_Coefficients = Items[float] | _Column | Annotated[Items[Items[float]], Field(max_length=1)]
"""OpenCV gives them as one column or one row of a matrix."""
_POSES = "a path or glob, or one 4x4 matrix"
_TIMES = f'a path, a list of numbers or "{FROM_NAMES}"'
_VALUES = 'a file for each name, as in {"joint_position": "joints.npy"}'


class NamedLens(BaseModel, extra="forbid", defer_build=True):
    model: Text
    coefficients: _Coefficients


class Calibration(Keys):
    """What holds for a camera in all of its recordings."""

    folder: str = ""
    """Where paths start."""
    intrinsics: _Matrix | None = key("three rows of three numbers")
    distortion: NamedLens | _Coefficients | None = key(
        '{"model": NAME, "coefficients": [...]}, or OpenCV\'s list of coefficients'
    )
    rectified: bool | None = key("true or false")
    calibrated_on: Literal["stored", "upright"] | None = key('"stored" or "upright"')
    cam_to_world: Text | _Pose | None = key(_POSES)
    world_to_cam: Text | _Pose | None = key(_POSES)
    pose_axes: Literal["opencv", "opengl", "ros", "unity"] | None = key('"opencv", "opengl", "ros" or "unity"')
    pose_inverted: bool | None = key("true or false")
    pose_scale_m: float | None = positive(1000)
    quaternion_order: Literal["xyzw", "wxyz"] | None = key('"xyzw" or "wxyz"')
    depth_scale_m: int | float | None = positive(10)  # Larger ones are units a metre, as in 1000 or 5000.
    depth_unknown: float | Items[float] | None = key("a number or a list of numbers")
    depth_registered: bool | None = key("true or false")
    depth_intrinsics: _Matrix | None = key("three rows of three numbers")
    depth_to_cam: _Pose | None = key("one 4x4 matrix, in metres")
    fps: float | None = positive(1e6)
    colour_order: Literal["rgb", "bgr"] | None = key('"rgb" or "bgr"')
    mount: Literal["fixed", "wrist", "head"] | None = key('"fixed", "wrist" or "head"')
    pixel_aspect: float | None = positive(10)
    time_offset_s: float | None = key("a number of seconds")
    joint_offsets: dict[str, float] | None = key("an object with an angle for each joint's name")
    link: Text | None = key("the name of a link")
    cam_to_link: _Pose | None = key("one 4x4 matrix")

    @property
    def pose_key(self) -> str | None:
        if self.cam_to_world and self.world_to_cam:
            raise EpisodeError(f'{self.where} has both "cam_to_world" and "world_to_cam"; give only one')
        if self.world_to_cam:
            return "world_to_cam"
        return "cam_to_world" if self.cam_to_world else None

    def stated(self) -> dict[str, Any]:
        """The keys that are given. A pose comes with all the keys of its convention."""
        keys = {name: value for name, value in self if value is not None and name not in ("where", "folder")}
        return dict.fromkeys(POSE_KEYS) | keys if self.pose_key else keys

    def files(self, name: str, suffixes: Collection[str] = (), *, named_by_time: bool = False) -> Sequence[str]:
        """What the key `name` matches, in order."""
        where = f'{self.where}: "{name}"'
        found = files_named(self.folder, getattr(self, name), where, suffixes=suffixes, named_by_time=named_by_time)
        return [each.uri for each in found]


class CameraDescription(Calibration):
    frames: Text = key("a path or glob", ...)
    bits: Literal[8, 10, 12, 14, 16] | None = key("8, 10, 12, 14 or 16")
    right: Text | None = key("a path or glob")
    baseline_m: float | None = positive(20)  # Larger ones are millimetres, typed by mistake.
    depth: Text | None = key("a path or glob")
    timestamps: Text | Items[float] | None = key(_TIMES)
    right_timestamps: Text | Items[float] | None = key(_TIMES)
    depth_timestamps: Text | Items[float] | None = key(_TIMES)
    time_unit: Literal["s", "ms", "us", "ns"] | None = key('"s", "ms", "us" or "ns"')
    queries: Items[Triple] | None = key(
        f"up to {limits.MAX_QUERIES:,} rows of frame, x and y", max_length=limits.MAX_QUERIES
    )


class Rig(Keys):
    cameras: dict[str, Any] = key("an object with an entry for each camera", ..., min_length=1)


class Description(Rig):
    language: str | None = key("text")
    action: dict[str, Text | list[Any]] = key(_VALUES, {})
    state: dict[str, Text | list[Any]] = key(_VALUES, {})

    def camera(self, name: str) -> CameraDescription:
        where = f'{self.where}: camera "{name}"'
        return CameraDescription.checked(self.cameras[name], where, folder=uris.parent(self.where))
