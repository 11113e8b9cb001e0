"""Finds the things in a clip that move by themselves, from its flow and colours.

The still scene is fitted as a plane plus parallax, and a mover is what departs from that fit for about a dozen frames.
"""

import dataclasses

import cv2
import numpy as np

from motionshards.geometry.camera import resize_points
from motionshards.geometry.flow import resize_flow, sample
from motionshards.models.interfaces import Flow
from motionshards.models.tracking.colours import colour_bins, colour_counts, log_ratio, spread
from motionshards.models.tracking.evidence import Cells, shrunk
from motionshards.schema.arrays import Array, Size

_WORKING_SIDE_PX = 224
_SPAN = 2
"""Evidence is gathered over this many frames at a time, which halves the work and doubles a slow motion."""
_MEMORY = 0.7
"""The share of the evidence that is carried from one such span to the next."""
_PRESUMED_STILL = 0.06
"""Evidence of stillness that every place starts with, so that a blank one counts as still."""
_CONVINCING = 0.08, 0.16
"""Between these strengths of a clip's best evidence, it goes from having no moving things to having them."""
_COLOUR_FRAMES = 8
"""Colours are learned for this many frames at a time, from them and the like stretches before and after."""


@dataclasses.dataclass(frozen=True)
class Movers:
    likelihood: Array
    """(T,h,w) float32, at a reduced size: from 0 on the still scene to 1 on a thing that moves."""
    evidence: Array
    """(T,h/2,w/2), from 0 to 1: how plainly the motion shows. It is low on the blank parts of a moving thing."""

    def at(self, xy: Array, size: Size) -> Array:
        """(T,N): the likelihood along tracks (T,N,2) in pictures of `size`."""
        points = resize_points(xy, size, (self.likelihood.shape[2], self.likelihood.shape[1]))
        return np.stack([sample(*frame) for frame in zip(self.likelihood, points, strict=True)])


def find_movers(rgb: Array, flow: Flow) -> Movers:
    """`rgb` is (T,H,W,3) uint8."""
    if len(rgb) == 1:
        return Movers(*np.zeros((2, 1, 1, 1), np.float32))
    height, width = rgb.shape[1:3]
    size = width, height
    if (scale := _WORKING_SIDE_PX / min(size)) < 0.75:
        size = round(scale * width), round(scale * height)
        rgb = np.stack([shrunk(frame, size) for frame in rgb])
        flow = Flow(*(np.stack([resize_flow(pair, size) for pair in way]) for way in (flow.forward, flow.backward)))
    cells = Cells(size)
    moving, still = np.moveaxis(_gathered(rgb, flow, cells), -1, 0)
    keyframes = np.stack([moving / (moving + still + _PRESUMED_STILL), moving], axis=-1)
    frames = []
    for t in range(len(rgb)):
        key = min(t // _SPAN, len(keyframes) - 1)
        frames.append(_carried(keyframes[key], cells.follow(flow.backward[key * _SPAN : t][::-1]), cells))
    by_motion, evidence = np.moveaxis(np.stack(frames), -1, 0).copy()
    # Poor flow gives weak evidence everywhere, so nothing counts as moving unless the evidence is strong somewhere.
    belief = np.interp(np.quantile(keyframes.prod(axis=-1).max(axis=(1, 2)), 0.9), _CONVINCING, (0, 1))
    return Movers(np.float32(belief) * _fitted_to_colours(rgb, by_motion), evidence)


def _carried(values: Array, sources: Array, cells: Cells) -> Array:
    return sample(values, resize_points(sources, cells.picture, cells.size))


def _gathered(rgb: Array, flow: Flow, cells: Cells) -> Array:
    """(K,h,w,2): the evidence at every `_SPAN`-th frame, averaged along the flow over the frames around it."""
    starts = range(0, len(rgb) - 1, _SPAN)
    own, ahead, behind, second = [], [], [], _grey(rgb[0])
    for t in starts:
        forward, backward = flow.forward[t : t + _SPAN], flow.backward[t : t + _SPAN][::-1]
        first, second = second, _grey(rgb[t + len(forward)])
        ahead.append(cells.follow(forward))
        behind.append(cells.follow(backward))
        evidence = cells.evidence(first, second, ahead[-1], cells.follow(backward, ahead[-1]))
        own.append(cv2.GaussianBlur(evidence, (5, 5), 1))
    past, future = np.stack(own), np.stack(own)
    for key in range(1, len(own)):
        past[key] += _MEMORY * _carried(past[key - 1], behind[key - 1], cells)
        future[-1 - key] += _MEMORY * _carried(future[-key], ahead[-1 - key], cells)
    fading = _MEMORY ** np.arange(1, len(own) + 1, dtype=np.float32)
    total = (1 + _MEMORY - fading - fading[::-1]) / (1 - _MEMORY)
    return (past + future - own) / total[:, None, None, None]


def _grey(rgb: Array) -> Array:
    return cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (3, 3), 0)


def _fitted_to_colours(rgb: Array, by_motion: Array) -> Array:
    """Flow spills over a thing's outline and misses its plain parts. Its colours, against its surroundings', do not."""
    size = max(rgb.shape[2] // 2, 1), max(rgb.shape[1] // 2, 1)
    colours = np.stack([colour_bins(frame, size) for frame in rgb])
    prior = np.stack([cv2.resize(cv2.GaussianBlur(frame, (3, 3), 0), size) for frame in by_motion])
    np.clip(prior, 0.003, 0.9, out=prior)
    likelihood = prior.copy()
    for every in _SPAN, 1:
        ratios = _colour_ratios(colours, likelihood)
        for t in range(0, len(rgb), every):
            odds = prior[t] * cv2.exp(cv2.GaussianBlur(ratios[t // _COLOUR_FRAMES].take(colours[t]), (5, 5), 1))
            likelihood[t] = odds / (odds + 1 - prior[t])
    return likelihood


def _colour_ratios(colours: Array, likelihood: Array) -> Array:
    """(stretches, bins): the log of how much commoner each colour is on the moving things than around them."""
    frames = []
    for t in range(0, len(colours), _SPAN):
        some = np.s_[t, ::2, ::2]
        on = np.clip(2 * likelihood[some] - 0.8, 0, 1)
        around = np.maximum(1 - 3 * likelihood[some], 0) * (0.05 + np.minimum(8 * cv2.blur(on, (15, 15)), 1))
        frames.append(colour_counts(colours[some], on, around))
    counts = np.add.reduceat(frames, range(0, len(frames), _COLOUR_FRAMES // _SPAN))
    spread(counts, 0, 0.6)
    return log_ratio(counts)
