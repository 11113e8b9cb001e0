"""Looks through a camera at a low rate, a stretch at a time, and numbers what it finds for the whole episode."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator

import numpy as np

from motionshards.geometry.masks import ids_in
from motionshards.labels.footage import Footage
from motionshards.labels.objects.following import KeyMasks, resize_prompt
from motionshards.labels.objects.roster import Roster
from motionshards.labels.skeleton import agent_reach
from motionshards.models.manipulation import regions
from motionshards.models.manipulation.between import ColourTally
from motionshards.models.manipulation.records import Found, Seed, Told
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import pace_s
from motionshards.schema.fields import AGENT
from motionshards.schema.findings import Findings
from motionshards.schema.objects import Objects

_PIXELS = 256 * 144
_RATES_HZ = 3, 5
"""The lower rate is for an episode that the higher one would not fit into one stretch."""
_FEWEST_KEYS = 12
"""A short episode is looked at more often, so as to have this many key frames."""
_MOST_KEYS = 160
"""Of one stretch, which bounds the memory."""
_FEWEST_KEYS_TO_HALVE = 20
_SAME_LOOK = 30
"""RGB levels within which a resting thing's pixel keeps its colour."""


def _working_size(footage: Footage) -> Size:
    """The stored frames serve, which saves decoding again, unless they have lost too much of a good recording."""
    size = footage.size
    if math.prod(size) < 0.4 * _PIXELS and math.prod(footage.camera.size) >= _PIXELS:
        size = footage.camera.size
    scale = min(1, math.sqrt(_PIXELS / (size[0] * size[1])))
    return max(round(scale * size[0]), 1), max(round(scale * size[1]), 1)


def _key_frames(frames: Array, frame_s: float) -> Array:
    """Some of the source `frames`, at a low rate, with the first and the last."""
    seconds = (frames[-1] - frames[0]) * frame_s
    wanted = np.clip(0.9 * _MOST_KEYS, *np.multiply(_RATES_HZ, seconds))
    stride = round(min((len(frames) - 1) / max(wanted, 1), len(frames) / _FEWEST_KEYS))
    count = round((len(frames) - 1) / max(stride, 1)) + 1
    return frames[np.linspace(0, len(frames) - 1, count).round().astype(int)]


def _grips(footage: Footage) -> Array | None:
    """For each source frame, whether a gripper's signal is away from its first value. Its sign differs by robot."""
    for signals in footage.camera.state, footage.episode.state, footage.episode.action:
        for name, values in signals.items():
            is_level = "gripper" in name.lower() and "velocity" not in name.lower()
            if is_level and values.size == len(footage.camera.time_s) and values.dtype.kind in "biuf":
                away = np.abs(values.ravel().astype(float) - values.flat[0])
                return away > 0.25 * away.max()
    return None


class Survey:
    """If any objects are `named`, by the user or a segmenter, then no others are sought.

    `frames` are the source frames that may be looked at, and for which any given masks can be read.
    """

    def __init__(self, footage: Footage, named: Objects, frames: Array) -> None:
        self._footage, self._named, self._size = footage, named, _working_size(footage)
        self._roster = Roster.of(named.names, named.roles)
        self._frame_s, self._grips = pace_s(footage.camera.time_s), _grips(footage)
        self._prompts = [
            dataclasses.replace(
                resize_prompt(prompt, footage.camera.size, self._size),
                frame=int(frames[np.abs(frames - prompt.frame).argmin()]),
            )
            for prompt in named.prompts
            if not named.read_masks and self._roster.roles[prompt.id - 1] != AGENT
        ]
        self._keys = np.union1d(_key_frames(frames, self._frame_s), [each.frame for each in self._prompts]).astype(int)
        self._masks = KeyMasks(self._size)
        self._mounts: list[str | None] = []
        self._spans: list[tuple[int, int, int]] = []
        self._seeds: list[Seed] = []
        self._latecomers: list[tuple[int, int, Array, Array]] = []
        """The id, first key frame, pixels and colours of each object that was not found in the first stretch."""

    def findings(self) -> Findings:
        """Their masks are those that the survey made itself, so they leave out any that were given."""
        tally = None
        for keys, rgb in self._stretches():
            self._look_at(keys, rgb)
            tally = tally or ColourTally(rgb)
            for key, frame in zip(keys[::2], rgb[::2], strict=True):
                tally.add(frame, self._masks[key])
        assert tally
        self._add_latecomers()
        roster, mounts = self._roster, [mount for mount in self._mounts if mount]
        notes = {
            "size": self._size,
            "names": roster.names,
            "roles": roster.roles,
            "mount": max(mounts, key=mounts.count, default=None),
        }
        spans = np.array(self._spans, int).reshape(-1, 3)
        arrays = {"palette": tally.palette, "odds": tally.odds(len(roster.roles)), "spans": spans}
        return Findings(arrays, notes, self._masks.compressed)

    def _stretches(self) -> Iterator[tuple[Array, Array]]:
        """The key frames and pictures of each stretch. Neighbours share a frame."""
        keys = self._keys
        ends = np.linspace(0, len(keys) - 1, math.ceil(len(keys) / _MOST_KEYS) + 1).round().astype(int)
        with contextlib.closing(self._footage.read(keys, self._size)) as frames:
            pictures = [next(frames).rgb]
            for start, end in itertools.pairwise(ends):
                pictures = [pictures[-1], *(frame.rgb for frame in itertools.islice(frames, end - start))]
                yield keys[start : end + 1], np.stack(pictures)

    def _look_at(self, keys: Array, rgb: Array) -> None:
        # This loads Numba, which planning a build has no use for.
        from motionshards.models.manipulation.finding import find

        found = find(rgb, keys * self._frame_s, self._told(keys, rgb), len(keys) >= _FEWEST_KEYS_TO_HALVE)
        if found:
            self._record(keys, rgb, found)
            return
        middle = len(keys) // 2
        self._look_at(keys[: middle + 1], rgb[: middle + 1])
        self._look_at(keys[middle:], rgb[middle:])

    def _told(self, keys: Array, rgb: Array) -> Told:
        from motionshards.models.manipulation.outlines import pointed_out

        seeds = {seed.id: seed for seed in self._seeds}
        for prompt in reversed(self._prompts):
            if prompt.frame in keys:
                t = keys.tolist().index(prompt.frame)
                seeds[prompt.id] = Seed(prompt.id, t, pointed_out(rgb[t], prompt.points, prompt.box))
        ids = None
        if self._named.read_masks:
            is_object = np.array([False, *(role != AGENT for role in self._roster.roles)])
            ids = self._named.read_masks(keys, self._size)
            ids = ids * is_object[ids]
        # A wrist camera looks like a fixed one while the arm rests.
        mount = self._footage.camera.mount or ("wrist" if "wrist" in self._mounts else None)
        return Told(
            mount,
            reach=agent_reach(self._footage, keys, self._size),
            grips=None if self._grips is None else self._grips[keys],
            ids=ids,
            seeds=list(seeds.values()),
            seeks_objects=not (self._named.read_masks or self._prompts),
        )

    def _record(self, keys: Array, rgb: Array, found: Found) -> None:
        self._mounts.append(found.mount)
        ids = np.zeros(found.agent.shape, np.uint8)
        if found.agent.any():
            ids[found.agent] = self._roster.agent_id()
        in_sight = {thing.id for thing in found.things if thing.id and thing.masks.any()}
        for thing in found.things:
            if not thing.masks.any():
                continue
            id = thing.id or self._roster.object_id(thing.is_sure, rgb[thing.masks].mean(axis=0), in_sight)
            in_sight.add(id)
            self._spans += [(id, *span) for span in _spans(keys, thing.moving)]
            ids[thing.masks] = 0 if self._named.read_masks else id
            if keys[0] > self._keys[0] and id not in (seed.id for seed in self._seeds) and (ids[0] == id).any():
                pixels = np.flatnonzero(ids[0] == id)
                self._latecomers.append((id, keys[0], pixels, rgb[0].reshape(-1, 3)[pixels]))
        for key, each in zip(keys, ids, strict=True):
            self._masks[key] = each
        self._seeds = [Seed(id, 0, ids[-1] == id) for id in ids_in(ids[-1]) if id in in_sight]

    def _add_latecomers(self) -> None:
        """An object also gets its mask in the earlier frames that show it lying at the same place."""
        keys = self._keys[self._keys < max((first for _, first, _, _ in self._latecomers), default=0)]
        if not len(keys):
            return
        with contextlib.closing(self._footage.read(keys, self._size)) as frames:
            for key, frame in zip(keys, frames, strict=True):
                ids = self._masks[key].copy()
                for id, first, pixels, colours in self._latecomers:
                    same = np.abs(frame.rgb.reshape(-1, 3)[pixels] - colours.astype(int)).max(axis=1) < _SAME_LOOK
                    if key < first and same.mean() > 0.6 and not (ids == id).any():
                        ids.flat[pixels[same]] = id
                self._masks[key] = ids


def _spans(keys: Array, moving: Array) -> Iterator[tuple[int, int]]:
    """The first and last source frame of each motion. It begins and ends somewhere within a step between keys."""
    for start, end in regions.runs(moving):
        first = (keys[start] + keys[start + 1] + 1) // 2 if start else keys[0]
        last = (keys[end - 1] + keys[end] + 1) // 2 if end < len(moving) else keys[-1]
        yield int(first), int(last)
