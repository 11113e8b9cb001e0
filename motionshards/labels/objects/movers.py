"""Prompts for the things that move, from clusters of tracks."""

import dataclasses

import numpy as np
from scipy.sparse.csgraph import connected_components

from motionshards.geometry.masks import distance_to, pixels_at
from motionshards.labels.roles import BACKGROUND, OBJECT
from motionshards.labels.running import apply_labeller, load
from motionshards.labels.table import labellers
from motionshards.schema.arrays import Array, Size
from motionshards.schema.clip import Clip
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

    def near(self, masks: Array, margin_px: float) -> Array:
        """(F,N) bool: where a track is visible and within a margin of `masks`, (F,H,W) bool at this size."""
        widened = np.stack([distance_to(mask) <= margin_px for mask in masks])
        return pixels_at(widened, np.arange(len(masks))[:, None], self.xy) & self.visible

    def within(self, masks: Array, margin_px: float = 0) -> Array:
        """(N,) bool: the tracks that are near `masks` in most of the frames that show them."""
        return 2 * self.near(masks, margin_px).sum(axis=0) > self.visible.sum(axis=0)


def sight(clip: Clip, key_frames: Array) -> Sighting:
    """Tracks the clip with the CPU models' defaults, so that the masks depend on no setting of the stored tracks."""
    settings = Settings(store=("tracks",), grid_size=0, random_points=_QUERIES)
    fields = {name: clip.fields[name] for name in _KEPT_FIELDS if name in clip.fields}
    clip = dataclasses.replace(clip, key="sighting", fields=fields, plan=None, flow=None, right=None, depth_m=None)
    for row in labellers(settings)["flow"], labellers(settings)["tracks"]:
        clip = apply_labeller(row, clip, load(row, settings), settings)
    rows = np.flatnonzero(np.isin(fields["frame_index"], key_frames))
    rows = rows[:: -(-len(rows) // _MOST_FRAMES) or 1]
    xy, visible = clip.fields["tracks"][rows], clip.fields["tracks_visible"][rows]
    return Sighting(clip.size, fields["frame_index"][rows], xy, visible, clip.fields["tracks_role"])


def clusters(sighting: Sighting, taken: Array, agent: Array) -> list[Array]:
    """Groups of moving tracks that stay together and are off `taken`. Both that and `agent` are (F,H,W) bool.

    Where the agent has a mask, only what it touches counts. The mask is then a surer guide than the agent's role,
    which a thing in the hand is often given too.
    """
    side_px = min(sighting.size)
    moving = sighting.role != BACKGROUND if agent.any() else sighting.role == OBJECT
    free = moving & ~sighting.within(taken, _MASK_MARGIN * side_px)
    tracks = np.flatnonzero(free & (sighting.visible.sum(axis=0) >= min(2, len(sighting.frames))))
    xy, visible = sighting.xy[:, tracks], sighting.visible[:, tracks]
    together = visible[:, :, None] & visible[:, None]
    apart_px = np.where(together, np.linalg.norm(xy[:, :, None] - xy[:, None], axis=-1), 0).max(axis=0, initial=0)
    linked = together.any(axis=0) & (apart_px < _REACH * side_px)
    dense = linked.sum(axis=0) > _NEIGHBOURS
    count, group = connected_components(linked[dense][:, dense])
    in_reach = sighting.near(agent, _REACH * side_px).any(axis=0) | ~agent.any()
    groups = [tracks[dense][group == each] for each in range(count)]
    return [each for each in groups if len(each) >= _LEAST_TRACKS and in_reach[each].any()]


def prompt_for(sighting: Sighting, tracks: Array, taken: Array) -> Prompt:
    """A few points, well apart, where a cluster is densest, in the frame that shows most of its tracks.

    A box around the tracks would cut off the parts that have none, such as an animal's legs.
    """
    shown = (sighting.visible & ~sighting.near(taken, 0))[:, tracks]
    t = int(shown.sum(axis=1).argmax())
    xy = sighting.xy[t, tracks[shown[t]]].astype(float)
    apart_px = np.linalg.norm(xy[:, None] - xy, axis=-1)
    spread_px = np.median(apart_px) + 1
    crowding, chosen = np.exp(-np.square(4 * apart_px / spread_px)).sum(axis=0), []
    least = crowding.max() / 3
    while len(chosen) < _POINTS and crowding.max() >= least:
        chosen.append(crowding.argmax())
        crowding[apart_px[chosen[-1]] < 0.8 * spread_px] = 0
    return Prompt(1, int(sighting.frames[t]), np.clip(xy[chosen], 0, np.subtract(sighting.size, 1)))
