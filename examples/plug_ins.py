"""A flow model, a tracker and a depth model of one's own."""

import cv2
import numpy as np

from motionshards.models.interfaces import Flow, Tracks, Views
from motionshards.models.weights import fetch_weights
from motionshards.settings import Settings


class Farneback:
    def __init__(self, settings: Settings) -> None:
        self.levels = 5 if settings.quality == "best" else 3

    def flow(self, rgb: np.ndarray) -> Flow:
        grey = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in rgb]
        return Flow(self._between(grey[:-1], grey[1:]), self._between(grey[1:], grey[:-1]))

    def _between(self, sources: list[np.ndarray], targets: list[np.ndarray]) -> np.ndarray:
        model = cv2.FarnebackOpticalFlow.create(self.levels)
        return np.stack([model.calc(a, b, None) for a, b in zip(sources, targets, strict=True)])


class LucasKanade:
    needs_flow = False

    def __init__(self, settings: Settings) -> None:
        self.model = cv2.SparsePyrLKOpticalFlow.create()

    def track(self, rgb: np.ndarray, queries: np.ndarray, flow: Flow | None) -> Tracks:
        xy = np.tile(queries[:, 1:], (len(rgb), 1, 1))
        visible = np.arange(len(rgb))[:, None] == queries[:, 0]
        steps = [(t, t + 1) for t in range(len(rgb) - 1)]
        for t, to in steps + [(b, a) for a, b in reversed(steps)]:
            if (live := visible[t] & ((t - queries[:, 0]) * (to - t) >= 0)).any():
                xy[to, live], found, _ = self.model.calc(rgb[t], rgb[to], xy[t, live], None)
                visible[to, live] = found[:, 0]
        return Tracks(xy, visible)


class Tabletop:
    """For a camera that looks straight down at a table, whose distance in metres is in a text file."""

    def __init__(self, settings: Settings) -> None:
        self.distance_m = np.loadtxt(fetch_weights(settings.depth_weights))

    def depth(self, views: Views) -> np.ndarray:
        return np.full(views.rgb.shape[:3], self.distance_m, np.float32)
