"""How much of each frame has labels, and how much it moves. Dense fields are sampled, to keep this cheap."""

import numpy as np

from motionshards.geometry.flow import length
from motionshards.geometry.still_points import STILL_SHARE
from motionshards.labels.quality.errors import Fields

SOME_PIXELS = np.s_[3::7, 3::7]


def valid_flow(clip: Fields) -> list[float]:
    return [valid[SOME_PIXELS].mean() for valid in clip.get("flow_valid", ())]


def valid_depth(clip: Fields) -> list[float]:
    return [np.isfinite(depth_m[SOME_PIXELS]).mean() for depth_m in clip.get("depth", ())]


def visible_tracks(clip: Fields) -> list[float]:
    """Without tracks that are never visible, such as the slot of a keypoint that is out of view."""
    visible = clip.get("tracks_visible")
    if visible is None or not visible.any():
        return []
    return list(visible[:, visible.any(axis=0)].mean(axis=1))


def lost_object_frames(clip: Fields) -> list[float]:
    """Whether an object moves in a frame while none of its tracks is visible."""
    if not {"object_moving", "tracks_object"} <= clip.keys():
        return []
    lost = np.zeros(len(clip["time"]), bool)
    for number, moving in zip(clip["meta"]["moved_objects"], clip["object_moving"].T, strict=True):
        lost |= moving & ~clip["tracks_visible"][:, clip["tracks_object"] == number].any(axis=1)
    return lost.tolist()


def motion_px(clip: Fields) -> list[float | None]:
    """From each frame to the next, by the flow or else by the tracks."""
    if "flow" in clip:
        return [length(flow[SOME_PIXELS]).mean() for flow in clip["flow"]]
    if "tracks" not in clip:
        return []
    steps_px, seen = length(np.diff(clip["tracks"], axis=0)), clip["tracks_visible"][1:] & clip["tracks_visible"][:-1]
    return [steps[kept].mean() if kept.any() else None for steps, kept in zip(steps_px, seen, strict=True)]


def still_scene_flow_mm(clip: Fields) -> list[float | None]:
    """Scene flow made from boxes is zero on the background by construction, and so says nothing."""
    if "cam_to_world" not in clip or clip["meta"].get("scene_flow_method") not in ("stereo", "depth"):
        return []
    scores: list[float | None] = []
    for motion_m in clip.get("scene_flow", ()):
        lengths_m = np.linalg.norm(motion_m[SOME_PIXELS], axis=-1)
        known_m = np.sort(lengths_m[np.isfinite(lengths_m)])
        scores.append(1000 * known_m[int(STILL_SHARE * known_m.size)] if known_m.size else None)
    return scores
