"""Scores that tell, without ground truth, whether a sample's pictures, labels and calibration can be trusted.

Each is measured frame by frame from a sample's fields. The pages draw an error with the function that measured it.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.depth import resize_depth
from motionshards.geometry.flow import EVERY_PIXEL, landings, resize_flow
from motionshards.labels.labeller import Labeller
from motionshards.labels.quality import coverage, keypoints, poses
from motionshards.labels.quality.errors import Fields
from motionshards.labels.quality.pictures import picture_faults
from motionshards.labels.quality.surfaces import make_probe
from motionshards.schema.scores import FRAME_QUALITY, SCORES, reduced, rounded, with_scores

_MEASURES: Mapping[str, Callable[[Fields], Sequence[float | None]]] = {
    "valid_flow": coverage.valid_flow,
    "valid_depth": coverage.valid_depth,
    "visible_tracks": coverage.visible_tracks,
    "motion_px": coverage.motion_px,
    "pose_error_px": poses.pose_errors_px,
    "pose_jump_mm": poses.pose_jumps_mm,
    "keypoint_error_px": keypoints.keypoint_errors_px,
    "still_scene_flow_mm": coverage.still_scene_flow_mm,
    "lost_object_frames": coverage.lost_object_frames,
}
"""Each gives a score's values from the first frame on. Frames past the end of its list are unknown."""


def measure_frames(clip: Fields) -> dict[str, list[float | None]]:
    """For each score that is known in any frame, its value in every frame."""
    measured = {name: measure(clip) for name, measure in _MEASURES.items()} | picture_faults(clip)
    found = {}
    for name in measured:
        values = [rounded(value) for value in measured[name]]
        if any(value is not None for value in values):
            found[name] = values + [None] * (len(clip["time"]) - len(values))
    return found


def _all_fields(clip: Clip) -> dict[str, Any]:
    """With the flow and depth that were computed, so that a score is the same whether or not those are stored."""
    fields = {**clip.fields, "meta": clip.meta, "rgb": clip.rgb}
    if clip.depth_m is not None and "depth" not in fields:
        fields["depth"] = resize_depth(clip.depth_m, clip.size)
    if clip.flow is not None and "flow" not in fields:
        fields["flow"] = [resize_flow(pair, clip.size) for pair in clip.flow.forward]
        # Only the pose error of a clip without tracks reads more of it than a sample.
        read = coverage.SOME_PIXELS if "tracks" in fields else EVERY_PIXEL
        fields["flow_valid"] = np.zeros((len(clip.flow.forward), *clip.size[::-1]), bool)
        for valid, there, back in zip(fields["flow_valid"], fields["flow"], clip.flow.backward, strict=True):
            valid[read] = landings(there, resize_flow(back, clip.size), read)[2]
    return fields


def add_quality(clip: Clip) -> Clip:
    """Fills `meta["quality"]`; None is unknown. `camera_disagreement_mm` waits for the other cameras."""
    fields = _all_fields(clip)
    by_frame = measure_frames(fields)
    scores = {name: reduced(name, by_frame.get(name, ())) for name in SCORES}
    scores["missing_frames"] = rounded(clip.meta.get("missing_frames"))
    if "agent_found" in clip.meta:
        scores["no_agent"] = float(not clip.meta["agent_found"])
    meta = with_scores(clip.meta, scores) | {FRAME_QUALITY: by_frame}
    if by_keypoint := keypoints.errors_by_keypoint_px(fields):
        meta["keypoint_errors_px"] = by_keypoint
    return dataclasses.replace(clip, meta=meta, probe=make_probe(fields))


LABELLER = Labeller(
    name="quality", version=4, apply=lambda clip, model, settings: add_quality(clip), provides=("meta",)
)
