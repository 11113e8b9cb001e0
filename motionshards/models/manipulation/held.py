"""Finds what a gripper holds before a wrist camera: it stays put between the fingers while the scene goes by."""

import cv2
import numpy as np

from motionshards.geometry.flow import warp
from motionshards.geometry.masks import distance_to, signed_distance
from motionshards.models.manipulation import regions
from motionshards.models.manipulation.colours import likeness, log_ratio, relit, shares
from motionshards.models.manipulation.gripper import along_gripper
from motionshards.models.manipulation.outlines import box_around, outlined
from motionshards.models.manipulation.pixels import CHANGED
from motionshards.models.manipulation.records import Thing
from motionshards.models.manipulation.stage import Stage
from motionshards.schema.arrays import Array

_TRAVEL_PX = 40
"""A hold is judged over frames in which the scene goes by this far."""
_MOVING_PX_S = 4
_SHORTEST_CARRY_PX = 8
_MOST_TRIES = 5
_DOUBTFUL, _SURE = 0.25, 0.35


def held_things(
    stage: Stage, gripper: Array, stays: Array, passes: Array, travel_px: Array, grips: Array | None, known: list[Thing]
) -> list[Thing]:
    """`stays` and `passes` are as `riding` gives them, and `travel_px` is how far the scene goes at each step."""
    zone = _between_fingers(stage, gripper)
    free = ~np.stack([regions.grown(mask, 4) for mask in gripper])
    loose = stays & free[:-1] & free[1:] & zone
    # An edge stays by chance now and then, but hardly in three steps running.
    promise = np.pad((loose[2:] & loose[1:-1] & loose[:-2]).sum(axis=(1, 2)), 1) / stage.area
    promise = np.convolve(promise, np.ones(3) / 3, "same")
    if grips is not None and grips.any():
        promise[~grips[:-1]] *= 0.2
    things = list(known)
    for _ in range(_MOST_TRIES):
        t = int(promise.argmax())
        if promise[t] < 0.0003:
            break
        start, end = _span(travel_px, t)
        promise[max(start - 1, 0) : end + 1] = 0
        mask, score = _riding_mask(stage, gripper, zone, stays, passes, start, end)
        if score < _DOUBTFUL or any((mask & other.masks[t]).any() for other in things):
            continue
        masks, holding = carried_masks(stage, gripper, mask, t)
        promise[holding[:-1]] = 0
        moving = _moving(holding, travel_px, stage.time_s, slice(start, end))
        if moving.any():
            things.append(Thing(masks, moving, is_sure=score >= _SURE and travel_px[moving].sum() >= _TRAVEL_PX))
    return things[len(known) :]


def _moving(holding: Array, travel_px: Array, time_s: Array, judged: slice) -> Array:
    """(T-1,) bool. A thing that is held moves when the camera does, by more than a tremble."""
    speed_px_s = travel_px / np.diff(time_s) * (holding[1:] & holding[:-1])
    moving = speed_px_s > max(_MOVING_PX_S, 0.2 * np.median(speed_px_s[judged]))
    for first, last in regions.runs(moving):
        moving[first:last] = travel_px[first:last].sum() > _SHORTEST_CARRY_PX
    for first, last in regions.runs(~moving):
        if first and last < len(moving) and last - first < 3:
            moving[first:last] = True
    return moving


def _between_fingers(stage: Stage, gripper: Array) -> Array:
    """(H,W) bool: around the part of the gripper that reaches farthest into the picture."""
    usual = gripper.mean(axis=0) > 0.2
    if not usual.any():
        return usual
    tips = usual & (along_gripper(usual) >= 0.65)
    if not tips.any():
        return tips
    hull = cv2.convexHull(cv2.findNonZero(tips.view(np.uint8)))
    between = cv2.fillConvexPoly(np.zeros(usual.shape, np.uint8), hull, 1).view(bool)
    return distance_to(between) < 0.12 * np.sqrt(stage.area)


def _span(travel_px: Array, t: int) -> tuple[int, int]:
    start, end = t, min(t + 2, len(travel_px))
    while travel_px[start:end].sum() < _TRAVEL_PX and end - start < min(10, len(travel_px)):
        start, end = max(start - 1, 0), min(end + 1, len(travel_px))
    return start, end


def _riding_mask(
    stage: Stage, gripper: Array, zone: Array, stays: Array, passes: Array, start: int, end: int
) -> tuple[Array, float]:
    """What rides from one frame to another, and from 0 to 1 how plainly it does. In their mean, only it is sharp."""
    frames = stage.lab[start : end + 1]
    mean = frames.mean(axis=0, dtype=np.float32).astype(np.uint8)
    look = stage.look(mean)
    unrest = np.mean([np.minimum(look.change(frame, 0.8, 1.25)[1], 2 * CHANGED) for frame in frames], axis=0)
    stayed, passed = stays[start:end].mean(axis=0), passes[start:end].mean(axis=0)
    fingers = gripper[start : end + 1].mean(axis=0) > 0.3
    on_fingers = regions.grown(fingers, 3)
    by_motion = np.where(on_fingers, 0, 2 * stayed) - 4 * passed - np.maximum(unrest - 3, 0) / 6
    by_motion -= 0.15 + distance_to(zone) / (0.5 * np.sqrt(stage.area))
    by_motion[fingers] = -1
    edges, bins = stage.edges_of(mean), stage.bins[(start + end) // 2]
    mask = regions.touching(by_motion > 0.5, zone)
    for _ in range(2):
        others = ~regions.grown(mask, 3) & (fingers | (by_motion < -0.3))
        by_colour = np.clip(log_ratio(shares(bins[mask]), shares(bins[others])), -2, 2).take(bins)
        mask = regions.opened(outlined(by_motion + 0.2 * by_colour, edges, 3) & ~fingers)
        mask = regions.filled(next(regions.pieces(regions.touching(mask, zone)), mask & zone))
    outline = regions.rim(mask, 2) & ~on_fingers & ~stage.side(0)
    if mask.sum() < 0.012 * stage.area or not outline.any() or not (regions.grown(mask, 3) & on_fingers).any():
        return mask, 0.0
    if likeness(shares(bins[mask]), relit(shares(bins[fingers]), 0.5)) > 0.8:
        return mask, 0.0
    return mask, float(stayed[outline].mean() - passed[mask].mean())


def carried_masks(stage: Stage, agent: Array, mask: Array, middle: int) -> tuple[Array, Array]:
    """Carries the `mask` of one frame along the flow both ways, for as long as it keeps its colours.

    Gives the masks, (T,H,W), and the frames around that one in which it keeps its place in the picture, (T,).
    """
    masks, holding = np.zeros_like(agent), np.zeros(len(stage), bool)
    masks[middle], holding[middle] = mask, True
    first = shares(stage.bins[middle][mask])
    for way, frames in (-1, range(middle - 1, -1, -1)), (1, range(middle + 1, len(stage))):
        own = first
        for t in frames:
            expected = masks[t - way]
            _, change = stage.look(stage.lab[t - way]).change(stage.lab[t], 0.8, 1.25)
            if (change[expected] > 0.7 * CHANGED).sum() > 0.1 * expected.sum():
                expected = warp(expected.view(np.uint8), stage.flow(t, t - way)) > 0
            if not expected.any():
                break
            found = _fitted(stage, t, expected, own, agent[t])
            now = shares(stage.bins[t][found])
            if found.sum() < 0.001 * stage.area or likeness(now, relit(first, 0.5)) < 0.4:
                break
            masks[t], holding[t] = found, holding[t - way] and regions.iou(expected, mask) > 0.6
            own = 0.6 * first + 0.4 * now
    return masks, holding


def _fitted(stage: Stage, t: int, expected: Array, own: Array, agent: Array) -> Array:
    radius_px = np.sqrt(expected.sum() / np.pi)
    box = box_around(expected, radius_px + 4)
    bins, inside_px = stage.bins[t][box], signed_distance(expected[box])
    by_colour = np.clip(log_ratio(relit(own, 0.3), shares(bins[inside_px < -2])), -2, 2).take(bins)
    odds = 0.5 * by_colour + np.clip(inside_px / (0.15 * radius_px + 1), -3, 1) - 1.5 * agent[box]
    found = np.zeros_like(expected)
    found[box] = regions.filled(regions.touching(regions.opened(outlined(odds, stage.edges[t][box], 3)), expected[box]))
    return found
