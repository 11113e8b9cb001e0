"""Puts the clips of a window into the first one's world, where each clip's poses were estimated by themselves."""

from collections.abc import Sequence

import numpy as np

from motionshards.geometry.worlds import Similarity, chain_worlds
from motionshards.loaders.layouts.clips import Sample

POSES = ("cam_to_world", "keypoint_poses")
LENGTHS = ("depth", "scene_flow")
"""These are in a camera's axes, so only the scale changes them."""
FIELDS_IN_A_WORLD = (*POSES, *LENGTHS, "tracks_3d")

_UNKNOWN_WORLD = np.full((4, 4), np.nan)


def in_one_world(clips: Sequence[Sample]) -> list[Sample]:
    """From the first clip that cannot be joined, poses and 3D tracks are NaN, as are lengths in an unknown unit."""
    metas = [clip["meta"] for clip in clips]
    if not any(meta.get("pose_source") == "estimated" for meta in metas):
        return list(clips)
    poses = [clip.get("cam_to_world", _UNKNOWN_WORLD[None]) for clip in clips]
    chain = chain_worlds(poses, [meta.get("pose_landmarks") for meta in metas])
    joined = [clips[0]]
    for clip, similarity in zip(clips[1:], chain[1:], strict=True):
        in_metres = metas[0].get("metric_scale", True) and clip["meta"].get("metric_scale", True)
        joined.append(_moved(clip, similarity or Similarity(1 if in_metres else np.nan, _UNKNOWN_WORLD)))
    return joined


def _moved(clip: Sample, similarity: Similarity) -> Sample:
    moved = clip | {name: similarity.poses(clip[name]).astype(clip[name].dtype) for name in POSES if name in clip}
    if "tracks_3d" in clip:
        moved["tracks_3d"] = similarity.points(clip["tracks_3d"])
    if similarity.scale != 1:
        moved |= {name: clip[name] * similarity.scale for name in LENGTHS if name in clip}
    return moved
