"""The tabletop scene: a table, a card that slides 8 mm a frame, a still card, and three cameras."""

from collections.abc import Sequence

import cv2
import numpy as np

from motionshards.geometry.camera import resize_intrinsics, rigid
from motionshards.rendering.scene import Card, Path, View
from motionshards.schema.arrays import Array, Size

SLIDING_CARD = 1
"""Its index among the scene's cards."""
SLIDE_M = 0.008
BASELINE_M = {"wrist": 0.063, "left": 0.12, "right": 0.12}
_FOCAL_PX = {"wrist": 733.0, "left": 531.0, "right": 531.0}
_FULL_SIZE = (1280, 720)


def painted_texture(seed: int, side: int, tint: tuple[int, int, int]) -> Array:
    """(side,side,3) uint8: overlapping discs of all sizes, whose statistics are close to a photograph's."""
    rng = np.random.default_rng(seed)
    texture = np.full((side, side, 3), tint, np.uint8)
    count = side * side // 150
    radii = np.sort(np.minimum(2.5 / np.sqrt(rng.uniform(1e-4, 1, count)), side / 8))[::-1]
    colours = np.clip(tint + rng.normal(0, 38, (count, 1)) + rng.normal(0, 12, (count, 3)), 0, 255)
    for centre, radius, colour in zip(rng.integers(0, side, (count, 2)), radii, colours, strict=True):
        cv2.circle(texture, centre.tolist(), int(radius), colour.tolist(), -1)
    return cv2.GaussianBlur(texture, (0, 0), 0.9)


def look_at(eye_m: Sequence[float], target_m: Sequence[float]) -> Array:
    """The pose of a level camera at `eye_m` that faces `target_m`, in a world whose z is up."""
    forward = np.subtract(target_m, eye_m) / np.linalg.norm(np.subtract(target_m, eye_m))
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right)
    return rigid(np.column_stack([right, np.cross(forward, right), forward]), np.array(eye_m))


def _lying_at(x: float, y: float, z: float) -> Array:
    return rigid(np.diag([1.0, -1, -1]), np.array([x, y, z]))


def _sliding(t: int) -> Array:
    """Back and forth, turning every 30 frames."""
    return _lying_at(0.38 + SLIDE_M * (30 - abs(t % 60 - 30)), 0.02, 0.06)


def _wrist(t: int) -> Array:
    eye = (0.5 + 0.06 * np.sin(t / 11), -0.15 + 0.03 * np.sin(t / 7), 0.42 + 0.02 * np.sin(t / 9))
    return look_at(eye, (0.5 + 0.03 * np.sin(t / 13), 0.01 * np.sin(t / 6), 0))


_PATHS: dict[str, Path] = {
    "wrist": _wrist,
    "left": lambda t: look_at((0.2, 0.5, 1.0), (0.5, 0, 0)),
    "right": lambda t: look_at((0.25, -0.55, 1.0), (0.5, 0, 0)),
}


def tabletop(size: Size = _FULL_SIZE, textures: Sequence[Array] | None = None) -> dict[str, View]:
    """The `wrist` view, about 45 cm from the table, and the still `left` and `right` ones, at 1 to 1.5 m.

    `textures` are RGB images for the table, the sliding card and the still card.
    """
    table, slider, still = textures or (
        painted_texture(0, 2400, (150, 125, 100)),
        painted_texture(1, 160, (200, 70, 60)),
        painted_texture(2, 160, (70, 120, 190)),
    )
    cards = (
        Card(table, (4.4, 4.4), lambda t: _lying_at(0.5, 0, 0)),
        Card(slider, (0.16, 0.12), _sliding),
        Card(still, (0.12, 0.12), lambda t: _lying_at(0.72, 0.14, 0.03)),
    )
    views = {}
    for name, path in _PATHS.items():
        intrinsics = np.array([[_FOCAL_PX[name], 0, 641.5], [0, _FOCAL_PX[name], 357.0], [0, 0, 1]])
        views[name] = View(cards, path, resize_intrinsics(intrinsics, _FULL_SIZE, size), size)
    return views
