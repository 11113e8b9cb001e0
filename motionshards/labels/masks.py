"""The segmenter's pass: follows objects through a whole camera, and gives each clip their masks."""

import dataclasses
import itertools

import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.masks import carry_ids, resize_ids
from motionshards.labels.footage import Footage
from motionshards.labels.labeller import Labeller
from motionshards.labels.manipulation import with_objects
from motionshards.labels.objects.cost import expected_passes, segmenting_cost
from motionshards.labels.objects.following import Follower, KeyMasks, key_frames
from motionshards.labels.objects.prompting import automatic_objects
from motionshards.labels.objects.survey import Survey
from motionshards.media.frame_size import scaled_size
from motionshards.models.dis import DisFlow
from motionshards.models.interfaces import Segmenter
from motionshards.schema.arrays import Array, Size
from motionshards.schema.findings import Findings
from motionshards.settings import Settings

_FRAME_SIDE = "720"
"""The segmenter sees frames whose shorter side is at most this, whatever the stored size is."""


def segment_camera(footage: Footage, model: Segmenter, settings: Settings) -> Findings:
    """The objects' names, and their masks on the key frames at the label size."""
    camera, objects = footage.camera, footage.camera.objects
    if objects.read_masks:
        return Findings()
    keys, frame_size = key_frames(footage.clips, settings.segment_every or 1), scaled_size(camera.size, _FRAME_SIDE)
    left = expected = sum(frames for frames, _ in expected_passes(camera, keys))

    def advance(frames: int) -> None:
        nonlocal left
        footage.on_progress(min(frames, left) / expected)
        left -= min(frames, left)

    source, masks = "prompts", KeyMasks(footage.label_size)
    if not objects.prompts:
        source, objects = "automatic", automatic_objects(footage, keys)
    if objects.prompts:
        follower = Follower(model, f"--segmenter {settings.segmenter}", footage, frame_size, advance)
        follower.follow(objects.prompts, keys, masks)

    def read_masks(frames: Array, size: Size) -> Array:
        return np.stack([resize_ids(masks[frame], size) for frame in frames])

    found = Survey(footage, dataclasses.replace(objects, read_masks=read_masks), keys).findings()
    notes = {**found.notes, "count": len(objects.names), "source": source}
    return Findings({"spans": found.arrays["spans"]}, notes, masks.compressed)


def _filled_in(clip: Clip, masks: KeyMasks, every: int) -> Array:
    """(T,H,W) ids at the stored size. The flow is always the CPU's default, so --flow and --store change nothing."""
    rows, flow_model = clip.fields["frame_index"], DisFlow(Settings())
    ids = np.zeros(clip.rgb.shape[:3], np.uint8)
    keys = np.flatnonzero(np.isin(rows, key_frames([rows], every)))
    for t in keys:
        ids[t] = resize_ids(masks[rows[t]], clip.size)
    for start, end in itertools.pairwise(keys):
        first, last, rgb = masks[rows[start]], masks[rows[end]], clip.label_rgb[start : end + 1]
        if end - start > 1 and (first.any() or last.any()):
            flow = flow_model.flow(rgb)
            between = carry_ids(first, last, rgb, flow.forward, flow.backward)[1:-1]
            ids[start + 1 : end] = [resize_ids(each, clip.size) for each in between]
    return ids


def add_masks(clip: Clip, model: None, settings: Settings) -> Clip:
    """Adds `masks` and names the objects in `meta`, unless the clip has the user's own masks."""
    found = clip.findings["masks"]
    if not found.notes:
        return clip
    masks = _filled_in(clip, KeyMasks(clip.label_size, found.by_frame), settings.segment_every or 1)
    return with_objects(clip.with_fields(masks=masks), found, found.notes["count"], found.notes["source"])


LABELLER = Labeller(
    name="masks",
    version=2,
    apply=add_masks,
    provides=("masks", "object_moving"),
    requires=("found_objects",),
    model="segmenter",
    settings=("segmenter", "segment_every", "segment_size", "precision", "compile"),
    why_off=lambda settings: "" if settings.segmenter else "there is no --segmenter",
    look=segment_camera,
    forecast=segmenting_cost,
)
