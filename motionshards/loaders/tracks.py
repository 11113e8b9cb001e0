"""Chooses among a sample's tracks: by role, by confidence, and a fixed number of them."""

import dataclasses
import numbers
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np

from motionshards.dataset.filters import take_tracks
from motionshards.errors import UsageError
from motionshards.loaders.arguments import share, whole_number
from motionshards.loaders.layouts.clips import Sample
from motionshards.loaders.shuffling import permutation
from motionshards.schema.arrays import Array
from motionshards.schema.fields import ROLES, UNKNOWN, along, fields_of

Role = str | int
Roles = Role | Iterable[Role]
TrackCount = int | Mapping[Role, int]


def _role(role: Role) -> int:
    if role in ROLES:
        return ROLES.index(role)
    if isinstance(role, numbers.Integral) and 0 <= int(role) < len(ROLES):
        return int(role)
    raise UsageError(f"there is no role {role!r}; choose from: {', '.join(ROLES)}, or their numbers from 0 to 3")


@dataclasses.dataclass(frozen=True)
class TrackChoice:
    roles: frozenset[int] | None = None
    min_confidence: float = 0
    counts: tuple[int, ...] | None = None
    """How many tracks of each role a sample should give."""

    @classmethod
    def of(cls, roles: Roles | None, min_confidence: float, count: TrackCount | None) -> Self:
        """From a stream's arguments."""
        if isinstance(roles, str) or not isinstance(roles, Iterable | None):
            roles = [roles]
        allowed = None if roles is None else frozenset(map(_role, roles))
        if allowed == frozenset():
            raise UsageError(f"roles is empty; choose from: {', '.join(ROLES)}")
        counts = None if count is None else _counts(count, range(len(ROLES)) if allowed is None else sorted(allowed))
        return cls(allowed, share("min_confidence", min_confidence), counts)

    def __bool__(self) -> bool:
        return self != TrackChoice()

    @property
    def required(self) -> list[str]:
        """The fields without which a sample's tracks cannot be judged."""
        return ["tracks_role"] * (self.roles is not None) + ["tracks_confidence"] * (self.min_confidence > 0)

    def apply(self, view: Sample, seed: object) -> Sample:
        """The view with the chosen tracks, in their stored order. `meta["track_index"]` gives their places before."""
        if not self or "tracks" not in view:
            return view
        visible = view["tracks_visible"]
        keep = np.ones(visible.shape[1], bool)
        if self.roles is not None:
            keep &= np.isin(view["tracks_role"], list(self.roles))
        if self.min_confidence:
            total = view["tracks_confidence"].sum(axis=0, where=visible)
            keep &= total / visible.sum(axis=0, dtype=np.float32).clip(1) >= np.float32(self.min_confidence)
        chosen = np.flatnonzero(keep & visible.any(axis=0) if self.counts else keep)
        if self.counts and len(chosen):
            chosen = _drawn(chosen, view.get("tracks_role"), self.counts, seed)
        view = take_tracks(view, chosen)
        view["meta"].pop("role_counts", None)
        view["meta"]["track_index"] = chosen.tolist()
        return _blank(view, sum(self.counts)) if self.counts and not len(chosen) else view


def _counts(count: TrackCount, allowed: Iterable[int]) -> tuple[int, ...]:
    counts, allowed = [0] * len(ROLES), list(allowed)
    if isinstance(count, Mapping):
        for role, number in count.items():
            counts[_role(role)] += whole_number(f"the track_count of {role}", number, 0)
            if number and _role(role) not in allowed:
                raise UsageError(f"track_count asks for the role {role}, which roles leaves out")
    else:
        # Few clips have tracks of an unknown role, so those only make up for the others.
        allowed = [role for role in allowed if role != UNKNOWN] or allowed
        for place, role in enumerate(allowed):
            counts[role] = (whole_number("track_count", count, 1) + place) // len(allowed)
    whole_number("the sum of track_count", sum(counts), 1)
    return tuple(counts)


def _drawn(candidates: Array, roles: Array | None, counts: tuple[int, ...], seed: object) -> Array:
    """Other tracks, moving ones first, make up for a role that has too few. Tracks repeat only when all are taken."""
    order = candidates[permutation(len(candidates), seed, "tracks")]
    if roles is not None:
        wanted = np.zeros(len(order), bool)
        for role, count in enumerate(counts):
            wanted[np.flatnonzero(roles[order] == role)[:count]] = True
        order = order[np.lexsort((roles[order] == 0, ~wanted))]
    return np.sort(np.resize(order, sum(counts)))


def _blank(view: Sample, count: int) -> Sample:
    """A view without tracks is given `count` that are never visible, so that its shapes are every other view's."""
    fields = fields_of(view["meta"])
    for name, axis in along("N", fields).items():
        if name in view:
            shape = (*view[name].shape[:axis], count, *view[name].shape[axis + 1 :])
            view[name] = np.full(shape, fields[name].padding, view[name].dtype)
    view["meta"]["track_index"] = [-1] * count
    return view


def queries_at(view: Sample, frames: Array) -> Array:
    """Queries at these frames of the tracks. Where a frame is -1, the first frame that shows the track is taken."""
    t = np.where(frames >= 0, frames, view["tracks_visible"].argmax(axis=0))
    return np.column_stack([t, view["tracks"][t, np.arange(len(t))]]).astype(np.float32)
