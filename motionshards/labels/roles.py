"""Says what each track is on: the background, the agent, or another thing that moves."""

import cv2
import numpy as np

from motionshards.geometry.flow import length
from motionshards.labels.agent import agent_odds, is_on_wrist
from motionshards.models.tracking.movers import Movers
from motionshards.schema.arrays import Array
from motionshards.schema.clip import Clip

ROLES = ("background", "agent", "object")
BACKGROUND, AGENT, OBJECT = range(3)
P = dict(win=9, thr=0.5, floor=0.3, near=0.3, ag=0.5, agm=1.5)


def track_roles(clip: Clip, movers: Movers, queries: Array, xy: Array, visible: Array, confidence: Array) -> Array:
    """(N,) uint8, for tracks at the stored size."""
    if not len(queries):
        return np.empty(0, np.uint8)
    trust = confidence * visible
    on_mover = movers.at(xy, clip.size)
    # A thing may move for only a part of the clip, so the stretch in which a track is most clearly on one decides.
    window = 1, P["win"]
    sums = (cv2.blur(each, window, borderType=cv2.BORDER_REFLECT) for each in (on_mover * trust, trust))
    moves = (next(sums) / np.maximum(next(sums), P["floor"])).max(axis=0) > P["thr"]

    # A track is surest to be on its own thing near its query.
    nearness = trust / (1 + np.square((np.arange(len(xy))[:, None] - queries[:, 0]) / 6)) + 1e-9
    if (odds := agent_odds(clip, xy)) is not None:
        is_agent = np.average(odds, axis=0, weights=nearness) + P["agm"] * moves > 1 + P["ag"]
    else:
        is_agent = is_on_wrist(clip) & moves & _stays_put(xy, visible, min(clip.size))
    return np.select([is_agent, moves], [AGENT, OBJECT], BACKGROUND).astype(np.uint8)


def _stays_put(xy: Array, visible: Array, side_px: int) -> Array:
    """(N,): whether a track is in view for most of the clip and goes no farther than a closing finger does."""
    span = np.where(visible[..., None], xy, -np.inf).max(axis=0) - np.where(visible[..., None], xy, np.inf).min(axis=0)
    return (visible.mean(axis=0) > 0.5) & (span[:, 1] < 0.1 * side_px) & (length(span) < 0.5 * side_px)
