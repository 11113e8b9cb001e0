"""Poses the frames of a moving camera one after another, and then adjusts them together."""

import dataclasses
import itertools

import numpy as np
import pycolmap

from motionshards.models.odometry.background import misfit
from motionshards.models.odometry.bundle import adjust, colour_camera
from motionshards.models.odometry.scene import Scene
from motionshards.models.odometry.sightings import MIN_POINTS, Sightings
from motionshards.models.odometry.turning import turn_misses_px
from motionshards.schema.arrays import Array

INLIER_PX = 2.0
_KEY_STEP_PX = 20
_KEY_SHARED = 0.7
_KEY_GAP = 4
_WINDOW, _ADJUST_EVERY = 6, 3
_WINDOW_CORNERS, _FINAL_CORNERS = 60, 130
"""The bundle is adjusted on about this many of each frame's corners."""


def key_frames(seen: Sightings) -> Array:
    """Frames that differ enough from the one before to be worth adjusting. The others are posed afterwards."""
    frames = np.unique(seen.frame).tolist()
    keys = frames[:1]
    for t, following in itertools.pairwise(frames[1:]):
        one, other = seen.shared(keys[-1], following)
        if (
            following - keys[-1] > _KEY_GAP
            or len(one) < _KEY_SHARED * len(seen.rows(keys[-1]))
            or np.median(np.linalg.norm(seen.xy[one] - seen.xy[other], axis=1)) > _KEY_STEP_PX
        ):
            keys.append(t)
    return np.unique(keys + frames[-1:])


def locate(scene: Scene, seen: Sightings, t: int) -> bool:
    """Poses frame `t` from the best placed of the points that it shows. Returns whether it could."""
    rows = seen.rows(t)
    doubt = scene.doubt[seen.track[rows]]
    count = np.clip((doubt < 0.1).sum(), 40, None)
    rows = rows[np.argsort(doubt, kind="stable")[: min(count, np.isfinite(doubt).sum())]]
    if len(rows) < MIN_POINTS:
        return False
    xy, points, camera = seen.xy[rows], scene.points[seen.track[rows]], colour_camera(scene.intrinsics)
    ransac = {"max_error": 1.5 * INLIER_PX, "random_seed": 0, "min_num_trials": 20, "max_num_trials": 200}
    search = pycolmap.AbsolutePoseEstimationOptions(ransac=ransac)
    polish = pycolmap.AbsolutePoseRefinementOptions(loss_function_scale=0.5, max_num_iterations=6)
    found = pycolmap.estimate_and_refine_absolute_pose(xy, points, camera, search, polish)
    if found is None or found["num_inliers"] < MIN_POINTS:
        return False
    scene.world_to_cam[t] = [*found["cam_from_world"].matrix(), (0, 0, 0, 1)]
    return True


def _two_views(seen: Sightings, first: int, second: int, intrinsics: Array) -> Array:
    """The second frame's (4,4) pose from the first's, a unit away; the identity if no motion fits."""
    one, other = (seen.xy[rows] for rows in seen.shared(first, second))
    camera = colour_camera(intrinsics)
    ransac = pycolmap.RANSACOptions(max_error=0.7, random_seed=0, min_num_trials=50, max_num_trials=200)
    found = pycolmap.estimate_essential_matrix(one, other, camera, camera, ransac)
    return np.eye(4) if found is None else np.vstack([found["cam2_from_cam1"].matrix(), (0, 0, 0, 1)])


def _promise(seen: Sightings, first: int, second: int, intrinsics: Array) -> float:
    """High for two frames that share many corners whose motion no turn explains."""
    count = len(seen.shared(first, second)[0])
    if count < 2 * MIN_POINTS:
        return 0.0
    return count * min(float(np.median(turn_misses_px(seen, first, second, intrinsics))), 5.0)


@dataclasses.dataclass
class Growth:
    scene: Scene
    seen: Sightings
    """Of the key frames only."""
    find_focal: bool = False

    def start_from_depth(self) -> int:
        """Puts the world at the key frame with the most measured depth."""
        t = int(np.bincount(self.seen.frame, np.isfinite(self.seen.depth_m)).argmax())
        self.scene.world_to_cam[t] = np.eye(4)
        self._place([t])
        return t

    def start_from_parallax(self) -> int | None:
        """Poses the most promising pair of key frames, if there is one, and those between. Returns the first."""
        keys = np.unique(self.seen.frame).tolist()
        pairs = [
            (a, b) for gap in (1, 2, 4, 8) for a, b in list(zip(keys, keys[gap:], strict=False))[:: max(gap // 2, 1)]
        ]
        promise = [_promise(self.seen, *pair, self.scene.intrinsics) for pair in pairs]
        if not max(promise, default=0):
            return None
        first, second = pairs[int(np.argmax(promise))]
        self.scene.world_to_cam[first] = np.eye(4)
        self.scene.world_to_cam[second] = _two_views(self.seen, first, second, self.scene.intrinsics)
        self._place([first, second])
        between = [t for t in keys if first < t < second and locate(self.scene, self.seen, t)]
        self._place(between)
        self.adjust([first, *between, second], 15, _FINAL_CORNERS)
        return first

    def spread(self, start: int) -> None:
        """Poses the key frames after `start`, and then those before it."""
        keys = np.unique(self.seen.frame)
        for way in (keys[keys >= start], keys[keys <= start][::-1]):
            done: list[int] = []
            for t in way.tolist():
                if self.scene.posed[t]:
                    done.append(t)
                elif locate(self.scene, self.seen, t):
                    done.append(t)
                    self._place([t])
                    if not self.scene.disparity_px_m and len(done) % _ADJUST_EVERY == 0:
                        self.adjust(done[-_WINDOW:], 4, _WINDOW_CORNERS)

    def _place(self, frames: list[int]) -> None:
        shown = np.zeros(self.seen.tracks, bool)
        shown[self.seen.track[np.isin(self.seen.frame, frames)]] = True
        if frames:
            self.scene.place(self.seen.where(shown[self.seen.track]))

    def adjust(self, frames: list[int], steps: int, corners: int, focal: bool = False, limit_px: float = 4) -> None:
        """Adjusts `frames`, of which the first is held, and then places all their tracks again."""
        seen = self.seen.where(np.isin(self.seen.frame, frames))
        seen = seen.where(self.scene.errors_px(seen) < limit_px)
        if len(seen.xy) and len((seen := _longest(seen, corners)).xy):
            adjust(self.scene, seen, frames[0] if frames[0] in seen.frame else int(seen.frame[0]), steps, focal)
            self._place(frames)

    def adjust_all(self, limit_px: float) -> None:
        self.adjust(np.flatnonzero(self.scene.posed).tolist(), 10, _FINAL_CORNERS, self.find_focal, limit_px)

    def finish(self, everything: Sightings) -> None:
        """Adjusts once more without the patches that move, and poses the frames between the key frames."""
        self.seen = self.seen.where(misfit(self.scene, self.seen)[1] < 0.6)
        self.adjust_all(INLIER_PX)
        trusted = everything.where(np.isin(everything.track, self.seen.track))
        for t in np.flatnonzero(~self.scene.posed).tolist():
            locate(self.scene, trusted, t)
        self.scene.place(everything)


def travel(seen: Sightings, intrinsics: Array, find_focal: bool) -> Scene:
    """The scene of a camera that moves from place to place. No frame is posed if no start can be found."""
    keys = seen.where(np.isin(seen.frame, key_frames(seen)))
    for _ in range(3):
        growth = Growth(Scene.empty(seen, intrinsics), keys, find_focal)
        start = growth.start_from_depth() if seen.has_depth else growth.start_from_parallax()
        if start is None:
            return growth.scene
        growth.spread(start)
        growth.adjust_all(2 * INLIER_PX)
        # A scene grown with a wrong focal length is bent further than adjustment can undo.
        change = growth.scene.intrinsics[0, 0] / intrinsics[0, 0]
        if change <= 0 or abs(np.log(change)) < 0.06:
            break
        intrinsics = growth.scene.intrinsics
    growth.finish(seen)
    return growth.scene


def _longest(seen: Sightings, count: int) -> Sightings:
    """Enough tracks to give each frame `count`, taking the longest in each part of the picture first."""
    lengths, chosen = seen.per_track(), np.zeros(seen.tracks, bool)
    cell = (seen.xy // (np.ptp(seen.xy, axis=0) / 6 + 1e-6)) @ (1, 8)
    for t in np.unique(seen.frame):
        rows = seen.rows(t)
        rows = rows[lengths[seen.track[rows]] > 1]
        rows = rows[np.lexsort((-lengths[seen.track[rows]], ~chosen[seen.track[rows]], cell[rows]))]
        rank = np.arange(len(rows)) - np.searchsorted(cell[rows], cell[rows])
        chosen[seen.track[rows[np.lexsort((-lengths[seen.track[rows]], rank))[:count]]]] = True
    return seen.where(chosen[seen.track])
