"""Chooses among a sample's tracks: by role, by confidence, and a fixed number of them."""

import dataclasses
import numbers
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np

from motionshards.arguments import share, whole_number
from motionshards.errors import UsageError
from motionshards.loaders.order import permutation
from motionshards.samples.sample import Sample
from motionshards.samples.tracks import take_tracks, with_blank_tracks
from motionshards.schema.arrays import Array
from motionshards.schema.fields import ROLES, UNKNOWN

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
        used = {"tracks_role": self.roles is not None, "tracks_confidence": self.min_confidence > 0}
        return [name for name in used if used[name]]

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
        if self.counts and not len(chosen):  # So that its shapes are every other view's.
            view["meta"]["track_index"] = [-1] * sum(self.counts)
            return with_blank_tracks(view, sum(self.counts))
        return view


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
