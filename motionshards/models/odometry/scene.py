"""The unknowns of a clip, which are its poses and its corners' places, and how well they explain the sightings."""

import dataclasses

import numpy as np

from motionshards.geometry.camera import project
from motionshards.geometry.triangulation import triangulate
from motionshards.geometry.worlds import Similarity
from motionshards.models.odometry.sightings import Sightings
from motionshards.schema.arrays import Array

_DISPARITY_PX = 40.0
"""At the typical depth, an error of one part in this many counts as much as one of a pixel."""


def path_extent(cam_to_world: Array) -> float:
    return float(np.sqrt(cam_to_world[:, :3, 3].var(axis=0).sum()))


def _inverse(poses: Array) -> Array:
    known, inverse = np.isfinite(poses).all(axis=(1, 2)), np.full(poses.shape, np.nan)
    inverse[known] = np.linalg.inv(poses[known])
    return inverse


@dataclasses.dataclass
class Scene:
    """The solver's working state, which its steps change in place."""

    intrinsics: Array
    world_to_cam: Array
    """(T,4,4); NaN until a frame is posed."""
    points: Array
    """(N,3) in the world; NaN until a track is placed."""
    doubt: Array
    """(N,) the share of its depth by which a pixel of error would move each point."""
    disparity_px_m: float
    """An error of one in a measured inverse depth counts as this many pixels. It is zero without depth."""
    disparity_offset_px: float = 0.0
    """By how many of those pixels every measurement is too large."""
    motion: str = "travelling"
    """Or `turning` or `still`, when the points give only directions."""

    @classmethod
    def empty(cls, sightings: Sightings, intrinsics: Array) -> "Scene":
        poses, points = np.full((sightings.frames, 4, 4), np.nan), np.full((sightings.tracks, 3), np.nan)
        disparity_px_m = _DISPARITY_PX * float(np.nanmedian(sightings.depth_m)) if sightings.has_depth else 0.0
        return cls(intrinsics.copy(), poses, points, np.full(sightings.tracks, np.inf), disparity_px_m)

    @classmethod
    def under(cls, sightings: Sightings, intrinsics: Array, cam_to_world: Array) -> "Scene":
        """The corners as the given poses place them."""
        scene = cls.empty(sightings, intrinsics)
        scene.world_to_cam = _inverse(cam_to_world)
        scene.place(sightings)
        return scene

    @property
    def cam_to_world(self) -> Array:
        return _inverse(self.world_to_cam)

    @property
    def posed(self) -> Array:
        return np.isfinite(self.world_to_cam[:, 0, 0])

    @property
    def extent(self) -> float:
        """How far the posed cameras are from their middle, as a root mean square."""
        return path_extent(self.cam_to_world[self.posed])

    @property
    def swing_px(self) -> float:
        """How far the picture's middle is carried by the camera's turns, at most."""
        ahead = self.world_to_cam[self.posed, 2, :3]
        return float(self.intrinsics[0, 0] * np.linalg.norm(ahead - ahead[:1], axis=1).max(initial=0))

    def in_camera(self, sightings: Sightings) -> Array:
        """(M,3) each sighting's point in the axes of its frame."""
        poses = self.world_to_cam[sightings.frame, :3]
        return np.vecdot(poses[..., :3], self.points[sightings.track, None]) + poses[..., 3]

    def errors_px(self, sightings: Sightings) -> Array:
        """(M,) how far each sighting is from its point's image; infinite if that is unknown or behind the camera."""
        points = self.in_camera(sightings)
        errors = np.linalg.norm(project(points, self.intrinsics) - sightings.xy, axis=1)
        return np.where(points[:, 2] > 0, errors, np.inf)

    def place(self, sightings: Sightings) -> None:
        """Triangulates the tracks of `sightings` afresh, from those of their frames that are posed."""
        seen = sightings.where(self.posed[sightings.frame])
        tracks, track = np.unique(seen.track, return_inverse=True)
        offset = self.disparity_offset_px and self.disparity_offset_px / self.disparity_px_m
        depth_m = 1 / (1 / seen.depth_m - offset)
        self.points[tracks], self.doubt[tracks] = triangulate(
            track, seen.xy, self.world_to_cam[seen.frame], self.intrinsics, depth_m, self.disparity_px_m
        )

    def move(self, change: Similarity) -> None:
        """Takes the whole scene into another world."""
        self.world_to_cam = _inverse(change.poses(self.cam_to_world))
        self.points = change.points(self.points)
