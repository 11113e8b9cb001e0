"""What each labeller was given and what it changed, as a sample records it so that a later build can reuse it."""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from motionshards.clip import Clip, Reused
from motionshards.dataset.keys import stable_hash
from motionshards.labels.table import labellers
from motionshards.schema.fields import FIELDS
from motionshards.settings import Settings

PROVENANCE = "provenance"
"""The key of `meta`: a list with an entry for each labeller that ran, in their order."""
_BY_WHAT_IS_STORED = ("split", "depth_source", "query_index", "object_names", "mask_source", "scene_flow_method")
"""Keys that a decoded clip's `meta` has or lacks by what else is wanted of it."""
_NOT_READ_BY_LABELLERS = ("store", "labeller", "image_format", "splits", "scene_flow_step")
_CARRIED = ("fields", "meta", "absent", "probe", "plan")
"""The parts of a Clip that a reused labeller can restore."""


def _digest(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _digest(each) for name, each in value.items()}
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    return value


def settings_read(name: str, settings: Settings) -> list[str]:
    """A user's labeller may read any setting, and so may one that labels a whole episode by other labellers' help."""
    row = labellers(settings)[name]
    if name in settings.labeller or row.whole_episode:
        return [each for each in settings.recorded() if each not in _NOT_READ_BY_LABELLERS]
    steps = (FIELDS[field].step for field in row.provides if field in FIELDS)
    return [*row.settings, *(step for step in steps if isinstance(step, str))]


def fingerprints(clip: Clip, settings: Settings, record: Mapping[str, Any], episode: Any) -> dict[str, str]:
    """For each labeller of a freshly decoded clip, a hash of all that decides its result.

    `record` is the job's. `episode` stands for the rest of the episode, as a JSON value.
    """
    assert clip.plan
    fields = dict(clip.fields)
    optional = {
        "right": _digest(clip.right),
        "recorded_depth": _digest(clip.depth_m),
        "recorded_scene_flow": _digest(fields.pop("scene_flow", None)),
        "queries": _digest(fields.pop("queries", None)),
        "masks": [_digest(fields.pop("masks", None)), clip.meta.get("object_names")],
    }
    pixels = [_digest(each) for each in {id(each): each for each in (clip.rgb, clip.label_rgb)}.values()]
    meta = {name: value for name, value in clip.meta.items() if name not in _BY_WHAT_IS_STORED}
    common = stable_hash(pixels, _digest(fields), meta, clip.baseline_m, clip.has_neighbours, clip.has_other_cameras)
    found: dict[str, str] = {}
    for name in clip.plan.labellers:
        row, reads = labellers(settings)[name], clip.plan.reads[name]
        found[name] = stable_hash(
            common,
            record["labellers"].get(name),
            record["models"].get(row.model),
            {each: getattr(settings, each) for each in settings_read(name, settings)},
            {each: value for each, value in optional.items() if each in reads or each in row.provides},
            [found[earlier] for earlier in found if reads.intersection(labellers(settings)[earlier].provides)],
            episode if row.whole_episode else None,
        )[:24]
    return found


def _changed(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    return sorted(name for name in after if name not in before or before[name] is not after[name])


def entry_of(name: str, before: Clip, after: Clip) -> dict[str, Any]:
    others = (field.name for field in dataclasses.fields(Clip) if field.name not in _CARRIED)
    return {
        "labeller": name,
        "inputs": before.fingerprints[name],
        "fields": _changed(before.fields, after.fields),
        "meta": _changed(before.meta, after.meta),
        "absent": {each: after.absent[each] for each in _changed(before.absent, after.absent)},
        "unstored": any(getattr(before, each) is not getattr(after, each) for each in others),
        **({"probe": after.probe} if after.probe != before.probe and after.has_other_cameras else {}),
    }


def restored(clip: Clip, reused: Reused) -> Clip:
    """The clip as the labeller would have left it, as far as any later step looks."""
    clip = clip.with_fields(**reused.fields).with_meta(**reused.meta)
    probe = reused.entry.get("probe", clip.probe)
    return dataclasses.replace(clip, absent={**clip.absent, **reused.entry["absent"]}, probe=probe)
