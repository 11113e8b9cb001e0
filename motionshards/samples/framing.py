"""Crops, resizes and mirrors a sample, so that every label still fits the pictures."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from motionshards.errors import UsageError
from motionshards.geometry.camera import inside, pixel_grid, resize_intrinsics
from motionshards.samples.sample import Sample, fields_in
from motionshards.samples.tracks import with_queries_shown
from motionshards.schema.arrays import Array, Size
from motionshards.schema.fields import Field

Box = tuple[int, int, int, int]
"""The first column, the first row, the width and the height of a crop, in stored pixels."""

_MIRROR = np.array([-1, 1, 1, 1], np.float32)
"""x is negated in the world, in the camera and in each joint, so that every pose is still a rotation."""


def check_framing(fields: Mapping[str, Field], flip: bool, where: str) -> None:
    """Raises UsageError if some of these fields cannot be cropped or, with `flip`, mirrored."""
    if names := " and ".join(name for name, field in fields.items() if field.kind is None):
        raise UsageError(
            f"{where}: the kind of {names} is not stated, so a crop or flip could make it wrong; "
            f"state it in the labeller's `provides`, or pass fields without {names}"
        )
    if flip and (names := " and ".join(name for name, field in fields.items() if field.kind == "controls")):
        raise UsageError(f"{where}: a flip cannot mirror {names}; pass fields without {names}, or do not flip")


def reframed(sample: Sample, box: Box, size: Size, flip: bool) -> Sample:
    """The sample cut to `box`, resized to `size`, and then mirrored if `flip`."""
    fields = fields_in(sample)
    to_new = resize_intrinsics(np.array([[1.0, 0, -box[0]], [0, 1, -box[1]], [0, 0, 1]]), box[2:], size)
    if flip:
        to_new = np.array([[-1, 0, size[0] - 1], [0, 1, 0], [0, 0, 1]]) @ to_new
    new = dict(sample)
    for name, field in fields.items():
        if field.is_dense:
            new[name] = _resampled(new[name], field, box, size, flip)
        new[name] = _converted(new[name], field, to_new, flip)
    _hide_what_left(sample, new, fields, size)
    meta = new["meta"] = {**sample["meta"], "size": list(size), "crop": list(box), "flipped": flip}
    if "frame_intrinsics" in meta:
        meta["frame_intrinsics"] = _camera_matrix(np.array(meta["frame_intrinsics"]), to_new, flip).tolist()
    return with_queries_shown(new)


def _resampled(frames: Array, field: Field, box: Box, size: Size, flip: bool) -> Array:
    """Colours are blended. A label takes its nearest pixel's value, since blending at an edge invents a surface."""
    left, top, width, height = box
    if field.kind == "picture":
        method = cv2.INTER_AREA if width >= size[0] and height >= size[1] else cv2.INTER_LINEAR
        cropped = frames[:, top : top + height, left : left + width]
        resized = (cv2.resize(frame, size, interpolation=method) for frame in cropped)
        return np.stack([cv2.flip(frame, 1) if flip else frame for frame in resized])
    x = left + (2 * np.arange(size[0]) + 1) * width // (2 * size[0])
    y = top + (2 * np.arange(size[1]) + 1) * height // (2 * size[1])
    pixels = y[:, None] * frames.shape[2] + (x[::-1] if flip else x)
    return frames.reshape(len(frames), math.prod(frames.shape[1:3]), *frames.shape[3:]).take(pixels, axis=1)


def _camera_matrix(matrix: Array, to_new: Array, flip: bool) -> Array:
    """A mirrored camera keeps a positive focal length, since its own x axis is mirrored with the picture."""
    return to_new @ matrix * (_MIRROR[:3] if flip else 1)


def _converted(values: Array, field: Field, to_new: Array, flip: bool) -> Array:
    """`to_new` (3,3) takes the old pixels to the new ones."""
    scale, shift = to_new.diagonal()[:2], to_new[:2, 2]
    match field.kind:
        case "camera_matrix":
            return _camera_matrix(values, to_new, flip)
        case "pixel_positions":
            return (values * scale + shift).astype(values.dtype)
        case "pixel_vectors":
            return values * scale.astype(values.dtype)
        case "camera_vectors" | "world_points" if flip:
            return values * _MIRROR[:3]
        case "poses" | "motions" if flip:
            return values * np.outer(_MIRROR, _MIRROR)
    return values


def _hide_what_left(old: Sample, new: Sample, fields: Mapping[str, Field], size: Size) -> None:
    """Changes `new`, so that what the crop removes is not seen and has no place in 3D."""
    masks = {name: str(field.holds_where) for name, field in fields.items() if field.holds_where in fields}
    for name, mask in masks.items():
        if fields[name].kind == "pixel_vectors":
            new[mask] &= inside(pixel_grid(size) + new[name], size)
        elif fields[name].kind == "pixel_positions":
            # Zero stands for a joint that has no place in the picture, and stays zero.
            new[name][~(old[mask] | old[name].any(axis=-1))] = 0
            new[mask] = old[mask] & inside(new[name], size)
    for name, mask in masks.items():
        if fields[name].kind == "world_points":
            new[name] = np.where((old[mask] & ~new[mask])[..., None], np.nan, new[name])
