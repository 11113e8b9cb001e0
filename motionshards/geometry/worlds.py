"""Puts clips whose poses were estimated apart into one world, through the frame that neighbours share."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from motionshards.schema.arrays import Array

_SAME_POINT_PX = 3.0
"""Each clip finds its own corners, so the same corner can be a few pixels apart in the two."""
_MIN_SHARED = 3


@dataclasses.dataclass(frozen=True)
class Similarity:
    """Takes one world into another: it multiplies lengths by `scale`, then applies the (4,4) rigid `motion`.

    Whatever is in a camera's axes, such as depth and scene flow, needs only to be multiplied by `scale`.
    """

    scale: float = 1.0
    motion: Array = dataclasses.field(default_factory=lambda: np.eye(4))

    def points(self, xyz: Array) -> Array:
        """(..., 3) points in the new world, with their type unchanged."""
        return (self.scale * xyz @ self.motion[:3, :3].T + self.motion[:3, 3]).astype(xyz.dtype)

    def poses(self, to_world: Array) -> Array:
        """(..., 4, 4) poses in the new world. They stay rigid."""
        scaled = np.array(to_world, float)
        scaled[..., :3, 3] *= self.scale
        return self.motion @ scaled


def join_worlds(
    earlier_pose: Array, later_pose: Array, earlier_points: Array | None = None, later_points: Array | None = None
) -> Similarity | None:
    """Takes a later clip's world into an earlier one's, given each one's (4,4) pose of the frame that they share.

    Without points, both are taken to have one scale. Otherwise the points, (N,3) rows of pixel x, pixel y and
    depth in that frame, give the ratio of the scales. The result is None if the frame has no pose in either
    clip, or if too few points are in both lists.
    """
    if not (np.isfinite(earlier_pose).all() and np.isfinite(later_pose).all()):
        return None
    scale = 1.0
    if earlier_points is not None and later_points is not None:
        apart_px = np.linalg.norm(earlier_points[:, None, :2] - later_points[None, :, :2], axis=-1)
        earlier, later = np.nonzero(apart_px < _SAME_POINT_PX)
        if len(earlier) < _MIN_SHARED:
            return None
        scale = float(np.median(earlier_points[earlier, 2] / later_points[later, 2]))
    return Similarity(scale, earlier_pose @ np.linalg.inv(Similarity(scale).poses(later_pose)))


def chain_worlds(
    cam_to_world: Sequence[Array], landmarks: Sequence[Mapping[str, Any] | None]
) -> list[Similarity | None]:
    """For consecutive clips of one camera, what takes each one's world into the first one's.

    Each clip gives its (T,4,4) poses, and its landmarks: None if it is in metres, else the points of its `first`
    and `last` frames as `join_worlds` takes them. Both lists are empty for a camera that stays in one place, whose
    clip holds no lengths and so fits any scale. The result is None from the first clip that cannot be joined.
    """
    chain: list[Similarity | None] = [Similarity()]
    has_lengths = [marks is None or bool(len(marks["first"]) or len(marks["last"])) for marks in landmarks]
    for index in range(1, len(cam_to_world)):
        before, earlier, later = chain[-1], landmarks[index - 1], landmarks[index]
        poses = cam_to_world[index - 1][-1], cam_to_world[index][0]
        if before is None:
            step = None
        elif (earlier is None and later is None) or not (has_lengths[index] and any(has_lengths[:index])):
            step = join_worlds(*poses)
        elif earlier is None or later is None:
            step = None
        else:
            step = join_worlds(*poses, np.reshape(earlier["last"], (-1, 3)), np.reshape(later["first"], (-1, 3)))
        chain.append(before and step and Similarity(before.scale * step.scale, before.poses(step.motion)))
    return chain[: len(cam_to_world)]
