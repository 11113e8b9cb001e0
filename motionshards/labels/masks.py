"""Labels a clip with object masks. The first clip of a camera that comes by has the whole camera segmented."""

import contextlib
import dataclasses
import itertools
import threading
from typing import Any

import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.masks import carry_ids, resize_ids
from motionshards.labels.labeller import Labeller
from motionshards.labels.objects.cost import expected_passes
from motionshards.labels.objects.finding import find_objects
from motionshards.labels.objects.following import Follower, KeyMasks
from motionshards.labels.objects.recording import Recording
from motionshards.models.dis import DisFlow
from motionshards.models.interfaces import Segmenter
from motionshards.processes.isolation import ChildProcess
from motionshards.schema.arrays import Array
from motionshards.settings import Settings

_CAMERAS_KEPT = 16
"""Clips of several cameras arrive in turn when a runner puts a shuffle before the models."""


@dataclasses.dataclass(frozen=True)
class _Segmented:
    names: tuple[str, ...]
    source: str
    key_frames: Array
    masks: KeyMasks


class _Cameras(threading.local):
    """The cameras whose last clip has not come by yet. This only saves work: no result depends on it."""

    def __init__(self) -> None:
        self.by_key: dict[Any, tuple[_Segmented | Exception | None, int]] = {}


_cameras = _Cameras()


def _segment_camera(clip: Clip, model: Segmenter, settings: Settings) -> _Segmented:
    with contextlib.closing(ChildProcess()) as child:
        recording = Recording(clip, settings.segment_every or 1, child)
        outline, masks = recording.outline, KeyMasks(clip.label_size)
        left = expected = sum(frames for frames, _ in expected_passes(outline))

        def advance(frames: int) -> None:
            nonlocal left
            if clip.on_progress:
                clip.on_progress(min(frames, left) / expected)
            left -= min(frames, left)

        flag = f"--segmenter {settings.segmenter}"
        follower = Follower(model, flag, recording.read, outline.frame_size, outline.key_frames, advance)
        if outline.prompts:
            follower.follow(outline.prompts, outline.size, masks)
            return _Segmented(outline.names, "prompts", outline.key_frames, masks)
        return _Segmented(tuple(find_objects(recording, follower, masks)), "automatic", outline.key_frames, masks)


def _camera_of(clip: Clip, model: Segmenter, settings: Settings) -> _Segmented:
    """What an earlier clip of this camera found, a failure included; or else it segments the camera."""
    kept, key, rows = _cameras.by_key, (clip.episode, clip.camera, settings), clip.fields["frame_index"]
    found, next_frame = kept.pop(key, (None, 0))
    try:
        if found is None or rows[0] < next_frame:
            found = _segment_camera(clip, model, settings)
    except Exception as error:  # A plug-in may raise anything. The traceback would keep the clip alive.
        found = error.with_traceback(None)
    if isinstance(found, Exception) or rows[-1] != found.key_frames[-1]:
        kept[key] = found, rows[-1]
    if len(kept) > _CAMERAS_KEPT:
        del kept[next(iter(kept))]
    if isinstance(found, Exception):
        raise found
    return found


def _filled_in(clip: Clip, camera: _Segmented) -> Array:
    """(T,H,W) ids at the stored size. The flow is always the CPU's default, so --flow and --store change nothing."""
    rows, flow_model = clip.fields["frame_index"], DisFlow(Settings())
    ids = np.zeros(clip.rgb.shape[:3], np.uint8)
    keys = np.flatnonzero(np.isin(rows, camera.key_frames))
    for t in keys:
        ids[t] = resize_ids(camera.masks[rows[t]], clip.size)
    for start, end in itertools.pairwise(keys):
        first, last, rgb = camera.masks[rows[start]], camera.masks[rows[end]], clip.label_rgb[start : end + 1]
        if end - start > 1 and (first.any() or last.any()):
            flow = flow_model.flow(rgb)
            between = carry_ids(first, last, rgb, flow.forward, flow.backward)[1:-1]
            ids[start + 1 : end] = [resize_ids(each, clip.size) for each in between]
    return ids


def add_masks(clip: Clip, model: Segmenter, settings: Settings) -> Clip:
    """Adds `masks` and names the objects in `meta`, unless the clip has the user's own masks."""
    if "masks" in clip.fields:
        return clip
    camera = _camera_of(clip, model, settings)
    return clip.with_fields(masks=_filled_in(clip, camera)).with_meta(
        object_names=list(camera.names), mask_source=camera.source
    )


LABELLER = Labeller(
    name="masks",
    version=1,
    apply=add_masks,
    provides=("masks",),
    model="segmenter",
    settings=("segmenter", "segment_every", "segment_size", "precision", "compile"),
    why_off=lambda settings: "" if settings.segmenter else "there is no --segmenter",
    whole_episode=True,
)
