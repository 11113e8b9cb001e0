"""The `flow` tracker: follows a flow model's output both ways in time from each query."""

import numpy as np

from motionshards.arrays import Array
from motionshards.geometry.camera import inside
from motionshards.geometry.flow import sample, squared_length
from motionshards.models.interfaces import Flow, Tracks
from motionshards.settings import Settings


class FlowTracker:
    needs_flow = True

    def __init__(self, settings: Settings) -> None:
        self._quality = settings.quality

    def track(self, rgb: Array, queries: Array, flow: Flow | None) -> Tracks:
        if flow is None:
            raise ValueError("the flow tracker needs the clip's flow")
        frames, height, width = rgb.shape[:3]
        start, index = queries[:, 0].astype(int), np.arange(len(queries))
        xy = np.zeros((frames, len(queries), 2), np.float32)
        visible = np.zeros((frames, len(queries)), bool)
        xy[start, index], visible[start, index] = queries[:, 1:], inside(queries[:, 1:], (width, height))
        steps = [(t, t + 1, flow.forward[t], flow.backward[t], 1) for t in range(frames - 1)]
        steps += [(t + 1, t, flow.backward[t], flow.forward[t], -1) for t in reversed(range(frames - 1))]
        for t, to, there, back, sign in steps:
            on = sign * start <= sign * t
            step = sample(there, xy[t, on])
            xy[to, on] = moved = xy[t, on] + step
            returns = squared_length(step + sample(back, moved)) < 1.5**2
            visible[to, on] = visible[t, on] & returns & inside(moved, (width, height))
        return Tracks(xy, visible)
