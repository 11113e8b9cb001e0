"""Paints the 3D view, as seen by an eye that circles around what the cameras see."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from motionshards.drawing.painting import Pen
from motionshards.geometry.camera import inside, project, rigid, transform
from motionshards.schema.arrays import Array, Size
from motionshards.viewer.space import Coloured, Sight

_BACKGROUND = (13, 16, 23)
_DISTANCE = 2.7
_CLOUD_CELLS = 170
"""How many points of a cloud fit side by side in the picture's height, before it is zoomed."""
_RADII = {"tracks": 1.8, "keypoints": 4}


class Eye(NamedTuple):
    """Angles are in radians, and the shift is in picture heights."""

    turn: float = 0
    tilt: float = 0
    zoom: float = 1
    shift_x: float = 0
    shift_y: float = 0

    def from_view(self) -> Array:
        """(4,4) from axes with z up to the eye's. Before it is turned or tilted, it looks along y."""
        rotation = Rotation.from_euler("zx", [-self.turn, math.pi / 2 + self.tilt]).as_matrix()
        return rigid(rotation, np.array([0, 0, _DISTANCE]))

    def intrinsics(self, size: Size) -> Array:
        focal, (width, height) = 1.3 * min(size) * self.zoom, size
        x, y = width / 2 + height * self.shift_x, height / 2 + height * self.shift_y
        return np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]])


def _outline(sight: Sight, length: float) -> Coloured:
    """A camera as a pyramid, whose tip is its centre."""
    x, y = np.divide(sight.size, 2 * (max(sight.size) if sight.intrinsics is None else sight.intrinsics[0, 0]))
    corners = length * np.array([[-x, -y, 1], [x, -y, 1], [x, y, 1], [-x, y, 1]])
    edges = np.stack([0 * corners, corners, np.roll(corners, 1, axis=0)], axis=1)
    return Coloured(transform(sight.cam_to_world, edges), np.tile(sight.colour, (4, 1)))


def _clouds(clouds: Sequence[Coloured], to_eye: Array, intrinsics: Array, size: Size, cell_px: int) -> Array:
    """Each point fills a cell, and of several in one cell the nearest is seen."""
    cells = math.ceil(size[0] / cell_px), math.ceil(size[1] / cell_px)
    picture = np.full((cells[1], cells[0], 3), _BACKGROUND, np.uint8)
    if clouds:
        seen = transform(to_eye, np.concatenate([cloud.points for cloud in clouds]))
        xy = (project(seen, intrinsics) + 0.5) / cell_px - 0.5
        shown = np.flatnonzero(inside(xy, cells) & (seen[:, 2] > 0))
        far_first = shown[np.argsort(-seen[shown, 2])]
        x, y = xy[far_first].round().astype(int).T
        picture[y, x] = np.concatenate([cloud.rgb for cloud in clouds])[far_first]
    enlarged = cv2.resize(picture, None, fx=cell_px, fy=cell_px, interpolation=cv2.INTER_NEAREST)
    return enlarged[: size[1], : size[0]].copy()


def paint_scene(sights: Sequence[Sight], to_view: Array, eye: Eye, size: Size) -> Array:
    """(H,W,3) RGB. Tracks, joints and cameras are drawn over the clouds, so that none is hidden."""
    to_eye, intrinsics = eye.from_view() @ to_view, eye.intrinsics(size)
    clouds = [sight.cloud for sight in sights if sight.cloud]
    pen = Pen(_clouds(clouds, to_eye, intrinsics, size, math.ceil(eye.zoom * min(size) / _CLOUD_CELLS)), size)
    for sight in sights:
        marks = {**sight.marks, "camera": _outline(sight, 0.1 / float(np.linalg.norm(to_view[0, :3])))}
        for name, mark in marks.items():
            seen = transform(to_eye, mark.points)
            if name in _RADII:
                ahead = seen[:, 2] > 0
                pen.circles(project(seen[ahead], intrinsics), mark.rgb[ahead], _RADII[name])
            else:
                ahead = (seen[..., 2] > 0).all(axis=1)
                pen.lines(project(seen[ahead], intrinsics), mark.rgb[ahead])
    return pen.picture
