"""The segmenter's pass: follows objects through a whole camera, and gives each clip their masks."""

import itertools
from collections.abc import Iterator

import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.masks import carry_ids, resize_ids
from motionshards.labels.footage import Footage
from motionshards.labels.labeller import Labeller
from motionshards.labels.manipulation import with_objects
from motionshards.labels.objects.cost import expected_passes, segmenting_cost
from motionshards.labels.objects.following import Follower, KeyMasks, key_frames
from motionshards.labels.objects.outline import outline_of
from motionshards.labels.objects.prompting import automatic_prompts
from motionshards.labels.objects.survey import Named, survey
from motionshards.models.dis import DisFlow
from motionshards.models.interfaces import Segmenter
from motionshards.schema.arrays import Array, Size
from motionshards.schema.fields import ROLES
from motionshards.schema.findings import Findings
from motionshards.settings import Settings


def segment_camera(footage: Footage, model: Segmenter, settings: Settings) -> Findings:
    """The objects' names, and their masks on the key frames at the label size."""
    if footage.camera.objects.read_masks:
        return Findings()
    outline = outline_of(footage.camera, footage.clips, settings.segment_every or 1)
    left = expected = sum(frames for frames, _ in expected_passes(outline))

    def advance(frames: int) -> None:
        nonlocal left
        footage.on_progress(min(frames, left) / expected)
        left -= min(frames, left)

    def read(frames: Array) -> Iterator[Array]:
        return (frame.rgb for frame in footage.read(frames, outline.frame_size))

    flag, masks = f"--segmenter {settings.segmenter}", KeyMasks(footage.label_size)
    follower = Follower(model, flag, read, outline.frame_size, outline.key_frames, advance)
    if outline.prompts:
        follower.follow(outline.prompts, outline.size, masks)
        names, roles, source = list(outline.names), list(footage.camera.objects.roles), "prompts"
    else:
        prompted, source = automatic_prompts(footage, outline), "automatic"
        names, roles = [each.name for each in prompted], [ROLES[each.role] for each in prompted]
        if prompted:
            follower.follow([each.prompt for each in prompted], outline.size, masks)

    def read_masks(frames: Array, size: Size) -> Array:
        return np.stack([resize_ids(masks[frame], size) for frame in frames])

    found = survey(footage, Named(names, roles, read_masks, outline.key_frames))
    notes = {**found.notes, "count": len(names), "source": source}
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
