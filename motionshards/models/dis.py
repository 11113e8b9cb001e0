"""Optical flow on the CPU, by OpenCV's Dense Inverse Search."""

import cv2
import numpy as np

from motionshards.arrays import Array
from motionshards.models.interfaces import Flow
from motionshards.settings import Settings


class DisFlow:
    def __init__(self, settings: Settings) -> None:
        self._quality = settings.quality

    def flow(self, rgb: Array) -> Flow:
        frames, height, width = rgb.shape[:3]
        padding = (0, max(0, 64 - height)), (0, max(0, 64 - width))
        grey = [np.pad(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), padding, "edge") for frame in rgb]
        dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        if self._quality == "best":
            dis.setFinestScale(0)
        forward, backward = np.empty((2, frames - 1, height, width, 2), np.float32)
        for t in range(frames - 1):
            forward[t] = dis.calc(grey[t], grey[t + 1], None)[:height, :width]
            backward[t] = dis.calc(grey[t + 1], grey[t], None)[:height, :width]
        return Flow(forward, backward)
