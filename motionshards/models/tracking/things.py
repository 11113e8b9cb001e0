"""Recovers lost points from the masks of the things that they are on."""

import dataclasses

import numpy as np

from motionshards.geometry.flow import sample
from motionshards.geometry.masks import pixels_at
from motionshards.models.tracking.confidence import pixel_scale
from motionshards.models.tracking.outlines import follow_outline
from motionshards.models.tracking.patches import PAD, align_all, centre_colours
from motionshards.models.tracking.points import Footage
from motionshards.models.tracking.poses import as_pairs
from motionshards.schema.arrays import Array

_AROUND = np.array([0, *np.exp(2j * np.pi * np.arange(8) / 8)])
_ON_MASK_PX = 1.5
_SURE, _CERTAIN = 0.85, 0.95
"""A point with the first confidence is where it says, or with the second if it has slid across its thing."""
_PROOF = 0.5
_FOUND = 0.3
"""A patch is found again at a mismatch under this, and under the share `_PROOF` of its distinctness."""
_SAME_COLOUR, _CLEARLY_BETTER, _OTHER_COLOUR = 30, 15, 70
"""In grey levels."""
_LEEWAY = 0.3
_LEAST_LEEWAY_PX = 3.0
"""A point may depart from where its thing carries it by a share of the thing's radius, or by this."""
_CARRIED, _FOUND_AGAIN = 0.3, 0.8
"""The confidence of a point that is only carried along, and of one whose patch is found where it was carried."""


@dataclasses.dataclass(frozen=True)
class Things:
    """What is known of the things in a clip."""

    ids: Array
    """(T,H,W) uint8 masks. They may be rough, and a thing may be missing from some frames."""
    is_agent: Array
    """(ids+1,) bool. The agent bends too much to carry points, and it is what covers the other things."""

    def under(self, frames: Array, xy: Array) -> Array:
        """The id at each place, which is complex. A thing that is close by counts before the agent or nothing."""
        ids = self._around(frames, xy)
        is_thing = (ids > 0) & ~self.is_agent[ids]
        return np.take_along_axis(ids, is_thing.argmax(axis=-1)[..., None], axis=-1)[..., 0]

    def shows(self, id: Array, frames: Array, xy: Array) -> Array:
        """Whether each place is on the mask of `id`, or close by."""
        id, frames = np.broadcast_to(id, xy.shape), np.broadcast_to(frames, xy.shape)
        is_on = pixels_at(self.ids, frames, as_pairs(xy)) == id
        if not is_on.all():
            off = ~is_on
            is_on[off] = (self._around(frames[off], xy[off]) == id[off, None]).any(axis=-1)
        return is_on

    def _around(self, frames: Array, xy: Array) -> Array:
        reach_px = _ON_MASK_PX * pixel_scale(self.ids.shape[:0:-1])
        return pixels_at(self.ids, frames[..., None], as_pairs(xy[..., None] + reach_px * _AROUND))


@dataclasses.dataclass(frozen=True)
class Followed:
    """Tracks (T,N), which are changed in place."""

    xy: Array
    """Complex."""
    visible: Array
    confidence: Array


class Recovery:
    """Points of one thing move together, so a point that is lost goes where the thing's outline takes it."""

    def __init__(self, things: Things, onwards: Footage, backwards: Footage) -> None:
        self._things, self._onwards, self._backwards = things, onwards, backwards
        self._paths: dict[int, tuple[Array, float]] = {}

    def recover(self, id: int, rows: Array, start: Array, patches: Array, tracks: Followed) -> None:
        """Changes the tracks `rows`, whose queries are on the thing `id` in the frames `start`."""
        if (tracks.confidence[:, rows] > _CERTAIN).all():
            return
        if id not in self._paths:
            self._paths[id] = follow_outline(
                self._things.ids, id, self._things.is_agent, self._onwards, self._backwards
            )
        maps, radius_px = self._paths[id]
        leeway_px = max(_LEEWAY * radius_px, _LEAST_LEEWAY_PX)
        inverses, frames = np.linalg.inv(maps), np.arange(len(maps))
        # Each point's place on its thing, and the directions of its patch there, as columns of x, y and 1 or 0.
        at_query = inverses[start[rows]] @ _columns(tracks.xy[start[rows], rows])
        for way in 1, -1:
            on_thing = at_query.copy()
            for t in frames[::way]:
                begun = (t - start[rows]) * way > 0
                if not begun.any():
                    continue
                moved = maps[t] @ on_thing[begun]
                anchored = self._settle(id, t, rows[begun], moved[:, 0] + 1j * moved[:, 1], leeway_px, patches, tracks)
                anchors = np.flatnonzero(begun)[anchored]
                on_thing[anchors, :, 0] = (inverses[t] @ _columns(tracks.xy[t, rows[anchors]]))[..., 0]

    def _settle(
        self, id: int, t: int, rows: Array, carried: Array, leeway_px: float, patches: Array, tracks: Followed
    ) -> Array:
        """Places the points in frame `t`, given their `carried` poses (M,3). Gives those whose places are sure."""
        things, frame, own_id = self._things, np.array(t), np.array(id)
        xy, visible, confidence = tracks.xy[t, rows], tracks.visible[t, rows], tracks.confidence[t, rows]
        on_mask, is_near = things.shows(own_id, frame, xy), np.abs(xy - carried[:, 0]) < leeway_px
        # On a plain thing that leaps, a point finds a place like its own, and only the thing's outline can tell.
        sure = visible & (confidence > np.where(on_mask & ~is_near, _CERTAIN, _SURE))
        if sure.all() or not (things.ids[t] == id).any():
            return sure & on_mask

        # A mask may be wrong, so it does not take a point from a place that has its colour to one that has not.
        image, colour = self._onwards.images[t], centre_colours(patches)[rows]
        tint, carried_tint = _tint(image, xy, colour), _tint(image, carried[:, 0], colour)
        fits_better = (tint < _SAME_COLOUR) & (tint + _CLEARLY_BETTER < carried_tint)
        holds = sure | (visible & fits_better)
        stays = holds | (visible & on_mask & is_near)
        xy = np.where(stays, xy, carried[:, 0])
        confidence = np.where(stays, confidence, _CARRIED)

        lost = np.flatnonzero(~sure)
        aligned = carried[lost]
        mismatch = align_all(image, patches, rows[lost], aligned, 3)
        is_found = mismatch < np.minimum(_PROOF * patches["distinctness"][rows[lost]], _FOUND)
        is_found &= np.abs(aligned[:, 0] - carried[lost, 0]) < leeway_px
        found = lost[is_found]
        xy[found], confidence[found] = aligned[is_found, 0], _FOUND_AGAIN

        on_mask = things.shows(own_id, frame, xy)
        shows = holds | (on_mask & (stays | (_tint(image, xy, colour) < _OTHER_COLOUR)))
        tracks.xy[t, rows], tracks.visible[t, rows] = xy, shows
        tracks.confidence[t, rows] = np.where(shows, confidence, 0.1 * confidence)
        sure[found] = True
        return sure & on_mask


def _tint(image: Array, xy: Array, colour: Array) -> Array:
    """In grey levels: how far the softened `image` is from each `colour` (M,3) at its place."""
    return np.abs(sample(image, as_pairs(xy) + PAD) - colour).mean(axis=1)


def _columns(xy: Array) -> Array:
    """(M,3,3): upright poses at `xy`, in the order of `Pose`, as homogeneous columns."""
    columns = np.tile(np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]]), (len(xy), 1, 1))
    columns[:, 0, 0], columns[:, 1, 0] = xy.real, xy.imag
    return columns
