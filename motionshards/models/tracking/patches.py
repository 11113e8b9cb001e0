"""What each query looks like, and how well another frame shows the same."""

import dataclasses
from typing import Self

import cv2
import numpy as np
from numpy import float32, uint64

from motionshards.geometry.camera import inside
from motionshards.geometry.flow import sample, squared_length
from motionshards.models.tracking.compiled import compiled
from motionshards.schema.arrays import Array

_OFFSETS = np.array([(x, y, 1) for y in range(-6, 7, 2) for x in range(-6, 7, 2)], np.float32)
"""(S,3): where a patch is sampled."""
_SAMPLES = len(_OFFSETS)
_CENTRE = _SAMPLES // 2
_NEAR = np.exp(-squared_length(_OFFSETS) / (2 * 8.0**2))

# In grey levels.
_NOISE = 4
_SAME_SURFACE = 45
_BLACK_LEVEL = 32
"""Added before the exposure's gain, so that the gain can brighten black too."""

_STIFFNESS = np.diag(np.array([1500, 1500, 1500, 1500, 5, 5, 5000], np.float32))
"""Against a change of shape (4), place (2) and gain, so that a blank patch stays where the flow put it."""
_FAINT = 0.3
_FAINT_ZOOM = 2.5


def soften(rgb: Array) -> Array:
    """Frames (T,H,W,3) without the noise and detail that would fall between a patch's samples."""
    images = np.empty(rgb.shape, np.uint8)
    for frame, image in zip(rgb, images, strict=True):
        cv2.GaussianBlur(frame, (3, 3), 0, image)
    return images


def shifted(poses: Array, step: Array) -> Array:
    """Poses (..., 3, 2) moved by `step` (..., 2)."""
    return poses + step[..., None, :] * np.array([[0], [0], [1]], np.float32)


def _look(image: Array, poses: Array) -> Array:
    """The colours (..., 3, S) of the patches at `poses` (..., 3, 2)."""
    return sample(image, _OFFSETS @ poses).swapaxes(-1, -2)


def _energy(colours: Array) -> Array:
    return np.einsum("...cs,...cs->...s", colours, colours)


def _on_image(image: Array, poses: Array) -> Array:
    """The outermost pixels do not count, since softening mixes in what is not there."""
    return inside(_OFFSETS @ poses - 1, (image.shape[1] - 2, image.shape[0] - 2))


def _looks_around(images: Array, frames: Array, poses: Array, shifts: list[tuple[int, int]]) -> Array:
    """(len(shifts),N,3,S): each patch in its own frame, moved by each shift in the patch's own units."""
    moved = shifted(poses, np.array(shifts, np.float32)[:, None] * poses[:, :1, 0])
    looks = np.empty((*moved.shape[:2], 3, len(_OFFSETS)), np.float32)
    for frame in np.unique(frames):
        looks[:, frames == frame] = _look(images[frame].astype(np.float32), moved[:, frames == frame])
    return looks


@dataclasses.dataclass(frozen=True)
class Match:
    poses: Array
    gain: Array
    """(N,): how much brighter the frame is than the query's."""
    mismatch: Array
    """(N,), from 0 to 1: about the share of the patch that differs."""

    def take(self, rows: Array, other: "Match", chosen: Array) -> None:
        """Overwrites `rows[chosen]` from `other`, which has one entry for each of `rows`."""
        for name, values in vars(other).items():
            getattr(self, name)[rows[chosen]] = values[chosen]


@dataclasses.dataclass(frozen=True)
class Patches:
    """The queries' patches, each as it is in its own frame."""

    poses: Array
    colours: Array
    """(N,3,S)."""
    weights: Array
    """(N,S), adding up to 1: high near the centre and on colours like the centre's."""
    tolerance: Array
    """(N,S): the squared colour difference that noise and a pixel's misalignment explain."""
    solver: Array
    """(N,7,3S): takes colour differences to a Gauss-Newton step in the pose and the gain."""
    distinctness: Array
    """(N,): the mismatch with the patch's own surroundings. A lower one proves the place."""

    @classmethod
    def cut(cls, images: Array, frames: Array, xy: Array) -> Self:
        """A patch with too little texture is widened, to take in more."""
        poses = shifted(np.eye(3, 2, dtype=np.float32), xy)
        patches = cls._at(images, frames, poses)
        faint = patches.distinctness < _FAINT
        if faint.any():
            poses[faint, :2] *= _FAINT_ZOOM
            for name, values in vars(cls._at(images, frames[faint], poses[faint])).items():
                getattr(patches, name)[faint] = values
        return patches

    @classmethod
    def _at(cls, images: Array, frames: Array, poses: Array) -> Self:
        shifts = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (4, 0), (0, 4), (3, 3), (3, -3)]
        colours, right, left, below, above, *surroundings = _looks_around(images, frames, poses, shifts)
        slopes = (right - left) / 2, (below - above) / 2
        unlike = _energy(colours - colours[..., _CENTRE, None]) / (3 * _SAME_SURFACE**2)
        weights = _NEAR * np.maximum(_on_image(images[0], poses), np.float32(1e-6)) / (1 + unlike)
        weights /= weights.sum(axis=1, keepdims=True)

        effects = [slope * offset for offset in _OFFSETS.T for slope in slopes] + [colours + _BLACK_LEVEL]
        jacobian = np.stack(effects, axis=1).reshape(len(poses), len(effects), -1)
        weighted = jacobian * np.tile(weights, 3)[:, None]
        solver = np.linalg.inv(weighted @ jacobian.swapaxes(1, 2) + _STIFFNESS) @ weighted

        tolerance = 3 * _NOISE**2 + (_energy(slopes[0]) + _energy(slopes[1])) / np.square(poses[:, :1, 0])
        errors = _energy(np.stack(surroundings) - colours)
        distinctness = np.vecdot(errors / (errors + tolerance), weights).min(axis=0)
        return cls(poses, colours.copy(), weights, tolerance, solver, distinctness)

    def __getitem__(self, rows: Array | slice) -> "Patches":
        return Patches(*(values[rows] for values in vars(self).values()))

    def align(self, image: Array, rows: Array, poses: Array, gain: Array, steps: int) -> Match:
        """Refines the `poses` and `gain` of `rows` by inverse-compositional Lucas-Kanade."""
        match = Match(poses.copy(), gain.copy(), np.empty(len(rows), np.float32))
        parts = self.colours, self.weights, self.tolerance, self.solver
        _align(image, rows, *parts, steps, match.poses, match.gain, match.mismatch)
        return match


@compiled
def _align(
    image: Array,
    rows: Array,
    colours: Array,
    weights: Array,
    tolerance: Array,
    solver: Array,
    steps: int,
    poses: Array,
    gain: Array,
    mismatch: Array,
) -> None:
    """Changes `poses` and `gain`, and fills `mismatch`. Samples that differ are trusted little."""
    height, width = image.shape[:2]
    pixels, one = image.reshape(-1), float32(1)
    residual, change = np.empty(3 * _SAMPLES, np.float32), np.empty(7, np.float32)
    for n in range(len(rows)):
        row, pose = rows[n], poses[n]
        for remaining in range(steps, -1, -1):
            trusted = differing = on_image = float32(0)
            for s in range(_SAMPLES):
                x = _OFFSETS[s, 0] * pose[0, 0] + _OFFSETS[s, 1] * pose[1, 0] + pose[2, 0]
                y = _OFFSETS[s, 0] * pose[0, 1] + _OFFSETS[s, 1] * pose[1, 1] + pose[2, 1]
                counts = float32(0.5 <= x < width - 1.5 and 0.5 <= y < height - 1.5)
                left, top = min(max(int(x), 0), width - 2), min(max(int(y), 0), height - 2)
                right = min(max(x - float32(left), float32(0)), one)
                down = min(max(y - float32(top), float32(0)), one)
                error = float32(0)
                for k in range(3):
                    upper = 3 * (top * width + left) + k
                    lower = upper + 3 * width
                    above = (one - right) * pixels[uint64(upper)] + right * pixels[uint64(upper + 3)]
                    below = (one - right) * pixels[uint64(lower)] + right * pixels[uint64(lower + 3)]
                    colour = above + down * (below - above)
                    off = colour - colours[row, k, s] - gain[n] * (colours[row, k, s] + float32(_BLACK_LEVEL))
                    residual[k * _SAMPLES + s] = off
                    error += off * off
                error /= tolerance[row, s]
                trust = counts / (one + float32(0.4) * error)
                for k in range(3):
                    residual[k * _SAMPLES + s] *= trust
                trusted += trust * weights[row, s]
                differing += counts * weights[row, s] * error / (one + error)
                on_image += counts * weights[row, s]
            # The constant makes a patch that is wholly off the image a full mismatch.
            mismatch[n] = (differing + 0.02) / (on_image + 0.02)
            if remaining:
                for i in range(7):
                    total = float32(0)
                    for s in range(3 * _SAMPLES):
                        total += solver[row, i, s] * residual[s]
                    change[i] = total / np.maximum(trusted, 0.5)
                for axis in range(2):
                    across, down = pose[0, axis], pose[1, axis]
                    for i in range(3):
                        pose[i, axis] -= change[2 * i] * across + change[2 * i + 1] * down
                gain[n] = min(max(gain[n] + change[6], -0.3), 0.3)
