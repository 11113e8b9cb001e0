"""How the picture moves from frame to frame, and what that says about the camera's mount."""

import dataclasses
import itertools

import cv2
import numpy as np

from motionshards.models.manipulation.regions import grown, rim, touching
from motionshards.schema.arrays import Array, Size

_CELL_PX = 12
_STILL_PX = 0.3


@dataclasses.dataclass(frozen=True)
class Step:
    """From one frame to the next."""

    homography: Array
    """(3,3): how most of the picture moves."""
    still: float
    """The share of the corners that stay where they are."""
    travel_px: float
    """How far the homography moves a typical corner."""


NO_STEP = Step(np.eye(3), 1.0, 0.0)


def corners(grey: Array) -> Array:
    """(N,2) float32: the most textured pixel of each cell that has any texture, so that no one thing outvotes."""
    rows, columns = grey.shape[0] // _CELL_PX, grey.shape[1] // _CELL_PX
    texture = cv2.cornerMinEigenVal(grey, 3)[: rows * _CELL_PX, : columns * _CELL_PX]
    cells = texture.reshape(rows, _CELL_PX, columns, _CELL_PX).swapaxes(1, 2).reshape(rows, columns, _CELL_PX**2)
    row, column = np.nonzero(cells.max(axis=2) > 4e-5)
    y, x = np.divmod(cells.argmax(axis=2)[row, column], _CELL_PX)
    return np.column_stack([column * _CELL_PX + x, row * _CELL_PX + y]).astype(np.float32)


def _tracked(first: Array, second: Array, points: Array, levels: int) -> tuple[Array, Array]:
    """The points that could be followed, and where they went."""
    if not len(points):
        return points, points
    criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03
    landed, found, _ = cv2.calcOpticalFlowPyrLK(
        first, second, points, None, winSize=(8, 8), maxLevel=levels, criteria=criteria, minEigThreshold=1e-5
    )
    return points[found.ravel() > 0], landed[found.ravel() > 0]


def _fitted(points: Array, landed: Array) -> Array:
    """The homography that most points follow. It starts from a similarity, which is far quicker to draw at random."""
    if len(points) < 8:
        return np.eye(3)
    similarity, _ = cv2.estimateAffinePartial2D(points, landed, ransacReprojThreshold=1.0, maxIters=60, refineIters=0)
    if similarity is None:
        return np.eye(3)
    homography = np.vstack([similarity, (0, 0, 1)])
    (x, y), (u, v), one, zero = points.T / 100.0, landed.T / 100.0, np.ones(len(points)), np.zeros(len(points))
    terms = np.hstack([[x, y, one, zero, zero, zero, -u * x, -u * y], [zero, zero, zero, x, y, one, -v * x, -v * y]])
    for outlier_px in 2, 1, 0.6:
        off_px = np.linalg.norm(cv2.perspectiveTransform(points[None], homography)[0] - landed, axis=1)
        weighted = terms * np.tile(1 / (1 + (off_px / outlier_px) ** 2) ** 2, 2)
        # The ridge pulls towards no motion, which matters only where the points lie on a line.
        change = np.linalg.solve(weighted @ terms.T + 1e-3 * np.eye(8), weighted @ np.hstack([u - x, v - y]))
        homography = (np.eye(3) + np.append(change, 0).reshape(3, 3)) * [[1, 1, 100], [1, 1, 100], [0.01, 0.01, 1]]
    return homography if 0.3 < np.linalg.det(homography[:2, :2]) < 3 else np.eye(3)


def steps_between(grey: Array) -> list[Step]:
    steps = []
    for t, (first, second) in enumerate(itertools.pairwise(grey)):
        if t % 3 == 0:
            chosen = corners(first)
        points, landed = _tracked(first, second, chosen, 3)
        stays = np.linalg.norm(landed - points, axis=1) < _STILL_PX
        if len(points) < 8 or stays.mean() > 0.6:
            steps.append(NO_STEP)
            continue
        homography = _fitted(points, landed)
        travel_px = np.linalg.norm(cv2.perspectiveTransform(points[None], homography)[0] - points, axis=1)
        steps.append(Step(homography, float(stays.mean()), float(np.median(travel_px))))
    return steps


def is_fixed(steps: list[Step]) -> bool:
    """Whether a good part of the picture stays put, but for moments in which the arm may fill it."""
    return bool(np.quantile([step.still for step in steps], 0.2) > 0.25)


def roams(steps: list[Step], size: Size, seconds: float) -> bool:
    """Whether the camera is carried about or pans after something. A head that looks at its hands comes back."""
    middle, side_px = np.array([[size]], float) / 2, np.sqrt(size[0] * size[1])
    drift = np.sum([cv2.perspectiveTransform(middle, step.homography) - middle for step in steps], axis=0)
    travel_px = sum(step.travel_px for step in steps)
    return bool(travel_px > 0.28 * side_px * seconds or np.linalg.norm(drift) > side_px * max(0.08 * seconds, 0.17))


def riding(grey: Array, steps: list[Step]) -> tuple[Array, Array]:
    """Two of (T-1,H,W) bool: the pixels that plainly stay put while the scene goes by, and those that change."""
    stays, passes = np.zeros((2, len(steps), *grey.shape[1:]), bool)
    for t, step in enumerate(steps):
        if step.travel_px > 1:
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            moved = cv2.warpPerspective(
                grey[t + 1], step.homography, grey.shape[:0:-1], None, flags, cv2.BORDER_REPLICATE
            )
            if_put = cv2.blur(cv2.absdiff(grey[t], grey[t + 1]), (5, 5)).astype(np.int16)
            if_moved = cv2.blur(cv2.absdiff(grey[t], moved), (5, 5)).astype(np.int16)
            stays[t] = if_moved > 2 * if_put + 2
            passes[t] = 2 * if_put > 3 * if_moved + 4
    return stays, passes


def rider_outline(stays: Array, passes: Array) -> Array:
    """(H,W) bool: the edges of what rides with the camera for most of the time, and reaches in from the side."""
    stayed, passed = stays.sum(axis=0), passes.sum(axis=0)
    moving = stays.any(axis=(1, 2)).sum()
    rides = (stayed > 2 * passed) & (stayed >= max(0.25 * moving, 3))
    return rides & touching(grown(rides, 4), rim(np.ones_like(rides)))


def to_reference(grey: Array, steps: list[Step]) -> Array:
    """(T,3,3): homographies to the middle frame. Each is fitted to a key frame, so that errors do not add up."""
    middle, size = len(grey) // 2, grey.shape[:0:-1]
    result = np.tile(np.eye(3), (len(grey), 1, 1))
    middle_corners = corners(grey[middle])
    for way, frames in (1, range(middle + 1, len(grey))), (-1, range(middle - 1, -1, -1)):
        key, key_corners = middle, middle_corners
        to_key = np.eye(3)
        for t in frames:
            to_key = to_key @ (np.linalg.inv(steps[t - 1].homography) if way == 1 else steps[t].homography)
            nearly = cv2.warpPerspective(grey[t], to_key, size, borderMode=cv2.BORDER_REPLICATE)
            points, landed = _tracked(grey[key], nearly, key_corners, 1)
            near = np.linalg.norm(landed - points, axis=1) < 3
            to_key = _fitted(landed[near], points[near]) @ to_key
            result[t] = result[key] @ to_key
            if near.sum() < 0.5 * len(key_corners):
                key, key_corners, to_key = t, corners(grey[t]), np.eye(3)
    return result
