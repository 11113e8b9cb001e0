"""Whether cameras with depth put surfaces in the same place.

Cameras are labelled apart, so each sample leaves a small probe, and an episode's probes are compared later.
"""

import base64
import dataclasses
import io
from collections.abc import Iterable, Mapping

import cv2
import numpy as np

from motionshards.geometry.camera import lift, pixel_grid, project, resize_intrinsics, resize_points, transform
from motionshards.labels.quality.errors import Fields, FrameError
from motionshards.labels.quality.poses import still_tracks, track_depths
from motionshards.schema.arrays import Array, Size

_CELLS = 1200
_MIN_POINTS = 25
_SAME_MOMENT_S = 0.1


@dataclasses.dataclass(frozen=True)
class Surface:
    """What one camera sees at one moment, on a coarse grid."""

    inverse_depth: Array
    """(h,w) 1/m, NaN where unknown: block means, which average the noise away and keep planes flat."""
    intrinsics: Array
    """For the grid."""
    cam_to_world: Array
    time_s: Array

    @property
    def size(self) -> Size:
        return self.inverse_depth.shape[1], self.inverse_depth.shape[0]

    def gaps_mm(self, other: "Surface") -> Array:
        """(h,w) how far each cell lies from the other's surface, along its axis; NaN where that one sees none."""
        points = lift(pixel_grid(self.size), 1 / self.inverse_depth.astype(np.float32), self.intrinsics)
        seen = transform(np.linalg.inv(other.cam_to_world) @ self.cam_to_world, points)
        xy = np.where(seen[..., 2:] > 0.01, project(seen, other.intrinsics), -9).astype(np.float32)
        inverse = cv2.remap(other.inverse_depth.astype(np.float32), xy, None, cv2.INTER_LINEAR, borderValue=np.nan)
        return 1000 * np.abs(seen[..., 2] - 1 / inverse)


def in_shared_world(meta: Fields) -> bool:
    """Whether a sample's poses are in the source's world, in metres, and so can be set beside another camera's."""
    return meta.get("pose_source") != "estimated" and meta.get("metric_scale", True)


def _block_means(depth_m: Array, size: Size) -> Array:
    known = np.isfinite(depth_m)
    total = cv2.resize(np.where(known, 1 / depth_m, 0).astype(np.float32), size, interpolation=cv2.INTER_AREA)
    share = cv2.resize(known.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    return total / np.where(share > 0.8, share, np.nan)


def _between_tracks(clip: Fields, t: int, size: Size) -> Array:
    """Inverse depth is linear in the pixels on any plane, so it is what is interpolated."""
    from scipy.interpolate import griddata

    depth_m = track_depths(clip, t)
    chosen = still_tracks(clip, depth_m > 0, _CELLS)
    xy = resize_points(clip["tracks"][t, chosen], clip["meta"]["size"], size)
    if len(chosen) < _MIN_POINTS or np.linalg.matrix_rank(xy - xy[0], tol=0.1) < 2:
        return np.full(size[::-1], np.nan)
    return griddata(xy, 1 / depth_m[chosen], pixel_grid(size))


def surface_of(clip: Fields, t: int) -> Surface | None:
    """From the depth, or more roughly from the 3D tracks, which are all that a default build stores."""
    if not {"cam_to_world", "intrinsics"} <= clip.keys() or not {"depth", "tracks_3d"} & clip.keys():
        return None
    if not in_shared_world(clip["meta"]) or not np.isfinite(clip["cam_to_world"][t]).all():
        return None
    width, height = clip["meta"]["size"]
    scale = min(1, np.sqrt(_CELLS / (width * height)))
    size = max(2, round(width * scale)), max(2, round(height * scale))
    inverse = _block_means(clip["depth"][t], size) if "depth" in clip else _between_tracks(clip, t, size)
    intrinsics = resize_intrinsics(clip["intrinsics"], (width, height), size)
    return Surface(inverse.astype(np.float16), intrinsics, clip["cam_to_world"][t], clip["time"][t])


def surface_error(own: Surface, others: Iterable[Surface], size: Size) -> FrameError | None:
    """Against the camera that agrees best, which puts the blame on the one wrong camera of three.

    Its points are in a picture of `size`. Without a camera that shares its view at that moment, there is none.
    """
    errors = []
    for other in others:
        if abs(own.time_s - other.time_s) > _SAME_MOMENT_S:
            continue
        gaps = own.gaps_mm(other)
        both = np.append(gaps, other.gaps_mm(own))
        if np.isfinite(both).sum() >= _MIN_POINTS:
            known = np.isfinite(gaps)
            xy = resize_points(pixel_grid(own.size)[known], own.size, size)
            errors.append(FrameError(float(np.nanmedian(both)), xy, gaps[known]))
    return min(errors, key=lambda error: error.value, default=None)


def make_probe(clip: Fields) -> str:
    """The surface in the clip's first depth image, as text; empty if it cannot be placed in the world."""
    surface = surface_of(clip, 0) if "depth" in clip else None
    if surface is None:
        return ""
    buffer = io.BytesIO()
    for array in dataclasses.astuple(surface):
        np.save(buffer, array)
    return base64.b64encode(buffer.getvalue()).decode()


def _read_probe(text: str) -> Surface:
    buffer = io.BytesIO(base64.b64decode(text))
    return Surface(*(np.load(buffer) for _ in dataclasses.fields(Surface)))


def camera_disagreement_mm(probes: Mapping[str, str]) -> dict[str, float]:
    """The score of each of an episode's clips that start at the same frame, by their keys."""
    surfaces, scores = {key: _read_probe(text) for key, text in probes.items() if text}, {}
    for key, own in surfaces.items():
        others = [other for other in surfaces.values() if other is not own]
        if error := surface_error(own, others, own.size):
            scores[key] = round(error.value, 3)
    return scores
