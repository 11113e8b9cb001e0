"""The table of fields. The encoder, the reader, `verify`, windows, `collate`, the card and the manual follow it."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Literal

Encoding = Literal["json", "npy", "images", "deflated", "named", "dense", "dense_log"]
AXES = {"frame": "T", "pair": "T-1", "track": "N"}
"""The letter of each axis in a shape. A field that lies along none of them belongs to the whole `clip`."""
ADDED_FIELDS = "added_fields"
"""The key of `meta` that gives the axis of each field that a user's labeller added."""


@dataclasses.dataclass(frozen=True)
class Field:
    shape: str
    """Such as `T,N,2`: T frames, T-1 pairs of frames, N tracks, K keypoints, and H by W pixels."""
    type: str
    meaning: str
    encoding: Encoding = "npy"
    step: float | str | None = None
    """To what a dense field is rounded: a number, or the name of the setting that holds one."""
    padding: float = 0
    """What `collate` fills a shorter sample with."""
    stored_as: str | None = None
    """The name in --store that keeps it. A field without one is always kept."""
    bytes_each: float = 0
    """Its typical size for each frame and each pixel or track, from which --dry-run estimates a dataset's."""

    @property
    def axis(self) -> str:
        """`frame`, `pair`, `track` or `clip`: what its first dimension runs along."""
        return next((axis for axis, letter in AXES.items() if self.dimension(letter) == 0), "clip")

    def dimension(self, letter: str) -> int | None:
        """Where a letter stands in the shape, if it does."""
        letters = self.shape.split(",")
        return letters.index(letter) if letter in letters else None


def _of_tracks(shape: str, type: str, meaning: str, bytes_each: float = 0, padding: float = 0) -> Field:
    return Field(shape, type, meaning, padding=padding, stored_as="tracks", bytes_each=bytes_each)


FIELDS = {
    "meta": Field("", "dict", "Which sample this is, how it was labelled, and its scores", "json"),
    "frame_index": Field("T", "int64", "Each frame's index in the source"),
    "time": Field("T", "float64", "Seconds since the episode's first frame, on one clock for all its cameras"),
    "rgb": Field("T,H,W,3", "uint8", "The frames, upright", "images", stored_as="rgb", bytes_each=0.27),
    "intrinsics": Field("3,3", "float64", "The camera matrix for the stored size"),
    "cam_to_world": Field("T,4,4", "float64", "The camera's pose; NaN at a frame whose pose is unknown"),
    "depth": Field(
        "T,H,W",
        "float32",
        "Metres along z, to 0.1%; NaN where unknown",
        "dense_log",
        padding=math.nan,
        stored_as="depth",
        bytes_each=0.2,
    ),
    "flow": Field(
        "T-1,H,W,2",
        "float32",
        "How far each pixel moves from t to t+1, x then y, to 1/64 px",
        "dense",
        step=1 / 32,
        stored_as="flow",
        bytes_each=0.25,
    ),
    "flow_valid": Field(
        "T-1,H,W", "bool", "Where the flow is consistent and stays in view", "deflated", stored_as="flow"
    ),
    "scene_flow": Field(
        "T-1,H,W,3",
        "float32",
        "How many metres the surface seen at t moves by t+1, in the camera's axes at t; NaN where unknown. "
        "With poses, still things read zero",
        "dense",
        step="scene_flow_step",
        padding=math.nan,
        stored_as="scene_flow",
        bytes_each=0.22,
    ),
    "masks": Field(
        "T,H,W",
        "uint8",
        'The object at each pixel: 0 is none, and n is `meta["object_names"][n - 1]`',
        "deflated",
        stored_as="masks",
        bytes_each=0.007,
    ),
    "queries": _of_tracks("N,3", "float32", "Where each track starts: the frame within the clip, x and y"),
    "tracks": _of_tracks("T,N,2", "float32", "Pixels, before and after the query's frame; a guess where hidden", 8),
    "tracks_visible": _of_tracks("T,N", "bool", "Whether each track's point is seen", 1),
    "tracks_confidence": _of_tracks("T,N", "float32", "How far each position can be trusted, from 0 to 1", 4),
    "tracks_role": _of_tracks("N", "uint8", "0 for the background, 1 for the agent, 2 for another thing that moves"),
    "tracks_id": _of_tracks("N", "int64", "Equal for the halves of a track in two clips; otherwise -1", padding=-1),
    "tracks_object": _of_tracks("N", "uint8", "The value of `masks` under each query"),
    "tracks_3d": _of_tracks(
        "T,N,3",
        "float32",
        "Metres in the world's axes, or in the camera's without poses; NaN where hidden or unknown",
        12,
        math.nan,
    ),
    "keypoints": Field("T,K,2", "float32", "Projected joints; zero for one that is missing or behind the camera"),
    "keypoints_visible": Field("T,K", "bool", "Whether each joint is trusted and in view"),
    "keypoint_poses": Field("T,K,4,4", "float32", "The joints' poses in the world"),
    "action": Field("T,…", "dict", "The source's own names and values, at the frames kept", "named"),
    "state": Field("T,…", "dict", "The source's own names and values, at the frames kept", "named"),
    "attachments": Field(
        "", "dict", "Source files kept whole, in one sample of an episode; read only when named in `fields`", "named"
    ),
}
ATTACHMENTS = "attachments"
ROLES = ("background", "agent", "object")
"""The name of each value of `tracks_role`."""
STORABLE = tuple(dict.fromkeys(field.stored_as for field in FIELDS.values() if field.stored_as))


def added_field(axis: str) -> Field:
    """The row of a user's own field, from its axis: `frame`, `pair`, `track`, `frame,track` or `clip`."""
    letters = [] if axis == "clip" else [AXES[each] for each in axis.split(",")]
    return Field(",".join([*letters, "…"]), "any", "Added by a labeller of the user's own")


def fields_of(meta: Mapping[str, Any] | None) -> Mapping[str, Field]:
    """The table, with the added fields that a sample's `meta`, or a component's record, declares."""
    added = (meta or {}).get(ADDED_FIELDS)
    return FIELDS | {name: added_field(axis) for name, axis in added.items()} if added else FIELDS


def along(letter: str, fields: Mapping[str, Field] = FIELDS) -> dict[str, int]:
    """The fields whose shape has this letter, and the dimension at which each has it."""
    return {name: place for name, field in fields.items() if (place := field.dimension(letter)) is not None}
