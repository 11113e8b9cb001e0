"""Says what each track is on: the background, the agent, a moved object, or something that cannot be told."""

import cv2
import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.flow import length
from motionshards.geometry.masks import pixels_at
from motionshards.models.tracking.movers import Movers
from motionshards.schema.arrays import Array
from motionshards.schema.fields import AGENT, BACKGROUND, UNKNOWN
from motionshards.schema.objects import MAX_OBJECTS

_STRETCH_FRAMES = 9
_ON_MOVER = 0.8
_JITTER_PX = 1.5
_OWN_FRAMES = 3
_MOVED = 0.03
"""Before a fixed camera, a track that crosses this share of the picture is not on the background."""


def ids_and_roles(clip: Clip, frames: slice = slice(None)) -> tuple[Array, Array]:
    """The clip's masks and the role of each id. If they leave out the agent, it is added as the last id."""
    if "masks" not in clip.fields:
        return np.zeros(clip.rgb[frames].shape[:3], np.uint8), np.array([BACKGROUND], np.uint8)
    ids, roles = clip.fields["masks"][frames], [BACKGROUND, *clip.meta["object_roles"]]
    if clip.agent is not None and AGENT not in roles and len(roles) <= MAX_OBJECTS:
        ids = np.where((ids == 0) & clip.agent[frames], np.uint8(len(roles)), ids)
        roles.append(AGENT)
    return ids, np.array(roles, np.uint8)


def track_roles(
    clip: Clip, movers: Movers | None, queries: Array, xy: Array, visible: Array, confidence: Array
) -> Array:
    """(N,) uint8, for tracks at the stored size: the role of the mask under each query.

    A track that is on no mask and yet moves is UNKNOWN.
    """
    if not len(queries):
        return np.empty(0, np.uint8)
    ids, roles = ids_and_roles(clip)
    role = roles[pixels_at(ids, queries[:, 0], queries[:, 1:])]
    if movers is not None:
        moves = _on_movers(movers.at(xy, clip.size), confidence * visible, _extent_px(xy, visible))
        role[(role == BACKGROUND) & moves] = UNKNOWN
    elif clip.meta["mount"] == "fixed":
        # Later on, or once the agent has come over it, a track of the background may only have been dragged along.
        frames = np.arange(len(xy))[:, None]
        is_own = visible & (pixels_at(ids, frames, xy) == 0) & (np.abs(frames - queries[:, 0]) <= _OWN_FRAMES)
        role[(role == BACKGROUND) & (_extent_px(xy, is_own) > _MOVED * min(clip.size))] = UNKNOWN
    return role


def _on_movers(likelihood: Array, trust: Array, extent_px: Array) -> Array:
    """(N,) bool, from how likely each point is to be on a moving thing, and how far it is trusted. Both are (T,N)."""
    # A thing may move for only a part of the clip, so the stretch in which a track is most clearly on one decides.
    on_mover, total = (cv2.blur(each, (1, _STRETCH_FRAMES)) for each in (likelihood * trust, trust))
    moves = (on_mover > _ON_MOVER * np.maximum(total, 0.3 * total.max(axis=0))).any(axis=0)
    # Before a still camera, a point that stays where it is has only been crossed by a shadow or a reflection.
    stays = extent_px < _JITTER_PX
    if stays[~moves].sum() > 0.7 * (~moves).sum():
        moves &= ~stays
    return moves


def _extent_px(xy: Array, visible: Array) -> Array:
    """(N,): the diagonal of the box around each track's visible points."""
    seen = visible[..., None]
    sides = xy.max(axis=0, where=seen, initial=-np.inf) - xy.min(axis=0, where=seen, initial=np.inf)
    return length(np.maximum(sides, 0))
