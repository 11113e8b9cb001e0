"""Whether cameras with depth put surfaces in the same place.

Cameras are labelled apart, so each sample leaves a small probe, and an episode's probes are compared later.
"""

import base64
import collections
import dataclasses
import io
import itertools
from collections.abc import Mapping

import cv2
import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.camera import lift, pixel_grid, project, resize_intrinsics, transform
from motionshards.schema.arrays import Array

_CELLS = 1200
_MIN_POINTS = 25
_SAME_MOMENT_S = 0.1


@dataclasses.dataclass(frozen=True)
class _Probe:
    inverse_depth: Array
    """(h,w) 1/m, NaN where unknown: block means, which average the noise away and keep planes flat."""
    intrinsics: Array
    cam_to_world: Array
    time_s: Array


def make_probe(clip: Clip) -> str:
    """The clip's first depth image, small and as text; empty if it cannot be placed in the world."""
    poses = clip.fields.get("cam_to_world")
    if clip.depth_m is None or clip.label_intrinsics is None or poses is None or not np.isfinite(poses[0]).all():
        return ""
    scale = min(1, np.sqrt(_CELLS / clip.depth_m[0].size))
    size = max(2, round(clip.label_size[0] * scale)), max(2, round(clip.label_size[1] * scale))
    known = np.isfinite(clip.depth_m[0])
    total, share = (
        cv2.resize(np.where(known, each, 0).astype(np.float32), size, interpolation=cv2.INTER_AREA)
        for each in (1 / clip.depth_m[0], 1)
    )
    inverse = total / np.where(share > 0.8, share, np.nan)
    intrinsics = resize_intrinsics(clip.label_intrinsics, clip.label_size, size)
    buffer = io.BytesIO()
    for array in (inverse.astype(np.float16), intrinsics, poses[0], clip.fields["time"][0]):
        np.save(buffer, array)
    return base64.b64encode(buffer.getvalue()).decode()


def _read(text: str) -> _Probe:
    buffer = io.BytesIO(base64.b64decode(text))
    return _Probe(np.load(buffer).astype(np.float32), np.load(buffer), np.load(buffer), np.load(buffer))


def _gaps_m(a: _Probe, b: _Probe) -> Array:
    """How far each of a's points that b could see lies from b's surface, along b's axis."""
    height, width = a.inverse_depth.shape
    points = lift(pixel_grid((width, height)), 1 / a.inverse_depth, a.intrinsics)[np.isfinite(a.inverse_depth)]
    in_b = transform(np.linalg.inv(b.cam_to_world) @ a.cam_to_world, points)
    in_b = in_b[in_b[:, 2] > 0.01]
    if not len(in_b):
        return np.empty(0)
    xy = project(in_b, b.intrinsics).astype(np.float32)[None]
    gaps = np.abs(in_b[:, 2] - 1 / cv2.remap(b.inverse_depth, xy, None, cv2.INTER_LINEAR, borderValue=np.nan)[0])
    return gaps[np.isfinite(gaps)]


def camera_disagreement_mm(probes: Mapping[str, str]) -> dict[str, float]:
    """For clips of one episode that start at the same frame: the median gap to the camera that agrees best.

    Taking the best puts the blame on the one wrong camera of three. A clip that shares no view has no score.
    """
    read = {key: _read(text) for key, text in probes.items() if text}
    scores = collections.defaultdict(list)
    for (key_a, a), (key_b, b) in itertools.combinations(read.items(), 2):
        gaps_m = np.concatenate([_gaps_m(a, b), _gaps_m(b, a)])
        if len(gaps_m) >= _MIN_POINTS and abs(a.time_s - b.time_s) <= _SAME_MOMENT_S:
            for key in (key_a, key_b):
                scores[key].append(round(1000 * float(np.median(gaps_m)), 3))
    return {key: min(each) for key, each in scores.items()}
