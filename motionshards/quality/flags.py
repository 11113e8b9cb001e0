"""The scores past which a sample is suspect."""

from collections.abc import Mapping, Sequence
from typing import Any

LIMITS = {"pose_error_px": 1.0, "keypoint_error_px": 10.0, "camera_disagreement_mm": 7.0, "missing_frames": 0.5}
"""Limits in pixels are for a shorter side of 224, and grow with a larger one."""


def limit_of(score: str, size: Sequence[int]) -> float:
    return LIMITS[score] * (max(1, min(size) / 224) if score.endswith("_px") else 1)


def with_scores(meta: Mapping[str, Any], scores: Mapping[str, float | None]) -> dict[str, Any]:
    """A sample's meta with `scores` added to its `quality`, and `quality_flags` naming those past their limit."""
    quality = {**meta["quality"], **scores}
    flags = [name for name in LIMITS if (quality.get(name) or 0) > limit_of(name, meta["size"])]
    return {**meta, "quality": quality, "quality_flags": flags}
