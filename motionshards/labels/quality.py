"""Scores a labelled clip. Dense fields are sampled, so that this costs a small share of the labelling."""

import dataclasses
import math

import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.flow import flow_valid, resize_flow, squared_length
from motionshards.labels.labeller import Labeller
from motionshards.quality.flags import limit_of, with_scores
from motionshards.quality.poses import STILL_SHARE, pose_error_px
from motionshards.quality.surfaces import make_probe
from motionshards.schema.arrays import Array

_EVERY = np.s_[:, 3::7, 3::7]


def _mean(values: Array | None) -> float | None:
    return float(values.mean()) if values is not None and values.size else None


def _valid_flow(clip: Clip) -> Array | None:
    """Each pair's share, which is the same whether or not `flow_valid` is stored."""
    if "flow_valid" in clip.fields:
        masks = iter(clip.fields["flow_valid"])
    elif clip.flow is not None:
        pairs = zip(clip.flow.forward, clip.flow.backward, strict=True)
        masks = (flow_valid(*(resize_flow(way, clip.size) for way in pair)) for pair in pairs)
    else:
        return None
    return np.array([np.count_nonzero(mask) / mask.size for mask in masks])


def _visible_tracks(clip: Clip) -> Array | None:
    """Without tracks that are never visible, such as the slot of a keypoint that is out of view."""
    visible = clip.fields.get("tracks_visible")
    return None if visible is None else visible[:, visible.any(axis=0)]


def _motion_px(clip: Clip) -> Array | None:
    if clip.flow is not None:
        return np.sqrt(squared_length(clip.flow.forward[_EVERY] * np.divide(clip.size, clip.label_size)))
    if "tracks" not in clip.fields:
        return None
    seen = clip.fields["tracks_visible"]
    return np.sqrt(squared_length(np.diff(clip.fields["tracks"], axis=0)))[seen[1:] & seen[:-1]]


def _keypoint_errors_px(clip: Clip) -> list[float | None]:
    """For each keypoint, the median distance from its track to its projected joint, away from its query's frame.

    Where the joint is in view and its track is not, the distance counts as at least the flag's limit. So losing a
    track never lowers the error, and a joint that is only covered for a while does not raise the flag.
    """
    count = clip.meta.get("query_counts", {}).get("keypoints")
    if not count:
        return []
    fields = clip.fields
    distances = np.linalg.norm(fields["tracks"][:, :count] - fields["keypoints"], axis=-1)
    lost_px = math.floor(limit_of("keypoint_error_px", clip.size))
    distances = np.where(fields["tracks_visible"][:, :count], distances, np.maximum(distances, lost_px))
    seen = fields["keypoints_visible"].copy()
    seen[fields["queries"][:count, 0].astype(int), np.arange(count)] = False
    return [
        _rounded(np.median(each[kept])) if kept.any() else None for each, kept in zip(distances.T, seen.T, strict=True)
    ]


def _still_scene_flow_mm(clip: Clip) -> float | None:
    """Scene flow made from boxes is zero on the background by construction, and so says nothing."""
    if (
        "scene_flow" not in clip.fields
        or "cam_to_world" not in clip.fields
        or clip.meta["scene_flow_method"] not in ("stereo", "depth")
    ):
        return None
    lengths = np.linalg.norm(clip.fields["scene_flow"][_EVERY], axis=-1)
    lengths = lengths[np.isfinite(lengths)]
    return 1000 * float(np.quantile(lengths, STILL_SHARE)) if lengths.size else None


def _rounded(score: float | None) -> float | None:
    return round(float(score), 4) if score is not None and np.isfinite(score) else None


def add_quality(clip: Clip) -> Clip:
    """Fills `meta["quality"]`; None is unknown. `camera_disagreement_mm` waits for the other cameras."""
    by_keypoint = _keypoint_errors_px(clip)
    known = [error for error in by_keypoint if error is not None]
    scores = {
        "valid_flow": _mean(_valid_flow(clip)),
        "valid_depth": None if clip.depth_m is None else _mean(np.isfinite(clip.depth_m[_EVERY])),
        "visible_tracks": _mean(_visible_tracks(clip)),
        "motion_px": _mean(_motion_px(clip)),
        "pose_error_px": pose_error_px(clip),
        "keypoint_error_px": float(np.median(known)) if known else None,
        "still_scene_flow_mm": _still_scene_flow_mm(clip),
        "camera_disagreement_mm": None,
        "missing_frames": clip.meta.get("missing_frames"),
    }
    meta = with_scores(clip.meta, {name: _rounded(score) for name, score in scores.items()})
    extra = {"keypoint_errors_px": by_keypoint} if by_keypoint else {}
    return dataclasses.replace(clip, meta=meta | extra, probe=make_probe(clip))


LABELLER = Labeller(
    name="quality", version=2, apply=lambda clip, model, settings: add_quality(clip), provides=("meta",)
)
