"""What each query looks like, and how well another frame shows the same."""

import dataclasses
from typing import Self

import cv2
import numpy as np

from motionshards.geometry.camera import inside
from motionshards.geometry.flow import sample, squared_length
from motionshards.schema.arrays import Array

_OFFSETS = np.array([(x, y, 1) for y in range(-6, 7, 2) for x in range(-6, 7, 2)], np.float32)
"""(S,3): where a patch is sampled."""
_CENTRE = len(_OFFSETS) // 2
_NEAR = np.exp(-squared_length(_OFFSETS) / (2 * 8.0**2))
_CORE = np.exp(-squared_length(_OFFSETS) / (2 * 1.5**2))
_CORE /= _CORE.sum()

# In grey levels.
_NOISE = 4
_SAME_SURFACE = 45
_FRAME_TO_FRAME = 15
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


def look(image: Array, poses: Array) -> Array:
    """The colours (..., 3, S) of the patches at `poses` (..., 3, 2)."""
    return sample(image, _OFFSETS @ poses).swapaxes(-1, -2).astype(np.float32, order="C")


def centre_colour(colours: Array) -> Array:
    return colours[..., _CENTRE]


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
        looks[:, frames == frame] = look(images[frame], moved[:, frames == frame])
    return looks


@dataclasses.dataclass(frozen=True)
class Match:
    poses: Array
    gain: Array
    """(N,): how much brighter the frame is than the query's."""
    colours: Array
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
        unlike = _energy(colours - centre_colour(colours)[..., None]) / (3 * _SAME_SURFACE**2)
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

    def align(self, image: Array, poses: Array, gain: Array, steps: int) -> Match:
        """Refines `poses` by inverse-compositional Lucas-Kanade, with little trust in samples that differ."""
        on_image, lit = _on_image(image, poses), self.colours + _BLACK_LEVEL
        for remaining in reversed(range(steps + 1)):
            colours = look(image, poses)
            residual = colours - self.colours - gain[:, None, None] * lit
            error = _energy(residual) / self.tolerance
            if remaining:
                trust = on_image / (1 + error / 2.5)
                change = (self.solver @ (residual * trust[:, None]).reshape(len(poses), -1, 1))[..., 0]
                change /= np.maximum(np.vecdot(trust, self.weights), 0.5)[:, None]
                poses = poses - change[:, :6].reshape(-1, 3, 2) @ poses[:, :2]
                gain = np.clip(gain + change[:, 6], -0.3, 0.3)
        # The constant makes a patch that is wholly off the image a full mismatch.
        weights = self.weights * on_image
        mismatch = (np.vecdot(error / (1 + error), weights) + 0.02) / (weights.sum(axis=1) + 0.02)
        return Match(poses, gain, colours, mismatch)

    def change(self, before: Array, after: Array) -> tuple[Array, Array]:
        """How far colours (..., N, 3, S) differ, from 0 to 1: over the whole patch, and at its core.

        This is laxer than a match, since it compares neighbouring frames of things that bend and blur.
        """
        error = _energy(after - before)
        differs = error / (error + 3 * _FRAME_TO_FRAME**2 + 0.08 * self.tolerance)
        return np.vecdot(differs, self.weights), np.vecdot(differs, _CORE)
