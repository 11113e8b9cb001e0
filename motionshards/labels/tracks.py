"""Labels a clip with point tracks."""

import numpy as np

from motionshards.geometry.camera import resize_points
from motionshards.geometry.tracks import track_variance
from motionshards.labels.checks import checked_array
from motionshards.labels.labeller import Labeller
from motionshards.labels.queries import KINDS, choose_queries
from motionshards.models import tracker_needs_flow
from motionshards.models.interfaces import Tracker, Tracks
from motionshards.schema.arrays import Array
from motionshards.schema.clip import Clip
from motionshards.settings import Settings


def add_tracks(clip: Clip, model: Tracker, settings: Settings) -> Clip:
    """Adds `queries`, `tracks` and `tracks_visible` at the stored size."""
    queries = choose_queries(clip, settings)
    shape = len(clip.rgb), len(queries.rows)
    xy, visible = np.zeros((*shape, 2), np.float32), np.zeros(shape, bool)
    if queries.tracked.any():
        tracks = _track(clip, queries.rows[queries.tracked], model, f"--tracker {settings.tracker}")
        xy[:, queries.tracked], visible[:, queries.tracked] = tracks.xy, tracks.visible
        if tracks.notes:
            clip = clip.with_meta(tracker_notes=dict(tracks.notes))
    keep = queries.kind != "random"
    keep |= settings.min_track_variance == 0 or track_variance(xy, visible) >= settings.min_track_variance
    counts = {kind: int((queries.kind[keep] == kind).sum()) for kind in KINDS}
    return clip.with_meta(query_counts=counts).with_fields(
        queries=queries.rows[keep],
        tracks=xy.compress(keep, axis=1),
        tracks_visible=visible.compress(keep, axis=1),
    )


def _track(clip: Clip, queries: Array, model: Tracker, name: str) -> Tracks:
    """Runs the model at the label size. The queries and the result are at the stored size."""
    scaled = queries.copy()
    scaled[:, 1:] = resize_points(queries[:, 1:], clip.size, clip.label_size)
    result = model.track(clip.label_rgb, scaled.copy(), clip.flow if getattr(model, "needs_flow", True) else None)
    shape = len(clip.rgb), len(queries)
    label_xy = checked_array(result, "xy", (*shape, 2), np.float32, name)
    visible = checked_array(result, "visible", shape, bool, name)
    # Scaling the displacement, not the position, keeps a track exactly on its query at that frame.
    scale = np.divide(clip.size, clip.label_size).astype(np.float32)
    xy = label_xy if clip.size == clip.label_size else queries[:, 1:] + (label_xy - scaled[:, 1:]) * scale
    return Tracks(xy, visible, getattr(result, "notes", {}))


LABELLER = Labeller(
    name="tracks",
    version=1,
    apply=add_tracks,
    provides=("queries", "tracks", "tracks_visible"),
    requires=lambda settings, available: ("label_flow",) if tracker_needs_flow(settings) else (),
    model="tracker",
    settings=(
        *("tracker", "quality", "precision", "compile", "seed", "grid_size", "random_points", "min_track_variance"),
        *("tracker_passes", "tracker_window", "tracker_overlap", "tracker_group"),
    ),
)
