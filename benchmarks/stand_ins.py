"""Plug-ins that stand in for RAFT and CoTracker3 where there is no GPU. They say that nothing moves."""

import fcntl
import os
import time

import numpy as np

from motionshards.models.interfaces import Flow, Tracks
from motionshards.schema.arrays import Array
from motionshards.settings import Settings

LOG_VARIABLE = "STAND_IN_GPU_LOG"
"""If this names a file, the stand-ins hold one lock for as long as the real models take, and note there when."""
_FLOW_S, _TRACKER_S = 1 / 140, 1 / 170
"""For one frame on an H100."""


def _hold_gpu(seconds: float) -> None:
    log = os.environ.get(LOG_VARIABLE)
    if not log:
        return
    with open(log, "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # It wakes a waiting worker at once, as a GPU does; polling would not.
        started = time.time()
        time.sleep(seconds)
        print(started, time.time(), file=file)


class StillFlow:
    def __init__(self, settings: Settings) -> None:
        pass

    def flow(self, rgb: Array) -> Flow:
        _hold_gpu(len(rgb) * _FLOW_S)
        return Flow(*np.zeros((2, len(rgb) - 1, *rgb.shape[1:3], 2), np.float32))


class StillTracker:
    needs_flow = False

    def __init__(self, settings: Settings) -> None:
        pass

    def track(self, rgb: Array, queries: Array, flow: Flow | None) -> Tracks:
        _hold_gpu(len(rgb) * _TRACKER_S)
        shape = len(rgb), len(queries)
        return Tracks(np.tile(queries[:, 1:], (len(rgb), 1, 1)), np.ones(shape, bool), confidence=np.ones(shape))
