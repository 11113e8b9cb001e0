"""Looks through a camera at a low rate, a stretch at a time, and numbers what it finds for the whole episode."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from motionshards.labels.footage import Footage
from motionshards.labels.objects.following import KeyMasks
from motionshards.labels.objects.names import role_of
from motionshards.labels.skeleton import agent_reach
from motionshards.models.manipulation.between import ColourTally
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import pace_s
from motionshards.schema.fields import AGENT, OBJECT, UNKNOWN
from motionshards.schema.findings import Findings
from motionshards.schema.objects import MAX_OBJECTS

_PIXELS = 256 * 144
_RATE_HZ = 5
_FEWEST_KEYS = 12
"""A short episode is looked at more often, so as to have this many key frames."""
_MOST_KEYS = 150
"""Of one stretch, which bounds the memory."""


@dataclasses.dataclass(frozen=True)
class Named:
    """Objects that the user or a segmenter has outlined. The survey then looks only for the agent and their motion."""

    names: Sequence[str]
    roles: Sequence[str | None]
    """As the user has stated them, if at all."""
    read_masks: Callable[[Array, Size], Array]
    source: str


def working_size(size: Size) -> Size:
    scale = min(1, math.sqrt(_PIXELS / (size[0] * size[1])))
    return max(round(scale * size[0]), 1), max(round(scale * size[1]), 1)


def survey_frames(footage: Footage, among: Array | None = None) -> Array:
    """The key frames: source frames at about `_RATE_HZ`, with the first and the last."""
    frames = footage.frames if among is None else among
    seconds = (frames[-1] - frames[0]) * pace_s(footage.camera.time_s)
    stride = round(min((len(frames) - 1) / max(seconds * _RATE_HZ, 1), len(frames) / _FEWEST_KEYS))
    count = round((len(frames) - 1) / max(stride, 1)) + 1
    return frames[np.linspace(0, len(frames) - 1, count).round().astype(int)]


def _stretches(footage: Footage, keys: Array, size: Size) -> Iterator[tuple[Array, Array]]:
    """The key frames and pictures of each stretch. Neighbours share a frame."""
    ends = np.linspace(0, len(keys) - 1, math.ceil(len(keys) / _MOST_KEYS) + 1).round().astype(int)
    frames = footage.read(keys, size)
    pictures = [next(frames).rgb]
    for start, end in itertools.pairwise(ends):
        pictures = [pictures[-1], *(frame.rgb for frame in itertools.islice(frames, end - start))]
        yield keys[start : end + 1], np.stack(pictures)
    frames.close()


def survey(footage: Footage, named: Named | None = None, among: Array | None = None) -> Findings:
    """`among` are the only frames at which `named` has masks, if there are such.

    The masks in the findings are those that the survey made itself, and `found_roles` has the role of each id.
    """
    # This loads Numba, which planning a build has no use for.
    from motionshards.models.manipulation.finding import Told, find

    camera, size = footage.camera, working_size(footage.size)
    masks, tally = KeyMasks(size), None
    mounts, spans, roles = [], [], [AGENT]
    has_agent, last_seen = False, {}
    for keys, rgb in _stretches(footage, survey_frames(footage, among), size):
        given = named.read_masks(keys, size) if named else None
        told = Told(camera.mount, agent_reach(footage, keys, size), given, last_seen)
        found = find(rgb, keys * pace_s(camera.time_s), told)
        mounts.append(found.mount)
        has_agent |= bool(found.agent.any())
        ids, last_seen = found.agent.astype(np.uint8), {}
        for thing in found.things:
            id = thing.id
            if id is None:
                if len(roles) == MAX_OBJECTS:
                    continue
                roles.append(OBJECT if thing.is_sure else UNKNOWN)
                id = len(roles)
            spans += [(id, *span) for span in _spans(keys, thing.moving)]
            if not named:
                ids[thing.masks] = id
                last_seen[id] = thing.masks[-1]
        tally = tally or ColourTally(rgb)
        for key, each in zip(keys, ids, strict=True):
            masks[key] = each
        for t in range(0, len(keys), 2):
            tally.add(rgb[t], ids[t])

    assert tally
    roles = roles if has_agent or len(roles) > 1 else []
    notes = {"size": size, "found_roles": roles, "mount": max(mounts, key=mounts.count)}
    if named:
        notes |= {"object_names": list(named.names), "object_roles": _roles_of(named), "mask_source": named.source}
    else:
        notes |= {"object_names": _names(roles), "object_roles": roles, "mask_source": "found"}
    arrays = {"palette": tally.palette, "odds": tally.odds(len(roles)), "spans": np.array(spans, int).reshape(-1, 3)}
    return Findings(arrays, notes, masks.compressed)


def _roles_of(named: Named) -> list[int]:
    return [role_of(name, stated) for name, stated in itertools.zip_longest(named.names, named.roles)]


def _names(roles: Sequence[int]) -> list[str]:
    names = []
    for place, role in enumerate(roles):
        number = roles[: place + 1].count(role)
        names.append({AGENT: "agent", OBJECT: f"moved object {number}", UNKNOWN: f"doubtful object {number}"}[role])
    return names


def _spans(keys: Array, moving: Array) -> list[tuple[int, int]]:
    """The first and last source frame of each motion. It begins and ends somewhere within a step between keys."""
    spans = []
    for start, end in np.flatnonzero(np.diff(moving, prepend=False, append=False)).reshape(-1, 2):
        first = (keys[start] + keys[start + 1] + 1) // 2 if start else keys[0]
        last = (keys[end - 1] + keys[end] + 1) // 2 if end < len(moving) else keys[-1]
        spans.append((int(first), int(last)))
    return spans
