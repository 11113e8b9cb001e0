"""Faults of the pictures themselves: dark, frozen and repeated frames, and cuts.

A scene at rest also gives equal frames. What tells a fault from it is how abruptly the picture stops or goes on.
"""

import cv2
import numpy as np

from motionshards.labels.quality.errors import Fields
from motionshards.schema.arrays import Array
from motionshards.schema.episode import pace_s

_SIZE = (64, 48)
"""Frames are compared this small, which averages most of the noise of sensor and codec away."""
_DARK = 20
"""A frame is dark if nearly all of it is below this grey level."""
_SAME = 5
"""Grey levels by which a codec may change a picture that is repeated."""
_MOVED = 30
"""Grey levels by which some place changes when something has plainly moved."""
_LEAP = 8
"""Grey levels by which the whole picture changes, on average, when a stalled camera catches up."""
_FROZEN_S = 0.5
_ABRUPT = 3
"""A step is abrupt if it is this many times as large as the steps beside it."""
_UNLIKE = 0.4
"""One minus the correlation of two frames, above which they may show different scenes."""


def _thumbnails(rgb: Array) -> Array:
    """(T,P) grey levels."""
    grey = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in rgb)
    return np.array([cv2.resize(frame, _SIZE, interpolation=cv2.INTER_AREA).ravel() for frame in grey], np.float32)


def _stalls(grey: Array, dark: Array, step_s: float) -> tuple[Array, Array]:
    """Which frames are frozen, and which are repeated for a shorter time."""
    frozen, repeated = np.zeros_like(dark), np.zeros_like(dark)
    change = np.abs(np.diff(grey, axis=0))
    # These give the step into each frame. It is unknown for the first frame and past the last.
    most = np.pad(change.max(axis=1), (1, 2), constant_values=np.nan)
    mean = np.pad(change.mean(axis=1), (1, 2), constant_values=np.nan)
    same = (most[: len(dark)] <= _SAME) & ~dark
    for start, end in np.flatnonzero(np.diff(same, prepend=False, append=False)).reshape(-1, 2):
        moved_before, moves_after = most[start - 1] >= _MOVED, most[end] >= _MOVED
        catches_up = mean[end] >= np.fmax(_LEAP, _ABRUPT * mean[end + 1])
        is_whole_clip = end - start == len(dark) - 1
        has_no_noise = np.median(most[start:end]) <= 1
        is_stalled = catches_up or (has_no_noise and (moved_before or moves_after or is_whole_clip))
        if is_stalled and (end - start) * step_s >= _FROZEN_S:
            frozen[start:end] = True
        elif moved_before and moves_after and _ABRUPT**2 * mean[start:end].mean() < min(mean[start - 1], mean[end]):
            repeated[start:end] = True
    return frozen, repeated


def _cuts(grey: Array, skipped: Array) -> Array:
    """Which frames start another scene. The step across `skipped` frames is longer than others, and is no cut."""
    cuts, frames = np.zeros_like(skipped), np.flatnonzero(~skipped)
    centred = grey[frames] - grey[frames].mean(axis=1, keepdims=True)
    products, lengths = (centred[1:] * centred[:-1]).sum(axis=1), np.linalg.norm(centred, axis=1)
    # The 1 makes two frames of plain colours alike.
    unlike = 1 - (products + 1) / (lengths[1:] * lengths[:-1] + 1)
    padded = np.pad(unlike, 1)
    beside = np.maximum(padded[:-2], padded[2:])
    cuts[frames[1:]] = (unlike > np.maximum(_UNLIKE, _ABRUPT * beside)) & (np.diff(frames) == 1)
    return cuts


def picture_faults(clip: Fields) -> dict[str, list[bool]]:
    """For each of these scores, whether each frame has that fault."""
    if "rgb" not in clip:
        return {}
    grey = _thumbnails(clip["rgb"])
    dark = (grey < _DARK).mean(axis=1) > 0.99
    frozen, repeated = _stalls(grey, dark, pace_s(clip["time"]))
    return {
        "dark_frames": dark.tolist(),
        "frozen_frames": frozen.tolist(),
        "repeated_frames": repeated.tolist(),
        "cuts": _cuts(grey, dark | repeated).tolist(),
    }
