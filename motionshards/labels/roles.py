"""Says what each track is on: the background, the agent, or another thing that moves."""

import cv2
import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.flow import length
from motionshards.labels.agent import agent_odds, is_on_wrist
from motionshards.models.tracking.movers import Movers
from motionshards.schema.arrays import Array

BACKGROUND, AGENT, OBJECT = range(3)
_STRETCH_FRAMES = 9
_ON_MOVER = 0.8
_JITTER_PX = 1.5


def track_roles(clip: Clip, movers: Movers, queries: Array, xy: Array, visible: Array, confidence: Array) -> Array:
    """(N,) uint8, for tracks at the stored size."""
    if not len(queries):
        return np.empty(0, np.uint8)
    trust, on_wrist, extent_px = confidence * visible, is_on_wrist(clip), _extent_px(xy, visible)
    # A thing may move for only a part of the clip, so the stretch in which a track is most clearly on one decides.
    on_mover, total = (cv2.blur(each, (1, _STRETCH_FRAMES)) for each in (movers.at(xy, clip.size) * trust, trust))
    moves = (on_mover > _ON_MOVER * np.maximum(total, 0.3 * total.max(axis=0))).any(axis=0)
    # Before a still camera, a point that stays where it is has only been crossed by a shadow or a reflection.
    stays = length(extent_px) < _JITTER_PX
    if not on_wrist and stays[~moves].sum() > 0.7 * (~moves).sum():
        moves &= ~stays

    # A track is surest to be on its own thing near its query.
    nearness = trust / (1 + np.square((np.arange(len(xy))[:, None] - queries[:, 0]) / 6)) + 1e-9
    by_colour, by_place = (agent_odds(clip, xy) * nearness).sum(axis=1) / nearness.sum(axis=0)
    is_agent = by_colour + by_place > np.where(moves, 0, 1.5)
    if on_wrist:
        # A gripper's parts are in view throughout, and go no farther than its fingers do when they close.
        rides = (extent_px < np.multiply((0.5, 0.15), min(clip.size))).all(axis=1) & (visible.mean(axis=0) > 0.5)
        is_agent |= moves & rides & (by_colour > -0.5)
    return np.select([is_agent, moves], [AGENT, OBJECT], BACKGROUND).astype(np.uint8)


def _extent_px(xy: Array, visible: Array) -> Array:
    """(N,2): the width and height of the box around each track's visible points."""
    seen = visible[..., None]
    return np.maximum(xy.max(axis=0, where=seen, initial=-np.inf) - xy.min(axis=0, where=seen, initial=np.inf), 0)
