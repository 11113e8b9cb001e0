"""Depth from a rectified stereo pair, on a CPU."""

import cv2
import numpy as np

from motionshards.arrays import Array
from motionshards.errors import EpisodeError
from motionshards.models.interfaces import Views
from motionshards.settings import Settings


class StereoDepth:
    def __init__(self, settings: Settings) -> None:
        self._min_depth_m = settings.min_depth

    def depth(self, views: Views) -> Array:
        if views.right is None or views.intrinsics is None or not views.baseline_m:
            raise EpisodeError("stereo depth needs a right eye, intrinsics and a baseline")
        focal_baseline = float(views.intrinsics[0, 0] * views.baseline_m)
        width = views.rgb.shape[2]
        reach = min(focal_baseline / self._min_depth_m, width) if self._min_depth_m else width / 5
        count = 16 * int(reach // 16 + 1)
        matcher = cv2.StereoSGBM.create(
            0, count, 5, 200, 800, 1, 0, 10, 100, 2, cv2.STEREO_SGBM_MODE_SGBM_3WAY
        )
        depth_m = np.empty(views.rgb.shape[:3], np.float32)
        for t, pair in enumerate(zip(views.rgb, views.right, strict=True)):
            eyes = [
                np.pad(cv2.cvtColor(eye, cv2.COLOR_RGB2GRAY), ((0, 0), (count, 0)), "edge") for eye in pair
            ]
            disparity = matcher.compute(*eyes)[:, count:] / 16
            depth_m[t] = focal_baseline / np.where(disparity > 0, disparity, np.nan)
        return depth_m
