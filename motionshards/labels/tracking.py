"""Runs a tracker on a clip's queries, and holds its tracks to the clip's masks."""

import numpy as np

from motionshards.clip import Clip
from motionshards.errors import EpisodeError
from motionshards.geometry.camera import resize_points
from motionshards.geometry.masks import distance_to, pixels_at, resize_ids
from motionshards.labels.checks import checked_array
from motionshards.labels.queries import Queries
from motionshards.labels.roles import ids_and_roles
from motionshards.models.interfaces import Tracker
from motionshards.schema.arrays import Array
from motionshards.schema.fields import AGENT
from motionshards.settings import Settings

_ON_MASK_PX, _LOST_PX = 1.5, 5.0
"""Between these distances from its mask, at a shorter side of 224, a point's confidence falls to nothing."""


def follow_queries(
    clip: Clip, queries: Queries, model: Tracker, settings: Settings
) -> tuple[Clip, Array, Array, Array]:
    """The clip with the tracker's notes, and positions (T,N,2), visibility and confidence at the stored size."""
    shape = len(clip.rgb), len(queries.rows)
    xy, visible, confidence = np.zeros((*shape, 2), np.float32), np.zeros(shape, bool), np.zeros(shape, np.float32)
    if (tracked := queries.tracked).any():
        clip, results = _track(clip, queries.rows[tracked], model, f"--tracker {settings.tracker}")
        xy[:, tracked], visible[:, tracked], confidence[:, tracked] = results
    if clip.meta.get("mask_source", "found") != "found":
        masks = clip.fields["masks"]
        objects = pixels_at(masks, queries.rows[:, 0], queries.rows[:, 1:]) * tracked
        visible, confidence = held_to_masks(masks, objects, xy, visible, confidence)
    return clip, xy, visible, confidence


def _track(clip: Clip, queries: Array, model: Tracker, name: str) -> tuple[Clip, tuple[Array, ...]]:
    """Runs the model at the label size. Gives the clip with its notes, and positions, visibility and confidence."""
    # These load Numba, which planning a build has no use for.
    from motionshards.models.flow_tracker import FlowTracker
    from motionshards.models.tracking.confidence import confidence_from_pictures
    from motionshards.models.tracking.things import Things

    scaled = queries.copy()
    scaled[:, 1:] = resize_points(queries[:, 1:], clip.size, clip.label_size)
    if type(model) is FlowTracker:
        ids, roles = ids_and_roles(clip)
        things = Things(np.stack([resize_ids(frame, clip.label_size) for frame in ids]), roles == AGENT)
        result = model.track(clip.label_rgb, scaled, clip.flow, things)
    else:
        result = model.track(clip.label_rgb, scaled.copy(), clip.flow if getattr(model, "needs_flow", True) else None)
    shape = len(clip.rgb), len(queries)
    label_xy = checked_array(result, "xy", (*shape, 2), np.float32, name)
    visible = checked_array(result, "visible", shape, bool, name)
    if getattr(result, "confidence", None) is None:
        confidence = confidence_from_pictures(clip.label_rgb, scaled, label_xy, visible)
    else:
        confidence = checked_array(result, "confidence", shape, np.float32, name)
        if confidence.min() < 0 or confidence.max() > 1:
            raise EpisodeError(f"{name} returned `confidence` with values outside 0 to 1")
    if notes := getattr(result, "notes", {}):
        clip = clip.with_meta(tracker_notes=dict(notes))
    # Scaling the displacement, not the position, keeps a track exactly on its query at that frame.
    scale = np.divide(clip.size, clip.label_size).astype(np.float32)
    xy = label_xy if clip.size == clip.label_size else queries[:, 1:] + (label_xy - scaled[:, 1:]) * scale
    return clip, (xy, visible, confidence)


def held_to_masks(masks: Array, objects: Array, xy: Array, visible: Array, confidence: Array) -> tuple[Array, Array]:
    """The (T,N) visibility and confidence, lowered where a track has left the mask that it began on.

    That holds for the background too: a point of it that lies deep inside an object is covered or dragged along.
    """
    off_px: Array = np.zeros(visible.shape, np.float32)
    for t, ids in enumerate(masks):
        has_left = pixels_at(ids[None], np.zeros(len(objects)), xy[t]) != objects
        for id in np.unique(objects[has_left]):
            rows = np.flatnonzero(has_left & (objects == id))
            nearest = np.clip(xy[t, rows], 0, np.subtract(ids.shape[::-1], 1))
            off_px[t, rows] = pixels_at(distance_to(ids == id)[None], np.zeros(len(rows)), nearest)
    off_px = np.minimum(off_px, sum(masks.shape)) / max(1, min(masks.shape[1:]) / 224)
    share = np.interp(off_px, (0, _ON_MASK_PX, _LOST_PX), (1, 0.75, 0)).astype(np.float32)
    return visible & (share > 0), confidence * share
