"""What a flow model, a tracker, a depth model and a segmenter must offer.

Each is built once per worker as `Class(settings)` and then called for one clip at a time. A result may
depend only on that call's arguments and the settings, never on earlier calls.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from motionshards.clip import Flow
from motionshards.schema.arrays import Array
from motionshards.schema.objects import Prompt


@dataclasses.dataclass(frozen=True)
class Tracks:
    xy: Array
    """(T,N,2) float32 pixels, finite; a best guess where hidden."""
    visible: Array
    """(T,N) bool."""
    notes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Anything that made this result differ from the usual one; it is kept in the sample's meta."""
    confidence: Array | None = None
    """(T,N): the chance that a point is in view and within 4 px, at 256×256. A tracker may leave it out."""


@dataclasses.dataclass(frozen=True)
class Views:
    """What a depth model sees of a clip."""

    rgb: Array
    """(T,H,W,3) uint8."""
    intrinsics: Array | None
    """(3,3), for this size."""
    right: Array | None = None
    """(T,H,W,3) uint8: the rectified right eye, with the same intrinsics."""
    baseline_m: float | None = None
    cam_to_world: Array | None = None
    """(T,4,4); NaN at a frame whose pose is unknown."""
    keypoints: Array | None = None
    """(T,K,2) pixels at this size."""
    keypoints_visible: Array | None = None
    keypoint_poses: Array | None = None
    """(T,K,4,4) to the world."""
    time_s: Array | None = None
    """(T,) seconds since the episode's first frame; NaN if the rate is unknown."""
    frame_index: Array | None = None
    """(T,) each frame's index in the source."""
    episode: str = ""
    camera: str = ""


@dataclasses.dataclass(frozen=True)
class Masks:
    ids: Array
    """(T,H,W) whole numbers: a prompt's id where its object shows, and otherwise 0."""
    memory: Any = None
    """Whatever the next call needs in order to go on. It must pickle, and must not grow with the frames seen."""


class FlowModel(Protocol):
    def flow(self, rgb: Array) -> Flow:
        """Flow both ways between neighbouring frames of `rgb`, (T,H,W,3) uint8."""


class Tracker(Protocol):
    needs_flow: bool
    """Whether `track` reads `flow`. It is read from the class, and is true if the class lacks it."""

    def track(self, rgb: Array, queries: Array, flow: Flow | None) -> Tracks:
        """Follows `queries`, (N,3) float32 rows of frame, x, y, through `rgb`, both ways in time."""


class DepthModel(Protocol):
    def depth(self, views: Views) -> Array:
        """(T,H,W) float32 metres along z; NaN where unknown."""


class Segmenter(Protocol):
    def segment(self, rgb: Array, prompts: Sequence[Prompt], memory: Any) -> Masks:
        """Follows objects through the next few frames of a sequence, `rgb`, (T,H,W,3) uint8.

        `prompts` are those of these frames, and count frames from the first of them. `memory` is what the last
        call returned, or None at the start of a sequence. A sequence may run backwards in time.
        """
