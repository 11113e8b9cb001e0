"""Prompts for the things that move, from clusters of tracks."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np

from motionshards.clip import Clip, EpisodeTag
from motionshards.geometry.camera import inside
from motionshards.geometry.masks import distance_to, pixels_at
from motionshards.labels.footage import Footage
from motionshards.labels.roles import BACKGROUND, OBJECT
from motionshards.labels.running import apply_labeller, load
from motionshards.labels.table import labellers, plan_labels
from motionshards.media.frame_size import scaled_size
from motionshards.schema.arrays import Array, Size
from motionshards.schema.objects import Prompt
from motionshards.settings import Settings

_QUERIES = 600
_KEPT_FIELDS = ("frame_index", "time", "intrinsics", "cam_to_world", "keypoints", "keypoints_visible", "keypoint_poses")
_MOST_FRAMES = 16
_LEAST_TRACKS = 8
_POINTS = 3
_NEIGHBOURS = 4
# Shares of the picture's shorter side.
_REACH = 0.06
_GRASP = 0.1
_MASK_MARGIN = 0.02


@dataclasses.dataclass(frozen=True)
class Sighting:
    """The tracks of one stretch of a recording, at some of its key frames."""

    size: Size
    frames: Array
    """(F,) source frames."""
    xy: Array
    """(F,N,2)."""
    visible: Array
    """(F,N) bool."""
    role: Array
    """(N,)."""
    in_reach: Array
    """(N,) bool: whether a track comes close to one of the agent's fingertips."""

    def near(self, masks: Array, margin_px: float) -> Array:
        """(F,N) bool: where a track is visible and within a margin of `masks`, (F,H,W) bool at this size."""
        widened = np.stack([distance_to(mask) <= margin_px for mask in masks])
        return pixels_at(widened, np.arange(len(masks))[:, None], self.xy) & self.visible

    def within(self, masks: Array, margin_px: float = 0) -> Array:
        """(N,) bool: the tracks that are near `masks` in most of the frames that show them."""
        return 2 * self.near(masks, margin_px).sum(axis=0) > self.visible.sum(axis=0)


def _fingertips(clip: Clip) -> Array:
    """(T,K,2) pixels; NaN where a tip is not in view."""
    tips = [index for index, name in enumerate(clip.meta.get("keypoint_names", ())) if name.lower().endswith("tip")]
    if not tips:
        return np.empty((len(clip.rgb), 0, 2))
    return np.where(clip.fields["keypoints_visible"][:, tips, None], clip.fields["keypoints"][:, tips], np.nan)


def _queries_around(tips: Array, size: Size) -> Array:
    """Aimed queries go to the arms, and would leave a small thing in the hand without any."""
    rng, seen = np.random.default_rng(0), np.argwhere(np.isfinite(tips[..., 0]))
    frame, tip = rng.choice(seen, _QUERIES).T
    xy = tips[frame, tip] + rng.normal(0, _GRASP * min(size) / 2, (_QUERIES, 2))
    return np.column_stack([frame, xy])[inside(xy, size)].astype(np.float32)


def sight_all(footage: Footage, key_frames: Array) -> Iterator[Sighting]:
    """What moves in each stretch of the recording, by a tracking pass that is not stored."""
    kept, size = footage.frames, scaled_size(footage.camera.size, "224")
    ends = np.linspace(0, len(kept) - 1, max(1, round(len(kept) / 48)) + 1).astype(int)
    for start, end in itertools.pairwise(ends):
        rows = kept[start : end + 1]
        rgb = np.stack([frame.rgb for frame in footage.read(rows, size)])
        fields = {"frame_index": rows, "time": footage.camera.time_s[rows]}
        yield sight(Clip(EpisodeTag(""), "sighting", footage.camera.name, {}, fields, rgb, rgb), key_frames)


def sight(clip: Clip, key_frames: Array) -> Sighting:
    """Tracks the clip with the CPU models' defaults, so that the masks depend on no setting of the stored tracks."""
    settings = Settings(store=("tracks",), grid_size=0, random_points=_QUERIES)

    def labelled(clip: Clip, name: str) -> Clip:
        row = labellers(settings)[name]
        return apply_labeller(row, clip, load(row, settings), settings)

    fields = {name: clip.fields[name] for name in _KEPT_FIELDS if name in clip.fields}
    clip = labelled(
        dataclasses.replace(clip, key="sighting", fields=fields, plan=plan_labels(settings, {"rgb": ""})), "flow"
    )
    found, tips = [labelled(clip, "tracks").fields], _fingertips(clip)
    if np.isfinite(tips).any():
        found.append(labelled(clip.with_fields(queries=_queries_around(tips, clip.size)), "tracks").fields)
    rows = np.flatnonzero(np.isin(fields["frame_index"], key_frames))
    rows = rows[:: -(-len(rows) // _MOST_FRAMES) or 1]
    xy, visible = (
        np.concatenate([each[name][rows] for each in found], axis=1) for name in ("tracks", "tracks_visible")
    )
    role = np.concatenate([each["tracks_role"] for each in found])
    at_tip = np.linalg.norm(xy[:, :, None] - tips[rows, None], axis=-1) < _GRASP * min(clip.size)
    return Sighting(
        clip.size, fields["frame_index"][rows], xy, visible, role, (at_tip.any(axis=2) & visible).any(axis=0)
    )


def clusters(sighting: Sighting, taken: Array, has_agent: bool) -> list[Array]:
    """Groups of moving tracks that stay together and are off `taken`, (F,H,W) bool.

    Where the agent has a mask, only what its fingers reach counts. The mask is then a surer guide than the agent's
    role, which a thing in the hand is often given too.
    """
    from scipy.sparse.csgraph import connected_components  # Slow to load, and few builds get here.

    side_px = min(sighting.size)
    moving = sighting.role != BACKGROUND if has_agent else sighting.role == OBJECT
    free = moving & ~sighting.within(taken, _MASK_MARGIN * side_px)
    tracks = np.flatnonzero(free & (sighting.visible.sum(axis=0) >= min(2, len(sighting.frames))))
    xy, visible = sighting.xy[:, tracks], sighting.visible[:, tracks]
    together = visible[:, :, None] & visible[:, None]
    apart_px = np.where(together, np.linalg.norm(xy[:, :, None] - xy[:, None], axis=-1), 0).max(axis=0, initial=0)
    linked = together.any(axis=0) & (apart_px < _REACH * side_px)
    dense = linked.sum(axis=0) > _NEIGHBOURS
    count, group = connected_components(linked[dense][:, dense])
    groups = [tracks[dense][group == each] for each in range(count)]
    return [each for each in groups if len(each) >= _LEAST_TRACKS and (not has_agent or sighting.in_reach[each].any())]


def prompt_for(sighting: Sighting, tracks: Array, taken: Array) -> Prompt:
    """A few points, well apart, where a cluster is densest, in the frame that shows most of its tracks.

    A box around the tracks would cut off the parts that have none, such as an animal's legs.
    """
    shown = (sighting.visible & ~sighting.near(taken, 0))[:, tracks]
    t = int(shown.sum(axis=1).argmax())
    xy = sighting.xy[t, tracks[shown[t]]].astype(float)
    apart_px = np.linalg.norm(xy[:, None] - xy, axis=-1)
    spread_px = np.median(apart_px) + 1
    crowding = np.exp(-np.square(4 * apart_px / spread_px)).sum(axis=0)
    chosen: list[int] = []
    least = crowding.max() / 3
    while len(chosen) < _POINTS and crowding.max() >= least:
        chosen.append(int(crowding.argmax()))
        crowding[apart_px[chosen[-1]] < 0.8 * spread_px] = 0
    return Prompt(1, int(sighting.frames[t]), np.clip(xy[chosen], 0, np.subtract(sighting.size, 1)))
