"""The scores past which a sample is suspect."""

from collections.abc import Mapping
from typing import Any

LIMITS = {"pose_error_px": 1.0, "keypoint_error_px": 10.0, "camera_disagreement_mm": 7.0}
"""Limits in pixels are for a shorter side of 224, and grow with a larger one."""


def with_scores(meta: Mapping[str, Any], scores: Mapping[str, float | None]) -> dict[str, Any]:
    """A sample's meta with `scores` added to its `quality`, and `quality_flags` naming those past their limit."""
    quality = {**meta["quality"], **scores}
    scale = max(1, min(meta["size"]) / 224)
    limits = {name: limit * scale if name.endswith("_px") else limit for name, limit in LIMITS.items()}
    flags = [name for name, limit in limits.items() if (quality.get(name) or 0) > limit]
    return {**meta, "quality": quality, "quality_flags": flags}
