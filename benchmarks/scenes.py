"""Rendered clips with photographic texture, sensor noise, camera motion and occluders."""

import dataclasses
import os
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from motionshards.geometry.camera import project, rigid, transform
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


def render_animal(seed: int, frames: int = 36, size: Size = SIZE) -> tuple[Rendered, Array]:
    """A jointed animal gallops past a photograph, blurred and with shifting shading, as the camera pans.

    Also gives (N,3) queries on its body, neck and legs, at the first frame.
    """
    rng, pace_m = np.random.default_rng(seed), 0.03 + 0.01 * (seed % 6)
    photo = np.pad(photograph(seed), ((200, 200), (2000, 2000), (0, 0)), "symmetric")
    wall = scene.Card(photo, (4.5 * photo.shape[1] / photo.shape[0], 4.5), lambda t: _pose((1, 0, 3)))

    def body(t: float) -> Array:
        place_m = pace_m * t + 0.3 * np.sin(t / 10), 0.1 * np.sin(0.3 * t) - 0.1, 2
        return _pose(place_m, (0, 0.6 * np.sin(0.07 * t + seed), 0.3 * np.sin(t / 4)))

    def limb(joint_m: tuple[float, ...], rest: float, swing: float, phase: float) -> scene.Path:
        return lambda t: body(t) @ _pose(joint_m, (0, 0, rest + swing * np.sin(0.4 * t + phase))) @ _pose((0, 0.18, 0))

    hips = (0.28, 0.08, -0.01), (0.24, 0.08, 0.02), (-0.28, 0.08, -0.01), (-0.24, 0.08, 0.02)
    parts = [((0.75, 0.3), body), ((0.14, 0.42), limb((0.3, -0.03, -0.02), -2.3, 0.25, 0))]
    parts += [((0.075, 0.42), limb(hip, 0, 0.7, 1.25 * index)) for index, hip in enumerate(hips)]
    coats = [np.dstack([cv2.resize(rng.normal(size=(n, n)), (64, 64)) for n in (5, 6, 20)]) for _ in parts]

    def view_at(t: int) -> scene.View:
        shades = [1 + coat @ (0.3 * np.cos(0.15 * t), 0.2 * np.sin(0.4 * t), 0.05) for coat in coats]
        furs = [np.clip(shade[..., None] * (110, 70, 45), 0, 255).astype(np.uint8) for shade in shades]
        cards = [scene.Card(fur, *part) for fur, part in zip(furs, parts, strict=True)]
        return scene.View((wall, *cards), lambda t: _pose((pace_m * t, 0, 0)), _intrinsics(size), size)

    def exposure(t: int) -> Array:
        large = view_at(t).resized((2 * size[0], 2 * size[1]))
        instants: Array = t + np.array([-0.12, 0.12])
        return sense(cv2.addWeighted(large.rgb(instants[0]), 0.5, large.rgb(instants[1]), 0.5, 0), size, t, rng)

    spots = [transform(path(0), rng.uniform(-0.35, 0.35, (10, 3)) * (*extent_m, 0)) for extent_m, path in parts]
    queries = np.pad(project(np.concatenate(spots), _intrinsics(size)), ((0, 0), (1, 0))).astype(np.float32)
    return Rendered(np.stack([exposure(t) for t in range(frames)]), view_at(0)), queries


def photograph(index: int) -> Array:
    paths = [path for pattern in _PHOTOS for path in sorted(shared_data().glob(pattern))]
    return read_rgb(paths[index % len(paths)])


def _intrinsics(size: Size) -> Array:
    focal = 0.8 * size[0]
    return np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])


def _pose(place_m: ArrayLike, turn: ArrayLike = (0, 0, 0)) -> Array:
    return rigid(Rotation.from_rotvec(turn).as_matrix(), np.asarray(place_m))
