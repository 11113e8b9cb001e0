"""Labels a clip with point tracks, their confidence and their roles."""

import dataclasses
from collections.abc import Set

from motionshards.clip import Clip
from motionshards.geometry.masks import pixels_at
from motionshards.geometry.tracks import track_variance
from motionshards.labels.labeller import Labeller
from motionshards.labels.queries import KINDS, choose_queries
from motionshards.labels.roles import track_roles
from motionshards.labels.tracking import follow_queries
from motionshards.models.dis import DisFlow
from motionshards.models.interfaces import Tracker
from motionshards.models.table import tracker_needs_flow
from motionshards.models.tracking.movers import find_movers
from motionshards.schema.fields import AGENT, FIELDS, ROLES
from motionshards.settings import Settings

_NO_QUERIES = "a clip holds none of the given queries, so its sample has no tracks of them"


def add_tracks(clip: Clip, model: Tracker, settings: Settings) -> Clip:
    """Adds the queries and all that is known of their tracks, at the stored size."""
    movers = None
    if not clip.meta.get("agent_found"):
        movers = find_movers(clip.label_rgb, clip.flow or DisFlow(settings).flow(clip.label_rgb))
    queries = choose_queries(clip, settings, movers)
    if "queries" in clip.fields and "given" not in queries.kind:
        clip = dataclasses.replace(clip, absent={**clip.absent, "queries": _NO_QUERIES})

    clip, xy, visible, confidence = follow_queries(clip, queries, model, settings)
    fields = {"queries": queries.rows, "tracks": xy, "tracks_visible": visible, "tracks_confidence": confidence}
    fields["tracks_role"] = track_roles(clip, movers, queries.rows, xy, visible, confidence)
    if "masks" in clip.fields:
        under = pixels_at(clip.fields["masks"], queries.rows[:, 0], queries.rows[:, 1:])
        fields["tracks_object"] = under * queries.tracked
    fields["tracks_role"][queries.kind == "keypoints"] = AGENT
    if settings.link_points:
        fields["tracks_id"] = queries.ids

    keep = queries.kind != "random"
    keep |= settings.min_track_variance == 0 or track_variance(xy, visible) >= settings.min_track_variance
    fields = {name: each.compress(keep, axis=FIELDS[name].shape.split(",").index("N")) for name, each in fields.items()}
    kinds = KINDS if settings.link_points else KINDS[:-1]
    return clip.with_fields(**fields).with_meta(
        query_counts={kind: int((queries.kind[keep] == kind).sum()) for kind in kinds},
        role_counts={name: int((fields["tracks_role"] == role).sum()) for role, name in enumerate(ROLES)},
    )


def _requires(settings: Settings, available: Set[str]) -> tuple[str, ...]:
    """Movers are found in a learned flow if one is chosen, so that the queries do not depend on what is stored."""
    if tracker_needs_flow(settings) or settings.flow != "dis":
        return "masks", "label_flow"
    return ("masks",)


LABELLER = Labeller(
    name="tracks",
    version=4,
    apply=add_tracks,
    provides=("queries", "tracks", "tracks_visible", "tracks_confidence", "tracks_role", "tracks_id", "tracks_object"),
    requires=_requires,
    also_requires={
        "tracks_id": lambda settings, available: () if settings.link_points else ("links",),
    },
    model="tracker",
    settings=(
        *("tracker", "quality", "precision", "compile", "seed", "grid_size", "random_points", "min_track_variance"),
        *("aim", "link_points", "tracker_passes", "tracker_window", "tracker_overlap", "tracker_group"),
    ),
)
