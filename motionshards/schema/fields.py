"""The table of fields. The encoder, the reader, `verify`, windows, `collate`, the card and the manual follow it."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any, Literal

Encoding = Literal["json", "npy", "images", "deflated", "named", "dense", "dense_log"]
Kind = Literal[
    "picture",  # Colours, which are blended when they are resized.
    "values",  # Numbers that no crop, flip or change of world alters.
    "ids",  # As values, but each one names something.
    "roles",  # Ids from ROLES.
    "lengths",  # Distances, which follow the world's scale.
    "pixel_positions",  # x and y in the picture.
    "pixel_vectors",  # Steps in the picture.
    "camera_vectors",  # Steps in space, in the camera's axes.
    "world_points",  # Places in the world.
    "poses",  # (4,4), from something's own axes to the world's.
    "motions",  # (4,4), taking world points at the sample's first frame to where they are at each frame.
    "camera_matrix",
    "queries",  # A frame and a pixel position.
    "controls",  # A robot's own numbers, which cannot be mirrored.
]
"""How a field behaves when its sample is cropped, mirrored, cut or moved. `motionshards.samples` goes by this."""
IN_A_WORLD = ("lengths", "camera_vectors", "world_points", "poses", "motions")
"""The kinds that depend on the world or on its scale."""
MEASURED_KINDS = ("controls", "lengths", "camera_vectors")
"""The kinds whose values have statistics, and can be normalised."""
AXES = {"frame": "T", "pair": "T-1", "track": "N", "pixel": "H,W"}
"""The letters of each axis in a shape. A field that lies along none of them belongs to the whole `clip`."""
ADDED_FIELDS = "added_fields"
"""The key of `meta` that gives the axis, or the axis and the kind, of each field that a user's labeller added."""

# Other fields are placed by these: along the tracks, across clips, from pixel to pixel, and in the world.
QUERIES, TRACKS, VISIBLE, LINKS = "queries", "tracks", "tracks_visible", "tracks_id"
FLOW, FLOW_VALID = "flow", "flow_valid"
INTRINSICS, CAMERA_POSE = "intrinsics", "cam_to_world"


@dataclasses.dataclass(frozen=True)
class Field:
    shape: str
    """Such as `T,N,2`: T frames, T-1 pairs of frames, N tracks, K keypoints, B bones, O objects, H by W pixels."""
    type: str
    meaning: str
    encoding: Encoding = "npy"
    kind: Kind | None = None
    """None where a user's labeller has not stated it."""
    holds_where: str | None = None
    """The field of booleans that says where this one is seen. A crop clears it for what leaves the picture."""
    step: float | str | None = None
    """To what a dense field is rounded: a number, or the name of the setting that holds one."""
    padding: float = 0
    """What `collate` fills a shorter sample with."""
    stored_as: str | None = None
    """The name in --store that keeps it. A field without one is always kept."""
    bytes_each: float = 0
    """Its typical size for each frame and each pixel or track, from which --dry-run estimates a dataset's."""

    @functools.cached_property
    def axis(self) -> str:
        """`frame`, `pair`, `track` or `clip`: what its first dimension runs along."""
        return next((axis for axis, letter in AXES.items() if self.dimension(letter) == 0), "clip")

    @property
    def is_dense(self) -> bool:
        """Whether it has a value for each pixel."""
        return "H,W" in self.shape

    def dimension(self, letter: str) -> int | None:
        """Where a letter stands in the shape, if it does."""
        letters = self.shape.split(",")
        return letters.index(letter) if letter in letters else None


def _of_tracks(shape: str, type: str, meaning: str, kind: Kind, **more: Any) -> Field:
    return Field(shape, type, meaning, kind=kind, stored_as="tracks", **more)


FIELDS = {
    "meta": Field("", "dict", "Which sample this is, how it was labelled, and its scores", "json", "values"),
    "frame_index": Field("T", "int64", "Each frame's index in the source", kind="ids"),
    "time": Field(
        "T",
        "float64",
        "Seconds since the episode's first frame, on one clock for all its cameras; NaN if the rate is unknown",
        kind="values",
    ),
    "rgb": Field("T,H,W,3", "uint8", "The frames, upright", "images", "picture", stored_as="rgb", bytes_each=0.27),
    "intrinsics": Field("3,3", "float64", "The camera matrix for the stored size", kind="camera_matrix"),
    "cam_to_world": Field("T,4,4", "float64", "The camera's pose; NaN at a frame whose pose is unknown", kind="poses"),
    "depth": Field(
        "T,H,W",
        "float32",
        "Metres along z, to 0.1%; NaN where unknown",
        "dense_log",
        "lengths",
        padding=math.nan,
        stored_as="depth",
        bytes_each=0.2,
    ),
    "flow": Field(
        "T-1,H,W,2",
        "float32",
        "How far each pixel moves from t to t+1, x then y, to 1/64 px",
        "dense",
        "pixel_vectors",
        holds_where="flow_valid",
        step=1 / 32,
        stored_as="flow",
        bytes_each=0.25,
    ),
    "flow_valid": Field(
        "T-1,H,W", "bool", "Where the flow is consistent and stays in view", "deflated", "values", stored_as="flow"
    ),
    "scene_flow": Field(
        "T-1,H,W,3",
        "float32",
        "How many metres the surface seen at t moves by t+1, in the camera's axes at t; NaN where unknown. "
        "With poses, still things read zero",
        "dense",
        "camera_vectors",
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
        "ids",
        stored_as="masks",
        bytes_each=0.007,
    ),
    "queries": _of_tracks("N,3", "float32", "Where each track starts: the frame within the clip, x and y", "queries"),
    "tracks": _of_tracks(
        "T,N,2",
        "float32",
        "Pixels, before and after the query's frame; a guess where hidden",
        "pixel_positions",
        holds_where="tracks_visible",
        bytes_each=8,
    ),
    "tracks_visible": _of_tracks("T,N", "bool", "Whether each track's point is seen", "values", bytes_each=1),
    "tracks_confidence": _of_tracks(
        "T,N", "float32", "The chance that a point is in view and within 4 px at 256×256", "values", bytes_each=4
    ),
    "tracks_role": _of_tracks(
        "N",
        "uint8",
        "0 for the background, 1 for the agent, 2 for a moved object, 3 where that cannot be told",
        "roles",
    ),
    "tracks_id": _of_tracks(
        "N", "int64", "Equal for the halves of a track in two clips; otherwise -1", "ids", padding=-1
    ),
    "tracks_object": _of_tracks("N", "uint8", "The value of `masks` under each query", "ids"),
    "object_moving": _of_tracks("T,O", "bool", 'Whether each object of `meta["moved_objects"]` moves', "values"),
    "object_motion": _of_tracks(
        "T,O,4,4",
        "float32",
        "Each such object's rigid motion since the first frame, in the axes of `tracks_3d`; NaN where unknown",
        "motions",
        padding=math.nan,
    ),
    "tracks_3d": _of_tracks(
        "T,N,3",
        "float32",
        "Metres in the world's axes, or in the camera's without poses; NaN where unknown, as most hidden points are",
        "world_points",
        holds_where="tracks_visible",
        padding=math.nan,
        bytes_each=12,
    ),
    "keypoints": Field(
        "T,K,2",
        "float32",
        "Projected joints; zero for one that is missing or behind the camera",
        kind="pixel_positions",
        holds_where="keypoints_visible",
    ),
    "keypoints_visible": Field("T,K", "bool", "Whether each joint is trusted and in view", kind="values"),
    "keypoint_poses": Field("T,K,4,4", "float32", "The joints' poses in the world", kind="poses"),
    "skeleton": Field(
        "T,B,2,3", "float32", "Both ends of each bone of a calibrated robot, in the world", kind="world_points"
    ),
    "action": Field("T,…", "dict", "The source's own names and values, at the frames kept", "named", "controls"),
    "state": Field("T,…", "dict", "The source's own names and values, at the frames kept", "named", "controls"),
    "attachments": Field(
        "",
        "dict",
        "Source files kept whole, in one sample of an episode; read only when named in `fields`",
        "named",
        "values",
    ),
}
ATTACHMENTS = "attachments"
ROLES = ("background", "agent", "object", "unknown")
"""The name of each value of `tracks_role`."""
BACKGROUND, AGENT, OBJECT, UNKNOWN = range(len(ROLES))
STORABLE = tuple(dict.fromkeys(field.stored_as for field in FIELDS.values() if field.stored_as))


def added_field(declared: Any) -> Field:
    """The row of a user's own field, from its axis, such as `frame,track`, or from a pair of its axis and its kind."""
    axis, kind = (declared, None) if isinstance(declared, str) else declared
    letters = [] if axis == "clip" else [AXES[each] for each in axis.split(",")]
    padding = math.nan if kind in IN_A_WORLD else 0
    return Field(",".join([*letters, "…"]), "any", "Added by a labeller of the user's own", kind=kind, padding=padding)


def fields_of(meta: Mapping[str, Any] | None) -> Mapping[str, Field]:
    """The table, with the added fields that a sample's `meta`, or a component's record, declares."""
    added = (meta or {}).get(ADDED_FIELDS)
    return FIELDS | {name: added_field(each) for name, each in added.items()} if added else FIELDS


def along(letter: str, fields: Mapping[str, Field] = FIELDS) -> dict[str, int]:
    """The fields whose shape has this letter, and the dimension at which each has it."""
    return {name: place for name, field in fields.items() if (place := field.dimension(letter)) is not None}
