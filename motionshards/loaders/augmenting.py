"""Crops, resizes and flips that move every label with the pictures."""

import dataclasses
import math
from collections.abc import Collection, Sequence

import cv2
import numpy as np

from motionshards.dataset.keys import fraction
from motionshards.errors import UsageError
from motionshards.geometry.camera import inside, pixel_grid, resize_intrinsics
from motionshards.loaders.arguments import share, whole_number
from motionshards.loaders.layouts.clips import Sample
from motionshards.loaders.tracks import queries_at
from motionshards.schema.arrays import Array, Size
from motionshards.schema.fields import along

Box = tuple[int, int, int, int]
"""The first column, the first row, the width and the height of a crop, in stored pixels."""

NEEDS = (("flow", "flow_valid"), ("keypoints", "keypoints_visible"))
"""Points and the mask that says where they hold are cropped together, so either one needs the other."""

_MIRROR = np.diag([-1.0, 1, 1, 1])


@dataclasses.dataclass(frozen=True)
class Augment:
    """A random crop, a resize and a random flip. All frames of a view get the same ones.

    An evaluation takes the largest crop, from the centre, and never flips.

    Args:
        size: The width and height of the result, or one number for a square. By default the stored size.
        crop: The least and the most of the picture's area that is kept, as shares of the largest possible crop.
        flip: The chance of mirroring left and right. The 3D labels are mirrored too, so they still project onto
            the pictures. Actions and states cannot be mirrored, so a stream that gives them refuses to flip.
        keep_aspect: Whether the crop takes the shape of `size`. If not, the picture is stretched to that shape.
    """

    size: int | Sequence[int] | None = None
    _: dataclasses.KW_ONLY
    crop: float | Sequence[float] = (1, 1)
    flip: float = 0
    keep_aspect: bool = True

    def __post_init__(self) -> None:
        if self.size is not None:
            object.__setattr__(self, "size", tuple(whole_number("size", each, 1) for each in _pair("size", self.size)))
        least, most = (share("crop", each) for each in _pair("crop", self.crop))
        if not 0 < least <= most:
            raise UsageError(f"crop gives the least share of the area, above 0, and then the most, not {self.crop!r}")
        share("flip", self.flip)

    def check_flip(self, fields: Collection[str], where: str) -> None:
        """Raises if these fields may be flipped, though some of them cannot be."""
        if self.flip and (names := " and ".join(name for name in ("action", "state") if name in fields)):
            raise UsageError(f"{where}: a flip cannot mirror {names}; pass fields without {names}, or do not flip")

    def apply(self, view: Sample, seed: object = None, number: int = 0) -> Sample:
        """One sample, or one view of a window, after the changes that `seed` draws.

        Args:
            view: A dictionary of fields, which is left unchanged.
            seed: Any JSON value. None gives an evaluation's crop.
            number: The view's place in its window. Each view has its own crop, but all share one flip and so one world.
        """
        if seed is not None:
            self.check_flip(view, view["meta"].get("key"))
        stored = _stored_size(view)
        size = stored if self.size is None else _pair("size", self.size)
        area, left, top = (1, 0.5, 0.5) if seed is None else (fraction(seed, "crop", number, n) for n in range(3))
        largest = np.multiply(size, min(np.divide(stored, size))) if self.keep_aspect else np.array(stored)
        side = math.sqrt(np.interp(area, (0, 1), _pair("crop", self.crop)))
        width, height = np.rint(largest * side).astype(int).clip(1).tolist()
        box = int(left * (stored[0] - width + 1)), int(top * (stored[1] - height + 1)), width, height
        return reframed(view, box, size, seed is not None and fraction(seed, "flip") < self.flip)


def _pair(name: str, value: object) -> tuple:
    pair = tuple(value) if isinstance(value, Sequence | np.ndarray) else (value, value)
    if len(pair) != 2:
        raise UsageError(f"{name} must be one number or two, not {value!r}")
    return pair


def _stored_size(view: Sample) -> Size:
    sizes = [view[name].shape[2:0:-1] for name in along("H") if name in view] + [view["meta"].get("size")]
    if not sizes[0]:
        raise UsageError(f"{view['meta'].get('key')} does not give its size, so a crop needs rgb among the fields")
    return sizes[0][0], sizes[0][1]


def reframed(view: Sample, box: Box, size: Size, flip: bool) -> Sample:
    """The view cut to `box`, resized to `size`, and then mirrored if `flip`."""
    to_new = resize_intrinsics(np.array([[1.0, 0, -box[0]], [0, 1, -box[1]], [0, 0, 1]]), box[2:], size)
    if flip:
        to_new = np.array([[-1, 0, size[0] - 1], [0, 1, 0], [0, 0, 1]]) @ to_new
    new = view | {name: _resampled(name, view[name], box, size, flip) for name in along("H") if name in view}
    new["meta"] = {**view["meta"], "size": list(size), "crop": list(box), "flipped": flip}

    # A mirrored camera keeps a positive focal length, since its own x axis is mirrored with the picture.
    axes = _MIRROR[:3, :3] if flip else np.eye(3)
    if "intrinsics" in view:
        new["intrinsics"] = to_new @ view["intrinsics"] @ axes
    if "frame_intrinsics" in view["meta"]:
        new["meta"]["frame_intrinsics"] = (to_new @ view["meta"]["frame_intrinsics"] @ axes).tolist()
    if "flow" in view:
        new["flow"] *= to_new.diagonal()[:2].astype(np.float32)
    if "flow_valid" in view:
        new["flow_valid"] &= inside(pixel_grid(size) + new["flow"], size)
    for name in ("tracks", "keypoints"):
        if name in view:
            new |= _moved_points(view, name, to_new, size)
    if "tracks_3d" in view:
        cropped_away = view["tracks_visible"] & ~new["tracks_visible"]
        new["tracks_3d"] = np.where(cropped_away[..., None], np.nan, view["tracks_3d"])
    if "queries" in view:
        t, each = view["queries"][:, 0].astype(int), np.arange(len(view["queries"]))
        new["queries"] = queries_at(new, np.where(new["tracks_visible"][t, each], t, -1))
    return _mirrored(new) if flip else new


def _resampled(name: str, frames: Array, box: Box, size: Size, flip: bool) -> Array:
    """Colours are blended. A label takes its nearest pixel's value, since blending at an edge invents a surface."""
    left, top, width, height = box
    if name == "rgb":
        method = cv2.INTER_AREA if width >= size[0] and height >= size[1] else cv2.INTER_LINEAR
        cropped = frames[:, top : top + height, left : left + width]
        resized = (cv2.resize(frame, size, interpolation=method) for frame in cropped)
        return np.stack([cv2.flip(frame, 1) if flip else frame for frame in resized])
    x = left + (2 * np.arange(size[0]) + 1) * width // (2 * size[0])
    y = top + (2 * np.arange(size[1]) + 1) * height // (2 * size[1])
    pixels = y[:, None] * frames.shape[2] + (x[::-1] if flip else x)
    return frames.reshape(len(frames), math.prod(frames.shape[1:3]), *frames.shape[3:]).take(pixels, axis=1)


def _moved_points(view: Sample, name: str, to_new: Array, size: Size) -> Sample:
    """Zero stands for a joint that has no place in the picture, and stays zero."""
    xy, visible = view[name], view[f"{name}_visible"]
    placed = visible | xy.any(axis=-1)
    moved = np.where(placed[..., None], xy * to_new.diagonal()[:2] + to_new[:2, 2], 0).astype(xy.dtype)
    return {name: moved, f"{name}_visible": visible & inside(moved, size)}


def _mirrored(view: Sample) -> Sample:
    """Negates x in the world, in the camera and in each joint, so that every pose is still a rotation."""
    signs = _MIRROR.diagonal().astype(np.float32)
    points = {name: view[name] * signs[:3] for name in ("tracks_3d", "scene_flow") if name in view}
    poses = {name: view[name] * np.outer(signs, signs) for name in ("cam_to_world", "keypoint_poses") if name in view}
    return view | points | poses
