"""A clip's frames and pairs of frames, with all that the tracker reads from them."""

import dataclasses

import cv2
import numpy as np

from motionshards.models.interfaces import Flow
from motionshards.models.tracking.motion import fit_background, likelihood_at
from motionshards.models.tracking.movers import Movers
from motionshards.models.tracking.pursuit import PAD
from motionshards.schema.arrays import Array, Size

_PAIRS_A_FIT = 256
"""This bounds the working memory."""


class Frame:
    def __init__(self, image: Array, likelihood: Array) -> None:
        """`likelihood` is the frame's map of moving things."""
        self.image, self.likelihood = image, np.ascontiguousarray(likelihood, np.float32)
        self.padded = cv2.copyMakeBorder(image, PAD, PAD, PAD, PAD, cv2.BORDER_REPLICATE)
        self.size: Size = image.shape[1], image.shape[0]

    def on_mover(self, xy: Array) -> Array:
        return likelihood_at(self.likelihood, xy, self.size)


@dataclasses.dataclass(frozen=True)
class Pair:
    """Two neighbouring frames, in the order in which they are followed."""

    before: Frame
    after: Frame
    forward: Array
    backward: Array
    background: Array


def pairs_both_ways(images: Array, flow: Flow, movers: Movers) -> tuple[list[Pair], list[Pair]]:
    """The clip's pairs of frames, onwards and backwards."""
    frames = [Frame(*parts) for parts in zip(images, movers.likelihood, strict=True)]
    onwards, backwards = [], []
    for first in range(0, len(flow.forward), _PAIRS_A_FIT):
        block = slice(first, first + _PAIRS_A_FIT)
        fits = fit_background(images[:-1][block], flow.forward[block], flow.backward[block])
        for t, (there, back) in enumerate(zip(*fits, strict=True), first):
            onwards.append(Pair(frames[t], frames[t + 1], flow.forward[t], flow.backward[t], there))
            backwards.append(Pair(frames[t + 1], frames[t], flow.backward[t], flow.forward[t], back))
    return onwards, backwards[::-1]
