"""Disparity errors of the CPU stereo, and its cost."""

import time
from collections.abc import Callable

import cv2
import numpy as np

from benchmarks import stereo_baseline, stereo_scenes
from benchmarks.table import Row
from motionshards.models.interfaces import Views
from motionshards.models.stereo import StereoDepth
from motionshards.schema.arrays import Array
from motionshards.settings import Settings

Matcher = Callable[[Array, Array], Array]


def _ours(quality: str) -> Matcher:
    """With a focal length and baseline of one, disparity is the inverse of depth."""
    model = StereoDepth(Settings(quality=quality))
    return lambda left, right: 1 / model.depth(Views(left[None], np.eye(3), right[None], 1.0))[0]


METHODS: list[Matcher] = [stereo_baseline.disparity, _ours("fast"), _ours("best")]


def _middlebury_rows() -> list[Row]:
    cases, shares = list(stereo_scenes.middlebury()), []
    for method in METHODS:
        errors = [np.abs(method(left, right) - truth)[np.isfinite(truth)] for left, right, truth in cases]
        shares.append(np.mean([[np.mean(~(e <= 1)), np.mean(e[np.isfinite(e)] > 1)] for e in errors], axis=0))
    bad, wrong = np.transpose(shares)
    return [
        Row(
            "Stereo, Middlebury, unoccluded pixels missing or off by over 1 px",
            *(f"{share:.1%}" for share in bad),
            "0.8×; 0.6×",
            bool(bad[1] <= 0.8 * bad[0] and bad[2] <= 0.6 * bad[0]),
        ),
        Row(
            "Stereo, Middlebury, given pixels off by over 1 px",
            *(f"{share:.1%}" for share in wrong),
            "no worse; 0.6×",
            bool(wrong[1] <= wrong[0] and wrong[2] <= 0.6 * wrong[0]),
        ),
    ]


def _wrist_rows() -> list[Row]:
    recording = stereo_scenes.record("wrist", 8)
    clip, errors, costs = recording.clip(), [], []
    view = recording.view.resized(clip.size)
    truth_m = np.stack([view.depth_m(t) for t in range(len(clip.rgb))])
    for method in METHODS:
        start = time.process_time()
        found = np.stack(list(map(method, clip.rgb, clip.right)))
        costs.append(f"{1000 * (time.process_time() - start) / len(found):.1f} ms")
        error_m = np.abs(view.intrinsics[0, 0] * recording.baseline_m / found - truth_m)
        errors.append(f"{1000 * np.nanmedian(error_m):.1f} mm")
    return [
        Row("Depth, rendered wrist, median error", *errors),
        Row("Stereo, CPU time a 398×224 frame", *costs),
    ]


def measure() -> list[Row]:
    cv2.setNumThreads(1)
    return _middlebury_rows() + _wrist_rows()
