"""What the flow between two frames says about which places move by themselves, and which are still."""

import cv2
import numpy as np

from motionshards.geometry.camera import inside, pixel_grid, resize_points
from motionshards.geometry.flow import length, sample, squared_length, warp
from motionshards.models.tracking.scene_motion import (
    centred,
    fit_epipole,
    fit_planes,
    parallax,
    plane_terms,
    weighted_quantile,
)
from motionshards.schema import limits
from motionshards.schema.arrays import Array, Size

_CELL_PX = 4
_NODES = np.s_[::3, ::3]
"""The cells to which the scene's motion is fitted."""
_RIM = 0.7
"""The picture's rim begins at this share of the way from its centre to its edge."""
_PARALLAX_OVER_RIM = 2.5
_PARALLAX_OVER_CAMERA = 3
"""Parallax is believed up to these multiples of the rim's parallax, and of the picture's typical motion."""
_3X3 = np.ones((3, 3), np.uint8)


def shrunk(image: Array, size: Size) -> Array:
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


class Cells:
    """A coarse grid over pictures of one size."""

    def __init__(self, picture: Size) -> None:
        self.picture = picture
        self.size = max(picture[0] // _CELL_PX, 1), max(picture[1] // _CELL_PX, 1)
        self.xy = resize_points(pixel_grid(self.size), self.size, picture).astype(np.float32)
        self._terms = plane_terms(self.xy, picture)
        self._outwardness = np.abs(centred(self.xy, picture)).max(axis=-1)

    def follow(self, flows: Array, start: Array | None = None) -> Array:
        """Where `flows`, one after another, take each cell's centre, or the points `start`."""
        xy = self.xy if start is None else start
        for flow in flows:
            xy = xy + sample(flow, xy).clip(-limits.MAX_SIDE, limits.MAX_SIDE)
        return xy

    def evidence(self, first: Array, second: Array, landed: Array, returned: Array) -> Array:
        """(h,w,2), each from 0 to 1: the evidence that a cell moves by itself, and that it is still.

        The flow takes the cells of the grey image `first` to `landed` in `second`, and from there back to `returned`.
        A blank cell gives neither kind of evidence.
        """
        steps, in_view = landed - self.xy, inside(landed, self.picture)
        consistent = in_view / (1 + squared_length(returned - self.xy) / (0.25 + 0.002 * squared_length(steps)))
        texture = self._texture(first)
        trust = consistent * texture / (texture + 1) + np.float32(1e-6)
        scene, scene_parallax, camera_px = self._scene_steps(steps, trust)

        off_px = length(steps - scene)
        noise_px = weighted_quantile(off_px[_NODES], trust[_NODES], 0.5)
        allowed = 0.25**2 + (2.5 * noise_px) ** 2 + 0.04**2 * squared_length(scene)
        allowed += 0.1**2 * squared_length(scene_parallax)
        departs = 1 / (1 + np.square(2.25 * allowed / (np.square(off_px) + 1e-4)))

        # Flow is often wrong on plain surfaces and along edges. There the scene's motion fits the pictures as well.
        gain = self._misfit(first, second, scene) / (self._misfit(first, second, steps) + 0.5)
        fits_better = np.clip((gain - 1.1) / 0.5, 0, 1)
        stays = inside(self.xy + scene, self.picture)
        moving = departs * fits_better * (0.3 + 0.7 * consistent) * (in_view & stays)
        doubted = moving * _may_be_scenery(moving, off_px, stays, camera_px)
        still = (1 - departs) * trust + 0.3 * doubted + 0.2 * departs * (1 - fits_better) * stays
        return np.dstack([(moving - doubted) / (1 + noise_px**2), still]).astype(np.float32)

    def _texture(self, grey: Array) -> Array:
        """About the slope, in grey levels a pixel, in the direction in which the picture varies least."""
        x, y = (cv2.Sobel(grey, cv2.CV_32F, *along, ksize=1, scale=0.5) for along in ((1, 0), (0, 1)))
        xx, xy, yy = (self._pooled(product) for product in (x * x, x * y, y * y))
        return 2 * np.sqrt(np.maximum((xx + yy) / 2 - np.sqrt(np.square((xx - yy) / 2) + xy * xy), 0))

    def _pooled(self, image: Array) -> Array:
        return cv2.resize(cv2.blur(image, (5, 5)), self.size)

    def _misfit(self, first: Array, second: Array, steps: Array) -> Array:
        """How far the images differ along `steps`, with most of a smooth change of light taken out."""
        change = cv2.subtract(warp(second, cv2.resize(steps, self.picture)), first, dtype=cv2.CV_16S)
        return self._pooled(np.abs(cv2.addWeighted(change, 1, cv2.blur(change, (15, 15)), -0.7, 0, dtype=cv2.CV_32F)))

    def _scene_steps(self, steps: Array, trust: Array) -> tuple[Array, Array, float]:
        """The steps of a still scene that are nearest to `steps`, their parallax, and the picture's typical motion."""
        outwardness, trust = self._outwardness[_NODES].ravel(), trust[_NODES].ravel()
        weights, nodes = trust * (0.3 + outwardness**2), steps[_NODES].reshape(-1, 2)
        plane = self._terms @ fit_planes(self._terms[_NODES].reshape(-1, 6), nodes[None], weights[None])[0]
        xy, departures = (self.xy + plane) / np.float32(self.picture[0]) - 0.5, steps - plane
        at_nodes = xy[_NODES].reshape(-1, 2), departures[_NODES].reshape(-1, 2)
        epipole = fit_epipole(*at_nodes, trust * (0.1 + outwardness**4))
        along = parallax(xy, departures, epipole)

        # A lone moving thing also lines up with some epipole, so parallax needs support from the rim and the camera.
        along_px, camera_px = length(along), weighted_quantile(length(nodes), weights, 0.5)
        across = squared_length((departures - along)[_NODES]) / np.square(0.3 + 0.03 * along_px[_NODES])
        rim_px = weighted_quantile(along_px[_NODES], trust * (outwardness > _RIM) / (1 + across.ravel()) + 1e-6, 0.85)
        reach_px = min(_PARALLAX_OVER_RIM * rim_px, _PARALLAX_OVER_CAMERA * camera_px)
        along *= np.minimum(1, reach_px / (along_px + 1e-6))[..., None]
        return plane + along, along, camera_px


def _may_be_scenery(moving: Array, off_px: Array, stays: Array, camera_px: float) -> Array:
    """From 0 to 1 for each cell: whether it is in a region that runs off the picture, no faster than parallax could.

    That is how a floor or a near wall looks when the fit has missed it. `stays` is where the scene stays in view.
    """
    count, regions = cv2.connectedComponents((cv2.GaussianBlur(moving, (5, 5), 1) > 0.15).view(np.uint8))
    within = cv2.erode(stays.view(np.uint8), _3X3, borderValue=0)
    shore = within > cv2.erode(within, _3X3)
    flat = regions.ravel()
    contact = np.bincount(regions[shore], minlength=count) / np.sqrt(np.bincount(flat) + 1)
    speed_px = np.bincount(flat, (moving * off_px).ravel()) / (np.bincount(flat, moving.ravel()) + 1e-6)
    doubt = np.minimum(contact / 0.7, 1) / (1 + (speed_px / (_PARALLAX_OVER_CAMERA * camera_px + 1e-3)) ** 4)
    doubt[0] = 0.5
    return doubt.astype(np.float32)[regions]
