"""Optical flow on the CPU: OpenCV's Dense Inverse Search, sharpened at motion edges and refined."""

import dataclasses
import functools
import itertools

import cv2
import numpy as np

from motionshards.geometry.flow import mismatch, resize_flow, squared_length, warp
from motionshards.models.interfaces import Flow
from motionshards.models.settings import ModelSettings
from motionshards.models.small_objects import is_mostly_still, refine_small_objects
from motionshards.schema.arrays import Array


@dataclasses.dataclass(frozen=True)
class _Effort:
    scale: float
    """Of the working image."""
    patch_stride: int
    descent_steps: int
    level_refinements: int
    """Variational steps at each level of the pyramid."""
    edge_reaches_px: tuple[int, ...] = ()
    final_refinements: int = 0


_ROUGH = _Effort(0.3, 4, 12, 1)
_LIGHT = _Effort(0.6, 6, 12, 0, (4,), 2)
_DENSE = _Effort(0.6, 3, 25, 2, (4,), 2)
_FULL = _Effort(1.0, 4, 16, 2, (6, 3), 3)
_FULL_DENSE = _Effort(1.0, 3, 25, 8, (6, 3), 3)

# Forward, then backward, which can cost less because it borrows the forward flow's detail.
_USUAL = {"fast": (_LIGHT, _ROUGH), "best": (_FULL, _LIGHT)}
# A large motion is found by passing guesses from patch to patch, which takes more overlap.
_LARGE = {"fast": (_DENSE, _LIGHT), "best": (_FULL_DENSE, _DENSE)}
_LARGE_MOTION_PX = 10
_LARGE_MOTION_SHARE = 0.05

_SHRINK_FLOOR_PX = 48
_MIN_SIDE_PX = 16
"""DIS fails on smaller images."""
_MARGIN = 15
"""Grey levels, summed over `mismatch`'s window, by which a match must be better to be more than noise."""
_POOR_MATCH = 150


class _Frame:
    """One frame in grey, at each scale that is asked for."""

    def __init__(self, rgb: Array) -> None:
        self._grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        self._scaled: dict[float, Array] = {}

    def at(self, scale: float) -> Array:
        if scale not in self._scaled:
            size = [
                max(round(side * scale), min(side, _SHRINK_FLOOR_PX), _MIN_SIDE_PX) for side in self._grey.shape[::-1]
            ]
            self._scaled[scale] = cv2.resize(self._grey, size, interpolation=cv2.INTER_AREA)
        return self._scaled[scale]


class DisFlow:
    """Each pair's flow depends on its two frames alone, so it is the same however a video is cut."""

    def __init__(self, settings: ModelSettings) -> None:
        self._quality = settings.quality

    def flow(self, rgb: Array) -> Flow:
        frames, height, width = rgb.shape[:3]
        forward, backward = (np.empty((frames - 1, height, width, 2), np.float32) for _ in range(2))
        # OpenCV's solvers hold buffers, so no two calls share one, and each sees one size.
        solvers = functools.cache(_Solver)
        for t, (first, second) in enumerate(itertools.pairwise(map(_Frame, rgb))):
            ahead, behind = _USUAL[self._quality]
            back = solvers(behind).flow(second, first)
            large = squared_length(back) > (_LARGE_MOTION_PX * back.shape[1] / width) ** 2
            if large.mean() > _LARGE_MOTION_SHARE:
                ahead, behind = _LARGE[self._quality]
                back = solvers(behind).flow(second, first)
            there = solvers(ahead).flow(first, second)
            back = _borrow_detail(second.at(ahead.scale), first.at(ahead.scale), back, there)
            forward[t], backward[t] = resize_flow(there, (width, height)), resize_flow(back, (width, height))
            if is_mostly_still(forward[t]):
                refine_small_objects(first.at(1), second.at(1), forward[t])
                refine_small_objects(second.at(1), first.at(1), backward[t])
        return Flow(forward, backward)


class _Solver:
    """Flow in one direction, at the working size."""

    def __init__(self, effort: _Effort) -> None:
        self._effort = effort
        self._search = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        self._search.setFinestScale(0)
        self._search.setPatchStride(effort.patch_stride)
        self._search.setGradientDescentIterations(effort.descent_steps)
        self._search.setVariationalRefinementIterations(effort.level_refinements)
        self._refinement = cv2.VariationalRefinement_create()
        self._refinement.setFixedPointIterations(effort.final_refinements)
        self._refinement.setOmega(1.9)
        self._refinement.setDelta(2)
        self._refinement.setEpsilon(0.01)

    def flow(self, source: _Frame, target: _Frame) -> Array:
        first, second = source.at(self._effort.scale), target.at(self._effort.scale)
        flow = self._search.calc(first, second, None)
        if not self._effort.final_refinements:
            return flow
        flow = _sharpen_edges(_relit(first, second, flow), second, flow, self._effort.edge_reaches_px)
        return cv2.medianBlur(self._refinement.calc(first, second, cv2.medianBlur(flow, 5)), 5)


def _relit(first: Array, second: Array, flow: Array) -> Array:
    """`first` at the local brightness of `second`, so that a change of exposure is no mismatch."""
    height, width = first.shape
    brighter = cv2.addWeighted(warp(second, flow), 1, first, -1, 128)
    coarse = cv2.resize(cv2.blur(brighter, (5, 5)), (width // 8, height // 8))
    return cv2.addWeighted(first, 1, cv2.resize(cv2.medianBlur(coarse, 5), (width, height)), 1, -128)


def _sharpen_edges(first: Array, second: Array, flow: Array, reaches_px: tuple[int, ...]) -> Array:
    """Patches smear motion across edges, so each pixel takes a neighbour's vector if that fits better."""
    height, width = first.shape
    lowest = cv2.subtract(mismatch(first, second, flow), _MARGIN)
    for reach in reaches_px:
        padded = cv2.copyMakeBorder(flow, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
        for x, y in ((0, reach), (2 * reach, reach), (reach, 0), (reach, 2 * reach)):
            neighbour = padded[y : y + height, x : x + width]
            misfit = mismatch(first, second, neighbour)
            cv2.copyTo(neighbour, cv2.compare(misfit, lowest, cv2.CMP_LT), flow)
            lowest = cv2.min(misfit, lowest)
    return flow


def _borrow_detail(first: Array, second: Array, rough: Array, opposite: Array) -> Array:
    """`rough`, but the inverse of the finer `opposite` flow where that is close or fits the images better.

    Elsewhere the two directions stay independent, so a round trip still finds occlusions and mistakes.
    """
    flow = resize_flow(rough, first.shape[::-1])
    inverse = -warp(opposite, -warp(opposite, flow))
    better = mismatch(first, second, inverse) < np.minimum(mismatch(first, second, flow), _POOR_MATCH)
    close = squared_length(inverse - flow) < 0.5**2
    return cv2.copyTo(inverse, (better | close).view(np.uint8), flow)
