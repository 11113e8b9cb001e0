"""The labels that wait until all of an episode's cameras are done. They are added as its samples are packed."""

from collections.abc import Mapping
from typing import Any

from motionshards.labels.quality.surfaces import camera_disagreement_mm
from motionshards.schema.scores import with_scores


def compare_cameras(probes: Mapping[str, str]) -> Mapping[str, Any]:
    """Takes the probes of clips that start at the same frame, and gives a JSON value for some. Both are by key."""
    return camera_disagreement_mm(probes)


def finished_meta(meta: Mapping[str, Any], comparison: Any) -> dict[str, Any]:
    """`comparison` is what `compare_cameras` gave for this sample, or None."""
    return with_scores(meta, {"camera_disagreement_mm": comparison})
