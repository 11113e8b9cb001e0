"""Rendered clips with photographic texture, sensor noise, camera motion and occluders."""

import dataclasses
import os
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from motionshards.geometry.camera import rigid
from motionshards.rendering import scene
from motionshards.schema.arrays import Array, Size

SIZE = (398, 224)
FRAMES = 48
_PHOTOS = ("middlebury_stereo/*/im0.png", "middlebury_flow/*/frame10.png", "nuscenes/*/*CAM_FRONT__*.jpg")


def shared_data() -> Path:
    """The folder of real recordings."""
    root = os.environ.get("MOTIONSHARDS_SHARED")
    if not root or not (Path(root) / "data").is_dir():
        raise SystemExit("Set MOTIONSHARDS_SHARED to the folder that holds data/")
    return Path(root) / "data"


def read_rgb(path: Path) -> Array:
    return cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)


@dataclasses.dataclass(frozen=True)
class Rendered:
    rgb: Array
    """(T,H,W,3) uint8."""
    view: scene.View
    """Gives the exact flow and tracks."""


def render(seed: int, speed: float = 1.0, frames: int = FRAMES, size: Size = SIZE) -> Rendered:
    """A wall and three nearer cards that cross it and turn, seen by a hand-held camera."""
    rng = np.random.default_rng(seed)
    wall, *photos = (photograph(seed + index) for index in range(4))
    surround = np.pad(wall, [(side // 2,) * 2 for side in wall.shape[:2]] + [(0, 0)], "symmetric")
    wall_pose = _pose((0, 0, 2), rng.uniform(-0.2, 0.2, 3))
    cards = [scene.Card(surround, (6.0, 6.0 * wall.shape[0] / wall.shape[1]), lambda t: wall_pose)]
    for photo, depth_m in zip(photos, (1.4, 1.1, 0.8), strict=True):
        top, left = (rng.integers(side - 240) for side in photo.shape[:2])
        centre_m = np.array([*rng.uniform(-1, 1, 2) * (0.3, 0.15), 1]) * depth_m
        path = _wander(rng, centre_m, np.array([0.4, 0.15, 0.08]) * depth_m, 0.35, speed)
        extent_m = rng.uniform(0.15, 0.3, 2) * depth_m
        cards.append(scene.Card(photo[top : top + 240, left : left + 240], tuple(extent_m), path))
    camera = _wander(rng, np.zeros(3), np.full(3, 0.12), 0.07, speed)
    view = scene.View(tuple(cards), camera, _intrinsics(size), size)
    large = view.resized((2 * size[0], 2 * size[1]))
    return Rendered(np.stack([sense(large.rgb(t), size, t, rng) for t in range(frames)]), view)


def _wander(rng: np.random.Generator, centre_m: Array, reach_m: Array, turn: float, speed: float) -> scene.Path:
    """Each of the six degrees of freedom swings at its own rate."""
    rate, phase = speed * rng.uniform(0.03, 0.08, 6), rng.uniform(0, 2 * np.pi, 6)

    def pose(t: int) -> Array:
        swing = np.sin(rate * t + phase)
        return _pose(centre_m + reach_m * swing[:3], turn * swing[3:])

    return pose


def sense(large: Array, size: Size, t: int, rng: np.random.Generator, noise: float = 2) -> Array:
    """Shrinks the image, then adds the drift of automatic exposure and noise, in grey levels."""
    image = cv2.resize(large, size, interpolation=cv2.INTER_AREA) * np.float32(1 + 0.04 * np.sin(t / 9))
    return np.clip(np.rint(image + noise * rng.standard_normal(image.shape, np.float32)), 0, 255).astype(np.uint8)


def photograph(index: int) -> Array:
    paths = [path for pattern in _PHOTOS for path in sorted(shared_data().glob(pattern))]
    return read_rgb(paths[index % len(paths)])


def _intrinsics(size: Size) -> Array:
    focal = 0.8 * size[0]
    return np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])


def _pose(place_m: ArrayLike, turn: ArrayLike = (0, 0, 0)) -> Array:
    return rigid(Rotation.from_rotvec(turn).as_matrix(), np.asarray(place_m))
