"""How far the keypoints' tracks stray from their projected joints."""

import math

import numpy as np

from motionshards.geometry.flow import length
from motionshards.labels.quality.errors import Fields, FrameError
from motionshards.schema.arrays import Array
from motionshards.schema.scores import SCORES, rounded


def _tracked_joints(clip: Fields) -> int:
    if "tracks" not in clip:
        return 0
    return clip["meta"].get("query_counts", {}).get("keypoints", 0)


def _distances_px(clip: Fields, frames: int | slice) -> Array:
    """From each joint to its track. A track that is hidden counts as at least the flag's limit.

    So losing a track never lowers the error, and a joint that is only covered for a while does not raise the flag.
    """
    count = _tracked_joints(clip)
    distances = length(clip["tracks"][frames, :count] - clip["keypoints"][frames])
    lost_px = math.floor(SCORES["keypoint_error_px"].limit_at(clip["meta"]["size"]) or 0)
    return np.where(clip["tracks_visible"][frames, :count], distances, np.maximum(distances, lost_px))


def keypoint_error(clip: Fields, t: int) -> FrameError | None:
    """Its value is the median over the joints that are in view."""
    if not _tracked_joints(clip) or not clip["keypoints_visible"][t].any():
        return None
    seen = np.flatnonzero(clip["keypoints_visible"][t])
    sizes = _distances_px(clip, t)[seen]
    return FrameError(float(np.median(sizes)), clip["tracks"][t, seen], sizes, clip["keypoints"][t, seen])


def keypoint_errors_px(clip: Fields) -> list[float | None]:
    errors = [keypoint_error(clip, t) for t in range(len(clip["time"]))]
    return [error.value if error else None for error in errors]


def errors_by_keypoint_px(clip: Fields) -> list[float | None]:
    """Each keypoint's median over the frames that show it, without the frame at which its track starts."""
    errors: list[float | None] = []
    for joint in range(_tracked_joints(clip)):
        seen = clip["keypoints_visible"][:, joint].copy()
        seen[int(clip["queries"][joint, 0])] = False
        if seen.any():
            errors.append(rounded(np.median(_distances_px(clip, slice(None))[seen, joint])))
        else:
            errors.append(None)
    return errors
