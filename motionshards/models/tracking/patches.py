"""Each query's patch, as it is in its own frame, and how well another frame shows the same."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy import float32, uint64

from motionshards.geometry.camera import inside
from motionshards.geometry.flow import sample, squared_length
from motionshards.models.tracking.compiled import SOURCES, compiled, inner
from motionshards.models.tracking.poses import Pose
from motionshards.schema.arrays import Array

PAD = 12
"""Softened frames have a border this wide, so that a window around any pixel lies within them."""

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

PATCH = np.dtype(
    [
        ("colours", float32, (3, _SAMPLES)),
        # These add up to 1, and are high near the centre and on colours like the centre's.
        ("weights", float32, (_SAMPLES,)),
        # The squared colour difference that noise and a pixel's misalignment explain.
        ("tolerance", float32, (_SAMPLES,)),
        # Takes colour differences to a Gauss-Newton step in the pose and the gain.
        ("solver", float32, (7, 3 * _SAMPLES)),
        # The mismatch with the patch's own surroundings. A match that is much closer proves the place.
        ("distinctness", float32),
        ("zoom", float32),
        # Room for `align` to work in.
        ("residual", float32, (3 * _SAMPLES,)),
        ("change", float32, (7,)),
    ],
    align=True,
)


class Match(NamedTuple):
    pose: Pose
    gain: float
    """How much brighter the frame is than the query's."""
    mismatch: float
    """From 0 to 1: about the share of the patch that differs."""


def soften(rgb: Array) -> Array:
    """Frames (T,H,W,3) with a border, and without the noise and detail that would fall between a patch's samples."""
    frames, height, width = rgb.shape[:3]
    images = np.empty((frames, height + 2 * PAD, width + 2 * PAD, 3), np.uint8)
    for frame, image in zip(rgb, images, strict=True):
        cv2.copyMakeBorder(cv2.GaussianBlur(frame, (3, 3), 0.58), PAD, PAD, PAD, PAD, cv2.BORDER_REPLICATE, image)
    return images


def cut_patches(images: Array, queries: Array) -> Array:
    """(N,) of `PATCH`, from softened frames. A patch with too little texture is widened, to take in more."""
    patches = _cut(images, queries, 1)
    faint = patches["distinctness"] < _FAINT
    if faint.any():
        patches[faint] = _cut(images, queries[faint], _FAINT_ZOOM)
    return patches


def _cut(images: Array, queries: Array, zoom: float) -> Array:
    places = queries[:, None, 1:] + zoom * _OFFSETS[:, :2]
    shifts = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (4, 0), (0, 4), (3, 3), (3, -3)], np.float32)
    views = np.empty((len(shifts), len(queries), 3, _SAMPLES), np.float32)
    for frame in np.unique(queries[:, 0]):
        rows = queries[:, 0] == frame
        shifted = places[rows] + zoom * shifts[:, None, None] + PAD
        views[:, rows] = sample(images[int(frame)].astype(np.float32), shifted).swapaxes(-1, -2)
    colours, right, left, below, above, *surroundings = views
    slopes = (right - left) / 2, (below - above) / 2

    # The outermost pixels do not count, since softening mixes in what is not there.
    on_image = inside(places - 1, (images.shape[2] - 2 * PAD - 2, images.shape[1] - 2 * PAD - 2))
    unlike = _energy(colours - colours[..., _CENTRE, None]) / (3 * _SAME_SURFACE**2)
    weights = _NEAR * np.maximum(on_image, np.float32(1e-6)) / (1 + unlike)
    weights /= weights.sum(axis=1, keepdims=True)

    effects = [slope * offset for offset in _OFFSETS.T for slope in slopes] + [colours + _BLACK_LEVEL]
    jacobian = np.stack(effects, axis=1).reshape(len(queries), len(effects), -1)
    weighted = jacobian * np.tile(weights, 3)[:, None]
    tolerance = 3 * _NOISE**2 + (_energy(slopes[0]) + _energy(slopes[1])) / zoom**2
    errors = _energy(np.stack(surroundings) - colours)

    patches = np.zeros(len(queries), PATCH)
    patches["colours"], patches["weights"], patches["tolerance"], patches["zoom"] = colours, weights, tolerance, zoom
    patches["solver"] = np.linalg.inv(weighted @ jacobian.swapaxes(1, 2) + _STIFFNESS) @ weighted
    patches["distinctness"] = np.vecdot(errors / (errors + tolerance), weights).min(axis=0)
    return patches


def centre_colours(patches: Array) -> Array:
    """(N,3)."""
    return patches["colours"][..., _CENTRE]


def _energy(colours: Array) -> Array:
    return np.einsum("...cs,...cs->...s", colours, colours)


@compiled
def align_all(image: Array, patches: Array, rows: Array, poses: Array, steps: int, _: int = SOURCES) -> Array:
    """Refines `poses`, (M,3) complex as in `Pose`, of the patches in `rows`, in place. Gives their mismatches."""
    mismatches = np.empty(len(rows), float32)
    for n in range(len(rows)):
        pose = Pose(poses[n, 0], poses[n, 1], poses[n, 2])
        pose, _gain, mismatches[n] = align(image, patches[rows[n]], pose, 0.0, steps)
        poses[n, 0], poses[n, 1], poses[n, 2] = pose
    return mismatches


@inner
def align(image: Array, patch: Any, pose: Pose, gain: float, steps: int) -> Match:
    """Refines a pose and the exposure's gain by inverse-compositional Lucas-Kanade."""
    xy, across, down = pose.xy, pose.across * patch.zoom, pose.down * patch.zoom
    residual, change, solver, mismatch = patch.residual, patch.change, patch.solver, 1.0
    for step in range(steps + 1):
        mismatch, trusted = _compare(image, patch, Pose(xy, across, down), float32(gain))
        if step == steps:
            break
        for i in range(7):
            total = float32(0)
            for s in range(3 * _SAMPLES):
                total += solver[i, s] * residual[s]
            change[i] = total / max(trusted, 0.5)
        xy -= change[4] * across + change[5] * down
        across, down = across - change[0] * across - change[1] * down, down - change[2] * across - change[3] * down
        gain = min(max(gain + change[6], -0.3), 0.3)
    return Match(Pose(xy, across * (1 / patch.zoom), down * (1 / patch.zoom)), gain, mismatch)


@inner
def _compare(image: Array, patch: Any, pose: Pose, gain: Any) -> tuple[Any, Any]:
    """Fills the patch's residual, in which samples that differ are trusted little. Gives the mismatch and the trust."""
    height, width = image.shape[:2]
    pixels, residual, colours, one = image.reshape(-1), patch.residual, patch.colours, float32(1)
    trusted = differing = on_image = float32(0)
    for s in range(_SAMPLES):
        x = float32(pose.xy.real + PAD + _OFFSETS[s, 0] * pose.across.real + _OFFSETS[s, 1] * pose.down.real)
        y = float32(pose.xy.imag + PAD + _OFFSETS[s, 0] * pose.across.imag + _OFFSETS[s, 1] * pose.down.imag)
        counts = float32(PAD + 0.5 <= x < width - PAD - 1.5 and PAD + 0.5 <= y < height - PAD - 1.5)
        left, top = min(max(int(x), 0), width - 2), min(max(int(y), 0), height - 2)
        right = min(max(x - float32(left), float32(0)), one)
        down = min(max(y - float32(top), float32(0)), one)
        error = float32(0)
        for k in range(3):
            upper = 3 * (top * width + left) + k
            lower = upper + 3 * width
            above = (one - right) * pixels[uint64(upper)] + right * pixels[uint64(upper + 3)]
            below = (one - right) * pixels[uint64(lower)] + right * pixels[uint64(lower + 3)]
            off = above + down * (below - above) - colours[k, s] - gain * (colours[k, s] + float32(_BLACK_LEVEL))
            residual[k * _SAMPLES + s] = off
            error += off * off
        error /= patch.tolerance[s]
        trust = counts / (one + float32(0.4) * error)
        for k in range(3):
            residual[k * _SAMPLES + s] *= trust
        trusted += trust * patch.weights[s]
        differing += counts * patch.weights[s] * error / (one + error)
        on_image += counts * patch.weights[s]
    # The constant makes a patch that is wholly off the image a full mismatch.
    return (differing + 0.02) / (on_image + 0.02), trusted
