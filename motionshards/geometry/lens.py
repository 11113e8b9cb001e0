"""Lens distortion, and the pinhole picture that takes the place of a distorted one."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from motionshards.geometry.camera import pixel_grid, project, rays_through, resize_points
from motionshards.schema.arrays import Array, Size

COEFFICIENT_COUNTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
ZOOM_RANGE = (0.6, 4.0)
"""The pinhole's focal length over the lens's. A fisheye's whole view would shrink the centre to nothing."""


def _tilt(tau_x: float, tau_y: float) -> Array:
    """(3,3): OpenCV's homography onto a sensor that is tilted by these angles."""
    about_x = np.array([[1, 0, 0], [0, np.cos(tau_x), np.sin(tau_x)], [0, -np.sin(tau_x), np.cos(tau_x)]])
    about_y = np.array([[np.cos(tau_y), 0, -np.sin(tau_y)], [0, 1, 0], [np.sin(tau_y), 0, np.cos(tau_y)]])
    turn = about_y @ about_x
    return np.array([[turn[2, 2], 0, -turn[0, 2]], [0, turn[2, 2], -turn[1, 2]], [0, 0, 1]]) @ turn


@dataclasses.dataclass(frozen=True)
class Lens:
    """A distortion model under its ROS name, with its coefficients in the order of ROS and OpenCV."""

    model: str
    coefficients: tuple[float, ...]

    def distort(self, xy: Array) -> Array:
        """Rays (..., 2), given as x/z and y/z, to where the lens puts them, in the same units."""
        x, y = xy[..., 0], xy[..., 1]
        r2 = x * x + y * y
        if self.model == "equidistant":
            radius = np.sqrt(np.maximum(r2, 1e-20))
            angle = np.arctan(radius)
            return xy * (angle * np.polyval([*self.coefficients[::-1], 1], angle**2) / radius)[..., None]
        k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4, tau_x, tau_y = (*self.coefficients, *[0.0] * 10)[:14]
        radial = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
        shared = radial + 2 * (p1 * y + p2 * x)
        distorted = np.stack([x * shared + (p2 + s1 + s2 * r2) * r2, y * shared + (p1 + s3 + s4 * r2) * r2], axis=-1)
        if not (tau_x or tau_y):
            return distorted
        tilt = _tilt(tau_x, tau_y)
        on_sensor = distorted @ tilt[:, :2].T + tilt[:, 2]
        return on_sensor[..., :2] / on_sensor[..., 2:]

    def undistort(self, distorted: Array) -> Array:
        """The inverse of `distort`, by Newton's method. A point that no ray reaches is NaN."""
        xy, step = distorted.astype(float), 1e-7
        with np.errstate(all="ignore"):
            for _ in range(30):
                at = self.distort(xy)
                (a, c), (b, d) = (np.moveaxis(self.distort(xy + each) - at, -1, 0) / step for each in step * np.eye(2))
                u, v = np.moveaxis(distorted - at, -1, 0)
                xy = xy + np.stack([d * u - b * v, a * v - c * u], axis=-1) / (a * d - b * c)[..., None]
            # Far out, a polynomial folds back over the picture. Those solutions are not rays.
            found = (np.abs(self.distort(xy) - distorted).max(axis=-1) < 1e-6) & (a > 0) & (d > 0) & (a * d > b * c)
        return np.where(found[..., None], xy, np.nan)


def _pixels(rays: Array, intrinsics: Array) -> Array:
    return project(np.concatenate([rays, np.ones_like(rays[..., :1])], axis=-1), intrinsics)


@dataclasses.dataclass(frozen=True)
class Undistortion:
    """Relates the recorded picture to the pinhole picture. Both are upright and of `size`."""

    lens: Lens
    intrinsics: Array
    """(3,3), of the recorded picture."""
    pinhole: Array
    """(3,3), of the undistorted picture."""
    size: Size

    @classmethod
    def widest(cls, lens: Lens, intrinsics: Array, size: Size) -> "Undistortion | None":
        """The widest view in which every pixel was recorded, or None if the lens leaves no such view.

        The principal point and the pixels' shape stay as they are.
        """
        grid = np.stack(np.meshgrid(*(np.linspace(0, side - 1, 65) for side in size)), axis=-1)

        def view(zoom: float) -> Undistortion:
            return cls(lens, intrinsics, intrinsics @ np.diag([zoom, zoom, 1]), size)

        def is_filled(zoom: float) -> bool:
            with np.errstate(all="ignore"):
                xy = view(zoom).recorded_points(grid)
                unfolded = (np.diff(xy[..., 0], axis=1) > 0).all() and (np.diff(xy[..., 1], axis=0) > 0).all()
            return bool(unfolded and (xy >= 0).all() and (xy <= np.subtract(size, 1)).all())

        wide, narrow = ZOOM_RANGE
        if not is_filled(narrow):
            return None
        for _ in range(20):
            middle = (wide + narrow) / 2
            wide, narrow = (wide, middle) if is_filled(middle) else (middle, narrow)
        return view(narrow)

    def as_meta(self) -> dict[str, Any]:
        """What a sample's meta records of the lens."""
        return {
            "distortion": {
                "model": self.lens.model,
                "coefficients": list(self.lens.coefficients),
                "intrinsics": self.intrinsics.tolist(),
                "pinhole_intrinsics": self.pinhole.tolist(),
                "size": list(self.size),
            }
        }

    @classmethod
    def from_meta(cls, meta: Mapping[str, Any]) -> "Undistortion | None":
        """How the frames of a camera, clip or sample with this meta were undistorted, or None if they were not."""
        if not (record := meta.get("distortion")):
            return None
        lens, (width, height) = Lens(record["model"], tuple(record["coefficients"])), record["size"]
        return cls(lens, np.array(record["intrinsics"]), np.array(record["pinhole_intrinsics"]), (width, height))

    def recorded_points(self, xy: Array) -> Array:
        """Pixels (..., 2) of the pinhole picture to pixels of the recorded one."""
        return _pixels(self.lens.distort(rays_through(xy, self.pinhole)[..., :2]), self.intrinsics)

    def points(self, xy: Array) -> Array:
        """Recorded pixels (..., 2) to the pinhole picture. One near the rim may land outside it, or be NaN."""
        return _pixels(self.lens.undistort(rays_through(np.asarray(xy, float), self.intrinsics)[..., :2]), self.pinhole)

    def box(self, box: Array) -> Array | None:
        """A recorded x0, y0, x1, y1 to the box around what the pinhole picture shows of it, or None if nothing."""
        x0, y0, x1, y1 = box
        xy = self.points(np.stack(np.meshgrid(np.linspace(x0, x1, 65), np.linspace(y0, y1, 65)), axis=-1))
        xy = xy[np.isfinite(xy).all(axis=-1)]
        low = np.maximum(xy.min(axis=0, initial=np.inf), -0.5)
        high = np.minimum(xy.max(axis=0, initial=-np.inf), np.subtract(self.size, 0.5))
        return np.concatenate([low, high]) if (low <= high).all() else None

    def maps(self, size: Size) -> tuple[Array, Array]:
        """With both pictures resized to `size`: the recorded x and y of each pinhole pixel, each (H,W) float32."""
        xy = self.recorded_points(resize_points(pixel_grid(size).astype(float), size, self.size))
        xy = np.clip(resize_points(xy, self.size, size), 0, np.subtract(size, 1)).astype(np.float32)
        return np.ascontiguousarray(xy[..., 0]), np.ascontiguousarray(xy[..., 1])

    def mask(self, mask: Array, maps: tuple[Array, Array] | None = None) -> Array:
        """An (H,W) image of booleans or ids, of any size, as the pinhole picture shows it.

        For many masks, pass the `maps` of their size, so that those are computed once.
        """
        x, y = maps or self.maps((mask.shape[1], mask.shape[0]))
        return mask[np.rint(y).astype(np.intp), np.rint(x).astype(np.intp)]
