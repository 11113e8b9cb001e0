"""Finds the tracks that ride on a robot's links or in its gripper, and where in space they are.

Pixels are those of the working size throughout.
"""

import dataclasses

import numpy as np

from motionshards.geometry.camera import lift, project, transform
from motionshards.robots.fitting import Placed, Rig, Tolerance, place
from motionshards.robots.model import Robot
from motionshards.robots.pieces import Pieces
from motionshards.schema.arrays import Array

_SAMPLES = 12
_ON_A_LINK = Tolerance(noise_px=0.5, slack_m=0.006, weight=6.0, reach_m=0.025, share=0.25)
_NEAR_QUERY_S = 0.5
_EXACT_SHARE = 0.02
_MOVING_PX = 3.0
_STILL_ERROR_PX = 0.8
_MOST_ERROR_PX = 2.0
_MOST_OUTSIDE_M = 0.02
_HOLD_S = 0.8
_HELD_SHARE, _FEWEST_HELD = 0.6, 3
_HAND_REACH_M = 0.4
_MOST_DEPTH_DOUBT = 0.08


@dataclasses.dataclass(frozen=True)
class Tracks:
    xy: Array
    """(T,N,2)"""
    visible: Array
    """(T,N)"""
    query_frame: Array

    def take(self, columns: Array) -> "Tracks":
        return Tracks(self.xy[:, columns], self.visible[:, columns], self.query_frame[columns])

    def pieces(self, frames: slice = slice(None)) -> Pieces:
        """One for each track, from its visible points in these frames. The one nearest to its query comes first."""
        frame, count = np.zeros((self.xy.shape[1], _SAMPLES), np.int64), np.zeros(self.xy.shape[1], np.int64)
        for track, seen in enumerate(self.visible[frames].T):
            rows = np.arange(len(self.xy))[frames][seen]
            if len(rows):
                first = rows[np.abs(rows - self.query_frame[track]).argmin()]
                others = rows[rows != first]
                count[track] = min(len(rows), _SAMPLES)
                frame[track] = first
                frame[track, 1 : count[track]] = others[np.linspace(0, len(others) - 1, count[track] - 1).astype(int)]
        return Pieces(frame, self.xy[frame, np.arange(len(frame))[:, None]].astype(float), count)


def _place(robot: Robot | None, pieces: Pieces, link_to_cam: Array, intrinsics: Array) -> Placed:
    scale_px = np.maximum(_ON_A_LINK.share * pieces.motion_px, _MOST_ERROR_PX)
    return place(robot, pieces, scale_px, Rig(np.eye(4), intrinsics), link_to_cam, _ON_A_LINK)


def on_links(
    robot: Robot, link_to_cam: Array, intrinsics: Array, tracks: Tracks, step_s: float
) -> tuple[Array, Array, Array]:
    """For each track: its link or -1, its (N,3) point on that link, and whether its motion proves that it is there.

    Tracks drift, so only the frames near a query count, and the point lies on the query's own ray. A track that stays
    put where a link stays put is on that link, or on something before it.
    """
    apart = np.abs(np.arange(len(tracks.xy))[:, None] - tracks.query_frame)
    pieces = dataclasses.replace(tracks, visible=tracks.visible & (apart <= max(2, _NEAR_QUERY_S / step_s))).pieces()
    placed, motion_px = _place(robot, pieces, link_to_cam, intrinsics), pieces.motion_px
    allowed_px = np.maximum(_ON_A_LINK.share * motion_px, _STILL_ERROR_PX)
    fits = (placed.link >= 0) & (placed.error_px < allowed_px) & (np.abs(placed.outside_m) < _MOST_OUTSIDE_M)
    fits &= placed.behind_m < _MOST_OUTSIDE_M
    is_proven = fits & (motion_px > _MOVING_PX) & (pieces.count >= 4)
    is_proven &= placed.error_px < np.minimum(0.12 * motion_px, _MOST_ERROR_PX)
    to_cam = link_to_cam[pieces.frame[:, 0], placed.link]
    # A track that slides a little gives a worse depth than the link's shape does.
    is_exact = placed.error_px < _EXACT_SHARE * motion_px
    depth_m = np.where(is_exact, transform(to_cam, placed.point[:, None])[:, 0, 2], placed.surface_depth_m)[:, None]
    point = transform(np.linalg.inv(to_cam), lift(pieces.xy[:, :1], depth_m, intrinsics))[:, 0]
    return np.where(fits, placed.link, -1), point, is_proven


def _with_hand(hand_to_cam: Array, intrinsics: Array, pieces: Pieces) -> tuple[Placed, Array]:
    """The pieces' points in the hand's frame, and whether each piece moves as such a point near the hand would."""
    placed, motion_px = _place(None, pieces, hand_to_cam[:, None], intrinsics), pieces.motion_px
    fits = (placed.link >= 0) & (placed.error_px < np.clip(0.12 * motion_px, 0.3, 1.5)) & (pieces.count >= 4)
    return placed, fits & (np.linalg.norm(placed.point, axis=1) < _HAND_REACH_M)


def _holds(hand_to_cam: Array, intrinsics: Array, tracks: Tracks, step_s: float) -> list[slice]:
    """The spans of frames in which most of an object's tracks move with the hand."""
    frames, length = len(tracks.xy), max(5, round(_HOLD_S / step_s))
    held = np.zeros(frames, bool)
    for start in {*range(0, frames - length, length // 2), max(0, frames - length)}:
        pieces = tracks.pieces(slice(start, start + length))
        fits = _with_hand(hand_to_cam, intrinsics, pieces)[1] & (pieces.motion_px > _MOVING_PX / 2)
        if fits.sum() >= max(_FEWEST_HELD, _HELD_SHARE * (pieces.count >= 4).sum()):
            held[start : start + length] = True
    return [slice(*ends) for ends in np.flatnonzero(np.diff(held, prepend=False, append=False)).reshape(-1, 2)]


def in_hand(hand_to_cam: Array, intrinsics: Array, tracks: Tracks, step_s: float) -> Array:
    """(T,N,3) the tracks of one object in the hand's frame, while they move rigidly with it; NaN at other times."""
    points = np.full((*tracks.visible.shape, 3), np.nan)
    for span in _holds(hand_to_cam, intrinsics, tracks, step_s):
        pieces = tracks.pieces(span)
        placed, fits = _with_hand(hand_to_cam, intrinsics, pieces)
        # The depth comes from how far the point travels in the picture, so a short way says little.
        fits &= placed.error_px + 0.2 < _MOST_DEPTH_DOUBT * pieces.motion_px
        expected = project(transform(hand_to_cam[span], placed.point), intrinsics)
        strays = tracks.visible[span] & (np.linalg.norm(expected - tracks.xy[span], axis=-1) > _MOST_ERROR_PX)
        points[span] = np.where((fits & ~strays)[..., None], placed.point, np.nan)
    return points
