"""Gives each row K of the tracks that it shows. A slot keeps its point from row to row while that is visible."""

import itertools

import numpy as np

from motionshards.geometry.tracks import track_variance
from motionshards.samples.sample import Sample
from motionshards.schema.arrays import Array
from motionshards.schema.fields import AGENT, BACKGROUND, LINKS, OBJECT, TRACKS, UNKNOWN, VISIBLE

EMPTY = -1
_FIRST_OBJECT = 4
"""A track's group is its role, but each object has a group of its own, from this number on."""


class Slots:
    """One camera's, which go through its clips in order."""

    def __init__(self, count: int) -> None:
        self._tracks = np.full(count, EMPTY)
        self._links = np.empty(0, np.int64)

    def enter(self, clip: Sample, known_until: Array, frames: int) -> None:
        """Moves on to the next clip, of whose rows the first `frames` are its own. Linked tracks keep their slots."""
        self._visible, count = clip[VISIBLE], len(known_until)
        links = clip.get(LINKS, np.full(count, -1))
        places = {link: track for track, link in enumerate(links.tolist()) if link >= 0}
        before = np.append(self._links, -1)[self._tracks].tolist()
        self._tracks, self._links = np.array([places.get(link, EMPTY) for link in before]), links

        roles = clip.get("tracks_role", np.full(count, BACKGROUND))
        self._groups = np.where(roles == OBJECT, _FIRST_OBJECT + clip.get("tracks_object", roles).astype(int), roles)
        # Whether a track stays visible must not decide, or the labels would hardly ever show one being hidden.
        motion = np.zeros(count) if "tracks_role" in clip else track_variance(clip[TRACKS], clip[VISIBLE])
        # Queries are stored by kind and row, so their own order would crowd the choice into one part of the picture.
        scattered = np.arange(count) * (np.sqrt(5) - 1) / 2 % 1
        self._order = np.lexsort([scattered, -known_until, -motion])
        # Slots are kept free for a thing that is hidden now and shows later in the clip.
        self._most_to_come = {}
        for group in np.unique(self._groups).tolist():
            shown = self._visible[:frames, self._groups == group].sum(axis=1)
            self._most_to_come[group] = np.maximum.accumulate(shown[::-1])[::-1]

    def at(self, t: int) -> Array:
        """(K,) the track in each slot at this frame of the clip, or EMPTY."""
        shown = np.append(self._visible[t], False)
        tracks = np.where(shown[self._tracks], self._tracks, EMPTY)
        held = self._groups[tracks[tracks != EMPTY]].tolist()
        waiting = self._order[shown[self._order] & ~np.isin(self._order, tracks)]
        queues = {group: iter(waiting[self._groups[waiting] == group]) for group in self._most_to_come}
        free = iter(np.flatnonzero(tracks == EMPTY))
        for group in self._turns(t)[: len(tracks)]:
            if group in held:
                held.remove(group)
            elif (slot := next(free, None)) is not None:
                tracks[slot] = next(queues[group], EMPTY)
        self._tracks = tracks
        return tracks

    def _turns(self, t: int) -> list[int]:
        """The groups in the order in which they get slots: the agent and an object by turns, and then the rest."""
        claims = {group: [group] * most[t] for group, most in self._most_to_come.items()}
        objects = _by_turns(*(own for group, own in claims.items() if group >= _FIRST_OBJECT))
        return _by_turns(claims.get(AGENT, []), objects) + claims.get(UNKNOWN, []) + claims.get(BACKGROUND, [])


def _by_turns(*queues: list[int]) -> list[int]:
    return [each for turn in itertools.zip_longest(*queues) for each in turn if each is not None]
