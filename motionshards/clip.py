"""What travels through the graph between decoding and packing."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

from motionshards.schema.arrays import Array, Size
from motionshards.schema.findings import Findings


@dataclasses.dataclass(frozen=True)
class EpisodeTag:
    """Whose item this is. Small, since it crosses shuffles."""

    id: str
    location: str = ""
    source_bytes: int = 0
    fingerprint: str = ""
    """Changes when the size or modification time of a source file does."""
    digest: str = ""
    """Of all the source's bytes, so it is the same wherever they lie."""
    sketch: str = ""
    """Of some of its files, to know the episode again after it has both moved and changed."""
    annotations: str = ""
    """The digest of its files in --annotations."""
    split: str = "train"
    samples: int = 0
    """How many samples make the episode whole."""
    parts: tuple[str, ...] = ()
    """Its files, in a source whose files can come to be grouped into other episodes."""


@dataclasses.dataclass(frozen=True)
class Item:
    """A step works on each Clip and passes other items on untouched."""

    episode: EpisodeTag


@dataclasses.dataclass(frozen=True)
class Failure(Item):
    """Why an episode is left out."""

    stage: str
    reason: str
    kind: Literal["failed", "rejected"] = "failed"
    place: int = 0
    """Orders the failures of an episode's ranges, so that the one reported is the one that a lone worker meets."""


@dataclasses.dataclass(frozen=True)
class StagedSample(Item):
    """A sample that is safely stored and waits for its shard."""

    key: str
    camera: str
    first_frame: int
    frames: int
    bytes: int
    fields: tuple[str, ...] = ()
    absent: Mapping[str, str] = dataclasses.field(default_factory=dict)
    seconds: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """Time spent in each stage."""
    probe: str = ""
    reused: bool = False
    """Whether an earlier build staged it."""
    warnings: tuple[str, ...] = ()
    """Its `meta["warnings"]`: doubts about the recording, which name no file so that they can be counted."""
    outcomes: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Its `meta["outcomes"]`: by topic, a few fixed words on how its camera was labelled. The summary counts them."""
    reuse: Mapping[str, str] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Flow:
    """Optical flow in pixels, x then y: both (T-1,H,W,2) float32 and finite."""

    forward: Array
    """`forward[t]` is on frame t's pixels and points to frame t+1."""
    backward: Array
    """`backward[t]` is on frame t+1's pixels and points to frame t."""


@dataclasses.dataclass(frozen=True)
class LabelPlan:
    """The work that the settings ask of one camera."""

    labellers: tuple[str, ...]
    """Their names, in the order in which they run."""
    wanted: frozenset[str]
    """All that is stored or that a labeller reads, whether the recording or a labeller gives it."""
    absent: Mapping[str, str]
    """The names in --store that this camera cannot give, and why."""
    reads: Mapping[str, frozenset[str]]
    """What each labeller reads."""
    amended_by: tuple[str, ...] = ()
    """The passes whose findings the camera holds by now."""


@dataclasses.dataclass(frozen=True)
class Encoded:
    """A rounded field as an older dataset holds it. It is copied as it is, and no labeller reads it."""

    member: str
    data: bytes


@dataclasses.dataclass(frozen=True)
class Reused:
    """One labeller's result, taken from an older dataset."""

    entry: Mapping[str, Any]
    """From that sample's `provenance`."""
    fields: Mapping[str, Any]
    meta: Mapping[str, Any]


@dataclasses.dataclass(frozen=True, eq=False)
class Clip(Item):
    """Consecutive frames of one camera, and their labels so far.

    Models work at the label size, which is the stored size unless --label-size is larger.
    """

    key: str
    camera: str
    meta: Mapping[str, Any]
    fields: Mapping[str, Any]
    """The finished fields of the sample, by their public names and at the stored size."""
    rgb: Array
    """(T,H,W,3) uint8 at the stored size."""
    label_rgb: Array
    """The same at the label size."""
    label_intrinsics: Array | None = None
    right: Array | None = None
    """The rectified right eye at the label size, when depth is to come from it."""
    baseline_m: float | None = None
    depth_m: Array | None = None
    """(T,H,W) float32 at the label size; NaN where unknown."""
    relative_depth: Array | None = None
    """(T,H,W) from a model that gives no scale, until one has been fitted."""
    corners: Array | None = None
    """(M,5) frame, track, x, y at the label size and depth or NaN: what the poses were solved from."""
    flow: Flow | None = None
    """At the label size."""
    agent: Array | None = None
    """(T,H,W) bool at the stored size: the agent that the pass found, where `masks` are not the pass's own."""
    absent: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Wanted fields that this episode cannot give, and why."""
    attachments: Mapping[str, bytes] = dataclasses.field(default_factory=dict)
    """Source files that are kept whole, with an episode's first clip."""
    probe: str = ""
    """A small depth image, to hold against the other cameras' once they are done."""
    seconds: Mapping[str, float] = dataclasses.field(default_factory=dict)
    has_neighbours: tuple[bool, bool] = (False, False)
    """Whether an earlier clip shares its first frame, and whether a later one shares its last."""
    has_other_cameras: bool = False
    fingerprints: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """For each labeller, a hash of all that decides its result."""
    reused: Mapping[str, Reused] = dataclasses.field(default_factory=dict)
    reuse: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """With --reuse: for each labeller, why it must run, or nothing if it is among `reused`."""
    plan: LabelPlan | None = None
    """What is to be computed for this clip. A clip that was made by hand has none."""
    findings: Mapping[str, Findings] = dataclasses.field(default_factory=dict)
    """What the passes over the whole camera found, by their names. A pass whose labels are reused has none."""

    def wants(self, name: str) -> bool:
        """Whether a field is stored, or read by a later labeller."""
        return self.plan is None or name in self.plan.wanted

    @property
    def size(self) -> Size:
        return self.rgb.shape[2], self.rgb.shape[1]

    @property
    def label_size(self) -> Size:
        return self.label_rgb.shape[2], self.label_rgb.shape[1]

    def with_fields(self, **fields: Any) -> "Clip":
        return dataclasses.replace(self, fields={**self.fields, **fields})

    def with_meta(self, **meta: Any) -> "Clip":
        return dataclasses.replace(self, meta={**self.meta, **meta})
