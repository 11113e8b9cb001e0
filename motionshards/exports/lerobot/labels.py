"""A camera's labels as features of each row. Which fields go along, and how, follows from their axes and kinds."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from motionshards.dataset.camera import Camera, StoredClip
from motionshards.errors import UsageError
from motionshards.exports.lerobot.slots import EMPTY, Slots
from motionshards.exports.options import ExportOptions
from motionshards.samples.joining import join
from motionshards.samples.sample import Sample
from motionshards.samples.tracks import drop_still_tracks
from motionshards.samples.worlds import without_world
from motionshards.schema.arrays import Array
from motionshards.schema.fields import (
    ADDED_FIELDS,
    CAMERA_POSE,
    INTRINSICS,
    LINKS,
    QUERIES,
    TRACKS,
    VISIBLE,
    Field,
    fields_of,
)

KNOWN, VALID, ROLE = "tracks_known", "_valid", "tracks_role"
_HELD_OTHERWISE = ("rgb", "time", "frame_index", QUERIES, LINKS)
Blanks = Mapping[str, tuple[Field, Array]]
"""Each field that goes along, with its unknown value for one frame, or for one track in one frame."""


def blanks_of(clips: Sequence[StoredClip], keypoints: int, objects: int) -> Blanks:
    """For the fields that any of these clips has, with room for this many keypoints and objects."""
    blanks = {}
    for name in sorted(frozenset().union(*{clip.fields for clip in clips}).difference(_HELD_OTHERWISE)):
        clip = next(clip for clip in clips if name in clip.fields)
        field = fields_of(clip.read()["meta"]).get(name)
        if field is None or field.type == "dict" or (field.axis in ("pair", "clip") and name != INTRINSICS):
            continue
        values, letters = clip.read(name)[name], field.shape.split(",")
        sides = zip(values.shape, itertools.chain(letters, itertools.repeat("")), strict=False)
        shape = [{"K": keypoints, "O": objects}.get(letter, side) for side, letter in sides if letter not in ("T", "N")]
        dtype = values.dtype if field.type == "any" else np.dtype(field.type)
        is_nan = dtype.kind == "f" and not field.is_dense and field.dimension("N") is None
        if 0 not in shape:
            blanks[name] = field, np.full(shape, np.nan if is_nan else 0, dtype)
    return blanks


def label_rows(
    camera: Camera, frames: Array, blanks: Blanks, keypoints: Sequence[str], options: ExportOptions
) -> Iterator[dict[str, Array]]:
    """The labels at each of these frames. One that the clip lacks, or has in a unit other than metres, is unknown."""

    def read(number: int, names: Sequence[str]) -> Sample:
        clip = drop_still_tracks(camera.read_clip(number, LINKS, *names), options.min_track_variance or 0)
        return clip if camera.clips[number].metric else without_world(clip, keep_scale=False)

    of_tracks = [name for name, (field, _) in blanks.items() if field.dimension("N") is not None]
    motions = [name for name, (field, _) in blanks.items() if field.kind == "motions"]
    slots, so_far, row = Slots(options.track_count), dict[str, Array](), 0
    first, start = camera.place(frames[0])
    for number in range(first, camera.place(frames[-1])[0] + 1):
        clip, own = read(number, list(blanks)), camera.own_frames(number)
        # A clip's motions count from its first frame, and these from the first row. A clip without any ends the chain.
        if number == first:
            so_far = {name: np.linalg.inv(clip[name][start]) for name in motions if name in clip}
        in_clip = {name: clip.pop(name) for name in motions if name in clip}
        chained = {name: in_clip[name] @ before for name, before in so_far.items() if name in in_clip}
        clip |= chained
        so_far = {name: values[-1] for name, values in chained.items()}
        if TRACKS not in clip:
            clip |= {TRACKS: np.zeros((len(own) + 1, 0, 2)), VISIBLE: np.zeros((len(own) + 1, 0), bool)}
        following = read(number + 1, of_tracks) if of_tracks and number + 1 < len(camera.clips) else None
        tracks = _with_futures(clip, following, of_tracks)
        slots.enter(tracks, len(tracks[KNOWN]) - tracks[KNOWN][::-1].argmax(axis=0), len(own))
        while row < len(frames) and frames[row] <= own[-1]:
            ahead = (frames[row : row + options.track_horizon + 1] - own[0]) // camera.stride
            labels = _of_frame(clip, ahead[0], blanks, keypoints)
            labels |= {name + "_step": _step(in_clip.get(name, ()), ahead, blanks[name][1]) for name in motions}
            if of_tracks:
                labels |= _of_slots(tracks, ahead, slots.at(ahead[0]), blanks, options.track_horizon)
            yield labels
            row += 1


def _step(motions: Any, ahead: Array, blank: Array) -> Array:
    """The motion from this row to the next, which is known even where an earlier clip has ended the chain."""
    step = blank.copy()
    if len(ahead) > 1 and ahead[1] < len(motions):
        found = motions[ahead[1]] @ np.linalg.inv(motions[ahead[0]])
        step[: len(found)] = found
    return step


def _with_futures(clip: Sample, following: Sample | None, names: Sequence[str]) -> Sample:
    """The clip's tracks, of which the linked ones go on through the following clip. KNOWN is where each one exists."""
    parts: list[Sample] = []
    for each in [clip, following] if following and TRACKS in following else [clip]:
        if each["meta"]["world"] != clip["meta"]["world"]:
            each = without_world(each, keep_scale=True)
        meta = {ADDED_FIELDS: {**each["meta"].get(ADDED_FIELDS, {}), KNOWN: "frame,track"}}
        part = {name: each[name] for name in (TRACKS, VISIBLE, LINKS, *names) if name in each}
        parts.append(part | {"meta": meta, KNOWN: np.ones(each[TRACKS].shape[:2], bool)})
    return join(parts, [len(part[TRACKS]) - 1 for part in parts], every_track=True)


def _of_frame(clip: Sample, t: int, blanks: Blanks, keypoints: Sequence[str]) -> dict[str, Array]:
    labels = {}
    for name, (field, blank) in blanks.items():
        if field.dimension("N") is not None:
            continue
        label = labels[name] = blank.copy()
        if name not in clip:
            continue
        values = clip[name][t] if field.axis == "frame" else clip[name]
        if field.dimension("K") is not None:
            label[list(map(keypoints.index, clip["meta"]["keypoint_names"]))] = values
        elif field.dimension("O") is not None:
            label[: len(values)] = values
        elif values.shape == label.shape:
            label[...] = np.nan_to_num(values) if field.is_dense else values
        else:
            raise UsageError(f"{name} has the shape {values.shape} in {clip['meta']['key']}, and {label.shape} before")
    if CAMERA_POSE in blanks:
        labels["world"] = np.array(clip["meta"]["world"], np.int32)
    return labels


def _of_slots(tracks: Sample, ahead: Array, chosen: Array, blanks: Blanks, horizon: int) -> dict[str, Array]:
    """The `chosen` tracks (K,) at the frames `ahead`, as (horizon + 1, K, ...). What is not known is zero."""
    ahead, filled = ahead[ahead < len(tracks[KNOWN])], np.flatnonzero(chosen != EMPTY)
    known = np.zeros((horizon + 1, len(chosen)), bool)
    known[: len(ahead), filled] = tracks[KNOWN][np.ix_(ahead, chosen[filled])]
    steps, slots = np.nonzero(known)
    labels = {KNOWN: known, ROLE: np.full(len(chosen), EMPTY, np.int8)}
    for name, (field, blank) in blanks.items():
        if field.axis == "track":
            labels.setdefault(name, np.zeros((len(chosen), *blank.shape), blank.dtype))
            if name in tracks:
                labels[name][filled] = tracks[name][chosen[filled]]
        elif field.dimension("N") is not None:
            label = labels[name] = np.zeros((*known.shape, *blank.shape), blank.dtype)
            if name in tracks:
                label[known] = tracks[name][ahead[steps], chosen[slots]]
            if field.kind == "world_points":
                is_finite = np.isfinite(label).reshape(*known.shape, -1).all(axis=-1)
                valid = labels[name + VALID] = known & is_finite & (name in tracks)
                label[~valid] = 0
    return labels
