"""Labels a clip with point tracks, their confidence and their roles."""

import dataclasses

from motionshards.clip import Clip
from motionshards.geometry.tracks import track_variance
from motionshards.labels.agent import is_on_wrist
from motionshards.labels.labeller import Labeller
from motionshards.labels.objects.on_tracks import objects_under, roles_by_object
from motionshards.labels.queries import KINDS, Queries, choose_queries
from motionshards.labels.roles import AGENT, track_roles
from motionshards.labels.tracking import follow_queries
from motionshards.models.dis import DisFlow
from motionshards.models.interfaces import Tracker
from motionshards.models.table import tracker_needs_flow
from motionshards.models.tracking.movers import find_movers
from motionshards.schema.arrays import Array
from motionshards.schema.fields import FIELDS, ROLES
from motionshards.settings import Settings

_NO_QUERIES = "a clip holds none of the given queries, so its sample has no tracks of them"


def add_tracks(clip: Clip, model: Tracker, settings: Settings) -> Clip:
    """Adds the queries and all that is known of their tracks, at the stored size."""
    # Always from the CPU flow, so that the queries and roles do not depend on which other models run.
    flow = clip.flow if clip.flow and settings.flow == "dis" else DisFlow(settings).flow(clip.label_rgb)
    movers = find_movers(clip.label_rgb, flow, is_on_wrist(clip))
    queries = choose_queries(clip, settings, movers)
    if "queries" in clip.fields and "given" not in queries.kind:
        clip = dataclasses.replace(clip, absent={**clip.absent, "queries": _NO_QUERIES})

    clip, xy, visible, confidence = follow_queries(clip, queries, model, movers, settings)
    fields = {"queries": queries.rows, "tracks": xy, "tracks_visible": visible, "tracks_confidence": confidence}
    fields["tracks_role"] = track_roles(clip, movers, queries.rows, xy, visible, confidence)
    if "masks" in clip.fields:
        fields |= _following_masks(clip, queries, fields)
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


def _following_masks(clip: Clip, queries: Queries, fields: dict[str, Array]) -> dict[str, Array]:
    masks = clip.fields["masks"]
    objects = objects_under(masks, queries.rows) * queries.tracked
    role = roles_by_object(fields["tracks_role"], objects, clip.meta["object_names"])
    return {"tracks_role": role, "tracks_object": objects}


LABELLER = Labeller(
    name="tracks",
    version=2,
    apply=add_tracks,
    provides=("queries", "tracks", "tracks_visible", "tracks_confidence", "tracks_role", "tracks_id", "tracks_object"),
    requires=lambda settings, available: ("label_flow",) if tracker_needs_flow(settings) else (),
    also_requires={
        "tracks_id": lambda settings, available: () if settings.link_points else ("links",),
        "tracks_object": ("masks",),
    },
    uses=("masks",),
    model="tracker",
    settings=(
        *("tracker", "quality", "precision", "compile", "seed", "grid_size", "random_points", "min_track_variance"),
        *("aim", "link_points", "tracker_passes", "tracker_window", "tracker_overlap", "tracker_group"),
    ),
)
