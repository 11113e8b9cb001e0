"""Says when a thing moves on a stage."""

import itertools

import cv2
import numpy as np

from motionshards.geometry.masks import centre
from motionshards.models.manipulation import regions
from motionshards.models.manipulation.camera_motion import Step
from motionshards.models.manipulation.colours import log_ratio, shares
from motionshards.models.manipulation.outlines import box_around
from motionshards.models.manipulation.stage import Stage
from motionshards.schema.arrays import Array

_SHIFTS = np.array([(x, y) for reach in (1, 2, 4) for x in (-reach, 0, reach) for y in (-reach, 0, reach)])
_WORST = 40
"""A pixel that differs by more than this is covered, and counts for no more."""
_SHORTEST_REST_S = 0.65
_LONGEST_HOVER_S = 1.5
_LONGEST_SPILL_S = 0.45
"""A longer spill is more often a gripper of the thing's colour that comes near."""
_SHORTEST_MOVE_PX = 3


def _shift_px(stage: Stage, masks: Array, first: int, second: int) -> int:
    """About how far the thing of one frame lies from there in another, up to 4. Being covered is not moving."""
    common = np.count_nonzero(masks[first] & masks[second])
    if common < 0.5 * min(np.count_nonzero(masks[first]), np.count_nonzero(masks[second])):
        return 4
    box = box_around(masks[first], 6)
    after = cv2.copyMakeBorder(stage.lab[second][box], 4, 4, 4, 4, cv2.BORDER_REPLICATE)
    y, x = np.nonzero(regions.grown(masks[first][box], 1))
    y, x = y[:: len(y) // 200 + 1], x[:: len(x) // 200 + 1]
    apart = after[y + 4 + _SHIFTS[:, 1:], x + 4 + _SHIFTS[:, :1]] - stage.lab[first][box][y, x].astype(np.int16)
    misfits = np.minimum(np.abs(apart).sum(axis=-1), _WORST).mean(axis=1)
    if misfits.min() > 0.6 * _WORST and common < 0.7 * np.count_nonzero(masks[second]):
        return 4
    reach_px = np.abs(_SHIFTS).max(axis=1)
    return int(reach_px[misfits < misfits.min() + 0.5].min())


def moving_steps(stage: Stage, masks: Array, agent: Array) -> Array:
    """(T-1,) bool: whether the thing of `masks`, (T,H,W) bool, moves from each frame to the next."""
    moving, areas = np.zeros(len(masks) - 1, bool), masks.sum(axis=(1, 2))
    shown = np.flatnonzero(areas > 0.12 * np.quantile(areas, 0.8))
    # Each frame is held against the one in which the thing came to rest, so that a slow motion adds up.
    rest, has_moved = int(shown.min(initial=len(masks))), False
    for earlier, t in itertools.pairwise(shown.tolist()):
        # It takes more to start than to go on, since the grasp nudges a thing, and a head's frames fit only roughly.
        goes_on = has_moved and stage.is_fixed and stage.time_s[t] - stage.time_s[rest] <= 2 * _SHORTEST_REST_S
        if _shift_px(stage, masks, rest, t) >= (1 if goes_on else 2):
            moving[earlier:t], rest, has_moved = True, t, True
    for start, end in regions.runs(~moving):
        if start and end < len(moving) and stage.time_s[end] - stage.time_s[start] <= _SHORTEST_REST_S:
            moving[start:end] = True
    for start, end in regions.runs(moving):
        if end - start < 3:
            travel_px = np.linalg.norm(centre(masks[end]) - centre(masks[start]))
            moving[start:end] = travel_px > _SHORTEST_MOVE_PX
    # A thing that only hovers in the gripper is still being carried.
    for start, end in regions.runs(~moving):
        is_pause = start and end < len(moving) and stage.time_s[end] - stage.time_s[start] <= _LONGEST_HOVER_S
        if is_pause and all((regions.grown(masks[t], 3) & agent[t]).any() for t in range(start, end)):
            moving[start:end] = True
    if moving.any() and masks[0].any():
        start = int(moving.argmax())
        earliest = int(np.searchsorted(stage.time_s, stage.time_s[start] - _LONGEST_SPILL_S))
        moving[max(_first_spill(stage, masks[0], agent, start), earliest) : start] = True
    return moving


def _first_spill(stage: Stage, home: Array, agent: Array, start: int) -> int:
    """The step from which, up to `start`, a thing's colours reach out of its `home`, as a cloth's corner does."""
    beside = regions.grown(home, 8) & ~regions.grown(home, 2)
    others = shares(stage.bins[0][beside]) + shares(stage.bins[: start // 2 + 1][agent[: start // 2 + 1]])
    is_own = log_ratio(shares(stage.bins[0][home]), others) > 1
    spill = is_own.take(stage.bins[: start + 1, beside]).sum(axis=1)
    quiet = np.flatnonzero(spill <= np.median(spill) + 0.05 * home.sum())
    return int(quiet[-1])


def moving_past(masks: Array, steps: list[Step]) -> Array:
    """The same off a stage: whether the thing departs from the scene's motion by more than parallax would."""
    moving = np.zeros(len(steps), bool)
    for t, step in enumerate(steps):
        if masks[t].any() and masks[t + 1].any():
            if_still = cv2.perspectiveTransform(centre(masks[t])[None, None], step.homography).ravel()
            moving[t] = np.linalg.norm(centre(masks[t + 1]) - if_still) > 1.5 + 0.5 * step.travel_px
    return moving
