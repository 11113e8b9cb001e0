"""Each score of each camera, moment by moment, and where it is worst; and when its objects move."""

from typing import Any

from motionshards.dataset.camera import Camera
from motionshards.drawing.layers import moved_objects
from motionshards.drawing.playback import Playback
from motionshards.schema.scores import SCORES, weakness_of


def flags_of(playback: Playback, camera: Camera) -> dict[str, float]:
    """The worst stored value of each score that flags any of a camera's samples."""
    metas = playback.metas[camera]
    return dict(sorted((score, meta["quality"][score]) for meta in metas for score in meta.get("quality_flags", ())))


def _by_moment(playback: Playback, camera: Camera) -> dict[str, list[float | None]]:
    """A frame that two clips share has the worse of its two values."""
    by_frame: dict[str, dict[int, float]] = {}
    for number, clip in enumerate(camera.clips):
        for name, values in playback.frame_scores(camera, number).items():
            known = by_frame.setdefault(name, {})
            for frame, value in zip(clip.frame_index, values, strict=True):
                if value is not None:
                    known[frame] = max(value, known.get(frame, value), key=SCORES[name].badness)
    return {name: [known.get(frame) for frame in playback.frames[camera]] for name, known in by_frame.items()}


def timeline_of(playback: Playback) -> dict[str, Any]:
    """For each score that any frame has, `values[camera][moment]` and the `worst` of those; and the `weakest` score."""
    cameras, moments, scores = [_by_moment(playback, camera) for camera in playback.cameras], len(playback.times), {}
    for name, score in SCORES.items():
        if any(name in camera for camera in cameras):
            values = [camera.get(name, [None] * moments) for camera in cameras]
            camera, moment = divmod(score.worst_of([value for row in values for value in row]), moments)
            scores[name] = {"values": values, "worst": {"camera": camera, "moment": moment}}
    weakest = max(weakness_of(meta, among=scores) for metas in playback.metas.values() for meta in metas).score
    objects = [moved_objects(playback, camera, playback.frames[camera]) for camera in playback.cameras]
    return {"scores": scores, "weakest": weakest or next(iter(scores), None), "objects": objects}
