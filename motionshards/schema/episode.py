"""What a source gives: a reference to each episode, and then the opened episode with its cameras."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from motionshards.schema.arrays import Array, Size
from motionshards.schema.entry import Entry
from motionshards.schema.objects import Objects

STATE_THE_RATE = 'state "fps" in episode.json or in a --calibration file, or give --rlds-fps'
"""What to tell a user who needs seconds from a recording whose rate is unknown."""


def pace_s(time_s: Array) -> float:
    """The mean step, or a common one if the times are unknown. It serves to choose frames, and is never stored."""
    if len(time_s) < 2 or not time_s[-1] > time_s[0]:
        return 1 / 15
    return float(time_s[-1] - time_s[0]) / (len(time_s) - 1)


@dataclasses.dataclass(frozen=True)
class EpisodeRef:
    """An episode that has been found but not read. Small, since it crosses shuffles."""

    location: str
    """The file or folder that is this episode and no other."""
    files: tuple[Entry, ...]
    """What it is made from, the most telling first. Their sizes are its cost, their stamps its version."""
    id: str = ""
    """The dataset's own id. Planning fills in an empty one from the location, and settles clashes."""
    split: str | None = None
    """The source's official split."""
    details: Any = None
    """Whatever else the source needs to open it."""
    group: str = ""
    """Episodes that lie in one file name it here, so that one worker takes them, in the order of their ids."""
    stamps: str = ""
    """A hash of the sizes and stamps of any files that it is made from besides `files`."""
    share: tuple[int, int] = (0, 1)
    """Which of how many ranges of a long episode's clips a worker is to make."""
    annotations: tuple[str, ...] = ()
    """Its files in --annotations, one for each annotated camera."""
    annotations_digest: str = ""
    old_shards: tuple[Any, ...] = ()
    """The shards of the dataset in --reuse that hold this episode."""
    old_digests: tuple[str, ...] = ()
    """Those of the files and the annotations that it was made from there."""

    @property
    def is_one_file(self) -> bool:
        return [file.uri for file in self.files] == [self.location]

    @property
    def source_bytes(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def fingerprint(self) -> str:
        versions = [(file.name, file.size, file.stamp) for file in self.files]
        return hashlib.sha256((ascii(versions) + self.annotations_digest).encode()).hexdigest()[:12]


@dataclasses.dataclass(frozen=True)
class FrameRequest:
    """Which frames of a camera to read, and what of them."""

    indices: Array
    """Increasing."""
    size: Size
    label_size: Size
    right: bool = False
    depth: bool = False


@dataclasses.dataclass(frozen=True)
class Frame:
    rgb: Array
    """(H,W,3) uint8, upright, at the stored size."""
    label_rgb: Array
    """The same at the label size, as are `right` and `depth_m`."""
    right: Array | None = None
    depth_m: Array | None = None
    """(H,W) float32; NaN where unknown."""
    scene_flow: Array | None = None
    """(H,W,3) at the stored size, to the next requested frame, from a source that knows it without flow."""
    raw_depth: Array | None = None
    """The sensor's own image, from a source that reads it in one pass with the colour. It becomes `depth_m`."""


@dataclasses.dataclass(frozen=True)
class Keypoints:
    names: tuple[str, ...]
    poses: Array
    """(T,K,4,4) to the world; NaN where a joint is missing."""
    trusted: Array
    """(T,K) bool: whether the source's confidence allows it to be visible."""


@dataclasses.dataclass(frozen=True)
class Camera:
    """One camera's recording. Arrays have a row for each source frame; pixels are upright source pixels."""

    name: str
    size: Size
    time_s: Array
    """(T,) seconds since the episode's first frame, on one clock for all its cameras; all NaN if unknown."""
    read: Callable[[FrameRequest], Iterator[Frame]]
    """A generator of exactly the requested frames, in order, or EpisodeError. It is closed after the last."""
    intrinsics: Array | None = None
    cam_to_world: Array | None = None
    """(T,4,4); NaN at frames whose pose is unknown."""
    baseline_m: float | None = None
    """Set when `read` can give a rectified right eye."""
    own_depth: str | None = None
    """Set, to the name of its origin, when `read` can give depth."""
    why_no_depth: str = "the recording has neither depth nor a stereo pair"
    why_no_intrinsics: str = "the camera has no intrinsics"
    why_no_scene_flow: str | None = None
    """Set when the depth is too sparse for flow to follow. Reasons are counted in the summary, so they name no file."""
    keypoints: Keypoints | None = None
    queries: Array | None = None
    """(N,3) source frame, x, y: the user's own, in place of the automatic ones."""
    objects: Objects = dataclasses.field(default_factory=Objects)
    """The user's own, from --annotations."""
    mount: str | None = None
    """`fixed`, `wrist` or `head`, where that is known without looking."""
    pixel_aspect: float = 1.0
    """fy over fx, as the user states it for a camera without intrinsics."""
    on_robot: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Those of `time_offset_s`, `joint_offsets`, `link` and `cam_to_link` that the user states, as JSON values."""
    state_time_s: Array | None = None
    """(T,) when each frame's row of `state` was measured, if the recording says so. The times increase."""
    has_robot_links: bool = False
    """Whether a pass has found where the camera sees a robot's links."""
    meta: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """JSON values, copied into each sample's meta."""
    frame_meta: Mapping[str, Sequence[Any]] = dataclasses.field(default_factory=dict)
    """Lists with a JSON value for each frame; each sample's meta gets its own frames' values."""
    state: Mapping[str, Array] = dataclasses.field(default_factory=dict)
    """Adds to the episode's `state`, with a row for each of this camera's own frames."""
    action: Mapping[str, Array] = dataclasses.field(default_factory=dict)
    """Likewise."""
    seekable: bool = False
    """Whether `read` can start at any frame without decoding those before it, and still gives the same pixels."""


@dataclasses.dataclass(frozen=True)
class Episode:
    cameras: tuple[Camera, ...]
    """Only those that the settings ask for."""
    language: str | None = None
    action: Mapping[str, Array] = dataclasses.field(default_factory=dict)
    state: Mapping[str, Array] = dataclasses.field(default_factory=dict)
    """As `action`: the source's own names and values, with a row for each source frame."""
    span: slice = dataclasses.field(default_factory=lambda: slice(None))
    """The source frames to keep."""
    meta: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    attachments: Mapping[str, bytes] = dataclasses.field(default_factory=dict)
    absent: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """What the source left out, such as a blank camera, and why. The summary counts these."""
    notes: tuple[str, ...] = ()
    """Lines for --dry-run, such as which topic was paired with which."""
    robot: str | None = None
    """The built-in robot that recordings of this kind are made with."""
