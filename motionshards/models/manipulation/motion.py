"""Says when a thing moves on a stage."""

import cv2
import numpy as np

from motionshards.models.manipulation import regions
from motionshards.models.manipulation.camera_motion import Step
from motionshards.models.manipulation.outlines import box_around
from motionshards.models.manipulation.stage import Stage
from motionshards.schema.arrays import Array

_SHIFTS = np.array([(x, y) for reach in (1, 2, 4) for x in (-reach, 0, reach) for y in (-reach, 0, reach) if x or y])
_WORST = 40
"""A pixel that differs by more than this is covered, and counts for no more."""
_SHORTEST_REST_S = 0.5
_SHORTEST_MOVE_PX = 3


def _has_moved(stage: Stage, masks: Array, first: int, second: int) -> bool:
    """Whether the thing of one frame lies elsewhere in another. Being covered in part is not moving."""
    if not masks[first].any():
        return False
    common = (masks[first] & masks[second]).sum()
    if common < 0.5 * min(masks[first].sum(), masks[second].sum()):
        return True
    box = box_around(masks[first], 6)
    before = stage.lab[first][box]
    after = cv2.copyMakeBorder(stage.lab[second][box], 4, 4, 4, 4, cv2.BORDER_REPLICATE)
    y, x = np.nonzero(regions.grown(masks[first][box], 1))
    y, x = y[:: len(y) // 300 + 1], x[:: len(x) // 300 + 1]
    shifts = np.concatenate([[(0, 0)], _SHIFTS]) + 4
    apart = np.abs(after[y + shifts[:, 1:], x + shifts[:, :1]] - before[y, x].astype(np.int16)).sum(axis=-1)
    misfits = np.minimum(apart, _WORST).mean(axis=1)
    if not stage.is_fixed:  # The frames are laid over each other only to about a pixel.
        misfits[0] = misfits[:9].min()
    return bool(
        misfits[1:].min() < misfits[0] - 0.5 or (misfits[0] > 0.6 * _WORST and common < 0.7 * masks[second].sum())
    )


def moving_steps(stage: Stage, masks: Array) -> Array:
    """(T-1,) bool: whether the thing of `masks`, (T,H,W) bool, moves from each frame to the next."""
    moving, areas = np.zeros(len(masks) - 1, bool), masks.sum(axis=(1, 2))
    shown = np.flatnonzero(areas > 0.25 * np.quantile(areas, 0.8))
    if len(shown) < 2:
        return moving
    # Each frame is held against the one in which the thing came to rest, so that a slow motion adds up.
    rest = earlier = shown[0]
    for t in shown[1:]:
        if _has_moved(stage, masks, rest, t) and (rest == earlier or _has_moved(stage, masks, max(rest, t - 5), t)):
            moving[earlier:t], rest = True, t
        earlier = t
    for start, end in regions.runs(~moving):
        if start and end < len(moving) and stage.time_s[end] - stage.time_s[start] <= _SHORTEST_REST_S:
            moving[start:end] = True
    for start, end in regions.runs(moving):
        if masks[start].any() and masks[end].any() and end - start < 3:
            travel_px = np.linalg.norm(regions.centre(masks[end]) - regions.centre(masks[start]))
            moving[start:end] = travel_px > _SHORTEST_MOVE_PX
    return moving


def moving_past(masks: Array, steps: list[Step]) -> Array:
    """The same off a stage: whether the thing departs from the scene's motion by more than parallax would."""
    moving = np.zeros(len(steps), bool)
    for t, step in enumerate(steps):
        if masks[t].any() and masks[t + 1].any():
            if_still = cv2.perspectiveTransform(regions.centre(masks[t])[None, None], step.homography).ravel()
            moving[t] = np.linalg.norm(regions.centre(masks[t + 1]) - if_still) > 1.5 + 0.5 * step.travel_px
    return moving
