"""What each labeller was given and what it changed, as a sample records it so that a later build can reuse it."""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from motionshards.clip import Clip, LabelPlan, Reused
from motionshards.hashing import stable_hash
from motionshards.labels.table import labellers
from motionshards.schema.fields import FIELDS
from motionshards.settings import Settings

PROVENANCE = "provenance"
"""The key of `meta`: a list with an entry for each labeller that ran, in their order."""
_META_OF_INPUT = {
    "recorded_depth": ("depth_source",),
    "recorded_scene_flow": ("scene_flow_method",),
    "queries": ("query_index",),
    "masks": ("object_names", "mask_source"),
}
"""Keys that a decoded clip's `meta` has only if that input is wanted. They count for the labellers that read it."""
HIDDEN_META = ("split",)
HIDDEN_SETTINGS = ("store", "labeller", "image_format", "splits", "scene_flow_step")
"""These say how samples are stored, so no built-in labeller's result may depend on them unless its row says so."""
_CARRIED = ("fields", "meta", "absent", "probe", "plan")
"""The parts of a Clip that a reused labeller can restore."""


def _digest(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _digest(each) for name, each in value.items()}
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    return value


def settings_read(name: str, settings: Settings) -> list[str]:
    """A user's labeller may read any setting. A pass sees clips as they are planned, so it reads those that do that."""
    rows = labellers(settings)
    if name in settings.labeller:
        return [each for each in settings.recorded() if each != "labeller"]
    read = list(rows[name].settings)
    for field in rows[name].provides:
        if field in FIELDS and isinstance(step := FIELDS[field].step, str):
            read.append(step)
    if rows[name].whole_episode:
        claimed = {each for row in rows.values() for each in row.settings}.union(HIDDEN_SETTINGS)
        read += [each for each in settings.recorded() if each not in claimed]
    return read


def _results_read(name: str, plan: LabelPlan, settings: Settings) -> list[str]:
    """The earlier labellers on whose results this one's may depend."""
    rows = labellers(settings)
    earlier = list(plan.labellers[: plan.labellers.index(name)])
    if name in settings.labeller:
        return earlier
    return [
        each
        for each in earlier
        if plan.reads[name].intersection(rows[each].provides)
        or each in plan.amended_by
        or (rows[each].whole_episode and rows[name].whole_episode)
    ]


def reading_beyond_the_clip(plan: LabelPlan, settings: Settings) -> set[str]:
    """The passes, and the labellers that depend on one. A fingerprint says nothing of the episode's other frames."""
    names: set[str] = set()
    for name in plan.labellers:
        if labellers(settings)[name].whole_episode or names.intersection(_results_read(name, plan, settings)):
            names.add(name)
    return names


def fingerprints(clip: Clip, settings: Settings, record: Mapping[str, Any]) -> dict[str, str]:
    """For each labeller of a freshly decoded clip, a hash of all that it can read. `record` is the job's."""
    assert clip.plan
    fields, meta = dict(clip.fields), dict(clip.meta)
    optional = {
        "right": [_digest(clip.right)],
        "recorded_depth": [_digest(clip.depth_m)],
        "recorded_scene_flow": [_digest(fields.pop("scene_flow", None))],
        "queries": [_digest(fields.pop("queries", None))],
        "masks": [_digest(fields.pop("masks", None))],
    }
    for name, keys in _META_OF_INPUT.items():
        optional[name] += [meta.pop(key, None) for key in keys]
    hidden = [meta.pop(key, None) for key in HIDDEN_META]
    pixels = [_digest(clip.rgb), None if clip.label_rgb is clip.rgb else _digest(clip.label_rgb)]
    camera = [_digest(clip.label_intrinsics), clip.baseline_m, clip.has_neighbours, clip.has_other_cameras]
    common = stable_hash(pixels, _digest(fields), meta, camera)
    found: dict[str, str] = {}
    for name in clip.plan.labellers:
        row = labellers(settings)[name]
        inputs: Any = [optional, hidden]
        if name not in settings.labeller:
            inputs = {each: optional[each] for each in optional if each in (*clip.plan.reads[name], *row.provides)}
        found[name] = stable_hash(
            common,
            inputs,
            record["labellers"].get(name),
            record["models"].get(row.model),
            record["calibration"] if row.whole_episode else None,
            {each: getattr(settings, each) for each in settings_read(name, settings)},
            [found[earlier] for earlier in _results_read(name, clip.plan, settings)],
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
