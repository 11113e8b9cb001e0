"""Prompts for the things that move, from clusters of tracks."""

import dataclasses

import numpy as np
from scipy.sparse.csgraph import connected_components

from motionshards.geometry.masks import distance_to, pixels_at
from motionshards.labels.running import apply_labeller, load
from motionshards.labels.table import labellers
from motionshards.schema.arrays import Array, Size
from motionshards.schema.clip import Clip
from motionshards.schema.objects import Prompt
from motionshards.settings import Settings

_MOVER = 2
_QUERIES = 600
_KEPT_FIELDS = ("frame_index", "time", "intrinsics", "cam_to_world", "keypoints", "keypoints_visible", "keypoint_poses")
_MOST_FRAMES = 16
LEAST_TRACKS = 8
_NEIGHBOURS = 4
# Shares of the picture's shorter side.
_REACH = 0.06
_MASK_MARGIN = 0.015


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
    moved: Array
    """(N,) bool: on a thing that moves and is not the agent."""

    def within(self, masks: Array, margin_px: float = 0) -> Array:
        """(N,) bool: the tracks that mostly lie on `masks`, (F,H,W) bool at this size."""
        near = np.stack([distance_to(mask) <= margin_px for mask in masks])
        on = pixels_at(near, np.arange(len(masks))[:, None], self.xy) & self.visible
        return 2 * on.sum(axis=0) > self.visible.sum(axis=0)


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
    return Sighting(clip.size, fields["frame_index"][rows], xy, visible, clip.fields["tracks_role"] == _MOVER)


def clusters(sighting: Sighting, taken: Array) -> list[Array]:
    """Groups of moving tracks that stay together and are off `taken`, (F,H,W) bool. The largest comes first."""
    free = sighting.moved & ~sighting.within(taken, _MASK_MARGIN * min(sighting.size))
    tracks = np.flatnonzero(free & (sighting.visible.sum(axis=0) >= min(2, len(sighting.frames))))
    xy, visible = sighting.xy[:, tracks], sighting.visible[:, tracks]
    together = visible[:, :, None] & visible[:, None]
    apart_px = np.where(together, np.linalg.norm(xy[:, :, None] - xy[:, None], axis=-1), 0).max(axis=0, initial=0)
    linked = together.any(axis=0) & (apart_px < _REACH * min(sighting.size))
    dense = linked.sum(axis=0) > _NEIGHBOURS
    count, group = connected_components(linked[dense][:, dense])
    groups = [tracks[dense][group == each] for each in range(count)]
    return sorted((each for each in groups if len(each) >= LEAST_TRACKS), key=len, reverse=True)


def prompt_for(sighting: Sighting, tracks: Array, id: int) -> Prompt:
    """A box around a cluster and a point in its midst, in the frame that shows most of its tracks."""
    t = int(sighting.visible[:, tracks].sum(axis=1).argmax())
    xy = sighting.xy[t, tracks[sighting.visible[t, tracks]]].astype(float)
    box = np.clip(np.percentile(xy, (1, 99), axis=0) + np.array([[-1], [1]]), 0, np.subtract(sighting.size, 1))
    crowding = np.exp(-np.square(xy[:, None] - xy).sum(axis=-1) / (0.1 * np.ptp(box, axis=0).max() + 1) ** 2).sum(
        axis=0
    )
    return Prompt(id, int(sighting.frames[t]), xy[[crowding.argmax()]], box.ravel())
