"""The pass that finds the camera's mount, the agent and the moved objects, and gives each clip their masks."""

import dataclasses
import itertools

import cv2
import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.masks import resize_ids
from motionshards.labels.footage import Footage
from motionshards.labels.labeller import Labeller
from motionshards.labels.objects.following import KeyMasks
from motionshards.labels.objects.survey import Survey
from motionshards.media.frame_size import scaled_size
from motionshards.models.manipulation.between import Between
from motionshards.schema.arrays import Array
from motionshards.schema.fields import AGENT, OBJECT
from motionshards.schema.findings import Findings
from motionshards.schema.objects import Objects
from motionshards.settings import Settings

_MASK_SIDE = "256"
"""The masks' edges are fitted to pictures whose shorter side is at most this."""
_OUTCOMES = {True: "found", False: "not found"}


def look(footage: Footage, model: None, settings: Settings) -> Findings:
    """The user's boxes and points are followed here, unless a segmenter will do that."""
    objects = footage.camera.objects
    is_named = objects.read_masks or (objects.prompts and not settings.segmenter)
    return Survey(footage, objects if is_named else Objects(), footage.frames).findings()


def found_masks(clip: Clip, found: Findings) -> Array:
    """(T,H,W) ids at the stored size. A frame's ids depend on no other frame of the clip."""
    masks, rows = KeyMasks(tuple(found.notes["size"]), found.by_frame), clip.fields["frame_index"]
    size, keys = scaled_size(clip.size, _MASK_SIDE), sorted(found.by_frame)
    travelling = {id for id, role in enumerate(found.notes["roles"], 1) if role != AGENT}
    ids = np.zeros(clip.rgb.shape[:3], np.uint8)
    for start, end in itertools.pairwise([*keys, keys[-1] + 1]):
        frames = np.flatnonzero((rows >= start) & (rows < end))
        if not len(frames):
            continue
        between = Between(masks[start], masks[end], found.arrays["palette"], found.arrays["odds"], travelling)
        for t in frames:
            rgb = clip.rgb[t] if size == clip.size else cv2.resize(clip.rgb[t], size, interpolation=cv2.INTER_AREA)
            ids[t] = resize_ids(between.ids(rgb, (rows[t] - start) / (end - start)), clip.size)
    return ids


def with_objects(clip: Clip, found: Findings, count: int, source: str) -> Clip:
    """Adds `object_moving`, and says in `meta` what the first `count` ids are, which are those of the clip's masks."""
    names, roles, rows = found.notes["names"][:count], found.notes["roles"][:count], clip.fields["frame_index"]
    moved = [id for id, role in enumerate(roles, 1) if role == OBJECT]
    moving = np.zeros((len(rows), len(moved)), bool)
    for id, first, last in found.arrays["spans"].tolist():
        if id in moved:
            moving[:, moved.index(id)] |= (rows >= first) & (rows <= last)
    has_agent = AGENT in roles or clip.agent is not None
    outcomes = {"agent": _OUTCOMES[has_agent], "object": _OUTCOMES[bool(moved)]}
    return clip.with_fields(object_moving=moving).with_meta(
        object_names=names,
        object_roles=roles,
        moved_objects=moved,
        mask_source=source,
        mount=found.notes["mount"],
        agent_found=has_agent,
        outcomes={**clip.meta.get("outcomes", {}), **outcomes},
    )


def add_objects(clip: Clip, model: None, settings: Settings) -> Clip:
    found = clip.findings["manipulation"]
    ids, roles, is_given = found_masks(clip, found), found.notes["roles"], "masks" in clip.fields
    if not (is_given or settings.segmenter):
        return with_objects(clip.with_fields(masks=ids), found, len(roles), "found")
    if AGENT in roles:
        clip = dataclasses.replace(clip, agent=ids == roles.index(AGENT) + 1)
    if is_given:
        return with_objects(clip, found, len(clip.meta["object_names"]), "given")
    return clip


LABELLER = Labeller(
    name="manipulation",
    version=1,
    apply=add_objects,
    provides=("found_objects", "masks", "object_moving"),
    settings=("segmenter",),
    look=look,
)
