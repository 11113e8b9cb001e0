"""Id images: (H,W) uint8, in which 0 is nothing and each other value is one object."""

import itertools

import cv2
import numpy as np

from motionshards.geometry.camera import inside
from motionshards.geometry.flow import warp
from motionshards.schema.arrays import Array, Size

_SURE_PX = 3
"""A pixel this far from a mask's edge votes as firmly as any."""
_COLOUR_NOISE = 15
"""Levels, summed over the three colours, by which two views of one point differ anyway."""


def ids_in(ids: Array) -> list[int]:
    """The objects that an id image, or a stack of them, shows."""
    return (np.flatnonzero(np.bincount(ids.ravel())[1:]) + 1).tolist()


def resize_ids(ids: Array, size: Size) -> Array:
    """Gives each new pixel the id that covers most of it, so that no id is invented and no edge shifts."""
    if ids.shape[::-1] == size:
        return ids
    method = cv2.INTER_AREA if size[0] <= ids.shape[1] and size[1] <= ids.shape[0] else cv2.INTER_LINEAR
    resized, most = (
        np.zeros(size[::-1], np.uint8),
        cv2.resize(cv2.compare(ids, 0, cv2.CMP_EQ), size, None, 0, 0, method),
    )
    for id in ids_in(ids):
        cover = cv2.resize(cv2.compare(ids, id, cv2.CMP_EQ), size, interpolation=method)
        resized[cover > most] = id
        most = np.maximum(most, cover)
    return resized


def pixels_at(images: Array, frame: Array, xy: Array) -> Array:
    """The values of `images`, (T,H,W), at the pixels nearest to `xy`, (..., 2). A point off the image gives 0."""
    height, width = images.shape[1:]
    on_image = inside(xy, (width, height))
    x, y = np.moveaxis(np.floor(np.where(on_image[..., None], xy, 0) + 0.5).astype(int), -1, 0)
    values = images[frame.astype(int), np.minimum(y, height - 1), np.minimum(x, width - 1)]
    return np.where(on_image, values, 0).astype(images.dtype)


def distance_to(mask: Array) -> Array:
    """(H,W) float32: how many pixels each pixel is from a boolean mask. It is huge if the mask is empty."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)


def signed_distance(mask: Array) -> Array:
    """(H,W) float32: pixels from a boolean mask's outline, positive inside."""
    return np.clip(distance_to(~mask) - distance_to(mask), -999, 999)


def centre(mask: Array) -> Array:
    """(2,) x and y, of a mask that is not empty."""
    moments = cv2.moments(mask.view(np.uint8), True)
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


def overlay(first: Array, second: Array) -> Array:
    """Both id images in one. Where they disagree the smaller object wins, since it is likelier to lie in front."""
    area = np.maximum(np.bincount(first.ravel(), minlength=256), np.bincount(second.ravel(), minlength=256))
    area[0] = first.size + 1
    return np.where(area[first] <= area[second], first, second)


def _chained(flows: Array) -> list[Array]:
    """Given each frame's flow to the one before it, returns each frame's flow all the way to the start."""
    return list(itertools.accumulate(flows, lambda total, flow: flow + warp(total, flow)))


def _trust(rgb: Array, key_rgb: Array, to_key: Array) -> Array:
    difference = cv2.absdiff(warp(key_rgb, to_key), rgb).sum(axis=-1, dtype=np.float32)
    return (_COLOUR_NOISE / (_COLOUR_NOISE + cv2.blur(difference, (3, 3)))) ** 3


def carry_ids(first: Array, last: Array, rgb: Array, forward: Array, backward: Array) -> Array:
    """(T,H,W) id images for the frames `rgb`, given those of the first and the last, and the flow between them.

    Both ends vote on each pixel, the nearer one more strongly. Each end votes twice: along the flow, and along
    the straight path of the object's centre, which holds where a small, fast object has the background's flow.
    A vote counts for more the better the colours match along its path.
    """
    steps = len(rgb) - 1
    ids = np.zeros(rgb.shape[:3], np.uint8)
    ids[0], ids[-1] = first, last
    if steps < 2:
        return ids
    flows = list(zip(_chained(backward[:-1]), _chained(forward[:0:-1])[::-1], strict=True))
    strongest = np.zeros(ids.shape, np.float32)
    for id in ids_in(ids[[0, -1]]):
        masks = first == id, last == id
        firmness = [np.clip(signed_distance(mask), -_SURE_PX, _SURE_PX) for mask in masks]
        centres = [centre(mask).astype(np.float32) for mask in masks if mask.any()]
        travel = centres[1] - centres[0] if len(centres) == 2 else None
        for t in range(1, steps):
            votes, weights = np.zeros((2, *first.shape), np.float32)
            for end, flow in enumerate(flows[t - 1]):
                ahead = end - t / steps
                for path in [flow] if travel is None else [flow, np.full_like(flow, travel * ahead)]:
                    weight = (1 - abs(ahead)) * _trust(rgb[t], rgb[-end], path)
                    votes += weight * warp(firmness[end], path)
                    weights += weight
            votes /= weights
            ids[t][votes > strongest[t]] = id
            strongest[t] = np.maximum(strongest[t], votes)
    return ids
