"""Which lidar returns a camera sees, and on which pixels."""

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import inside, project, transform
from motionshards.schema import limits
from motionshards.schema.arrays import Array, Size
from motionshards.sources.nuscenes.scene import Stream
from motionshards.storage.text import read_limited

TURN_S = 0.05
MAX_APART_S = 0.1
RING_GAP_RAD, BEAM_GAP_RAD = np.radians([1.33, 0.33])
CAR_M = np.array([(-1.0, -1.1, -1.0), (3.7, 1.1, 2.5)])
"""The recording car with its mirrors and roof rack, from the middle of the rear axle."""
RAISED_M = 0.4
HIDDEN_RATIO = 1.1
_ROW_BYTES = 20


def sweep_for(lidar: Stream, camera: Stream, row: int) -> int | None:
    """The sweep nearest to an image. Its timestamp marks the end of its turn, so the middle is compared."""
    if camera.records[row]["is_key_frame"]:
        return lidar.keyframes[camera.records[row]["sample_token"]]
    apart_s = np.abs(lidar.time_s - TURN_S / 2 - camera.time_s[row]).round(6)
    return int(apart_s.argmin()) if apart_s.min() <= MAX_APART_S else None


def read_sweep(uri: str, lidar_to_ego: Array) -> Array:
    """(N,3) returns in the car's axes, without those from the car itself."""
    try:
        data = read_limited(uri, limits.MAX_METADATA_BYTES)
    except FileNotFoundError as error:
        raise EpisodeError(f"{uri} is missing; unpack the lidar files, or pass --depth none") from error
    if not data or len(data) % _ROW_BYTES:
        raise EpisodeError(f"{uri} is cut short: {len(data)} bytes are not whole rows of five float32")
    points = np.frombuffer(data, "<f4").reshape(-1, 5)[:, :3]
    points = transform(lidar_to_ego, points[np.isfinite(points).all(axis=1)].astype(float))
    return points[((points < CAR_M[0]) | (points > CAR_M[1])).any(axis=1)]


def _hidden(points: Array, range_m: Array, raised: Array) -> Array:
    """Whether each return, in a level camera's axes, may lie behind the surface of a nearer one.

    A surface can reach from a return as far as the next beams. Only the road does not reach upwards: it would
    hide its own next ring.
    """
    from scipy.spatial import KDTree  # Every build imports every source, and this is slow to load.

    direction, z = points[:, :2] / points[:, 2:], points[:, 2]
    gaps_rad = np.array([BEAM_GAP_RAD, RING_GAP_RAD])
    # The nearest return in each half gap stands for the rest, which bounds the pairs in however dense a cloud.
    in_gaps, by_depth = direction / gaps_rad, np.argsort(z, kind="stable")
    front = by_depth[np.unique(np.floor(2 * in_gaps[by_depth]) @ (1, 2**20), return_index=True)[1]]
    # Three gaps, since a surface is nearer to the camera than to the lidar, and wider at the image's edge.
    pairs = KDTree(in_gaps[front]).sparse_distance_matrix(KDTree(in_gaps), 3, np.inf, output_type="ndarray")
    near, far = front[pairs["i"]], pairs["j"]
    behind = z[far] > HIDDEN_RATIO * z[near]
    near, far = near[behind], far[behind]
    right, down = ((direction[far] - direction[near]) * (z / range_m)[near, None] / gaps_rad).T
    right /= np.hypot(1, direction[near, 0])
    hidden = np.zeros(len(points), bool)
    hidden[far[(np.abs(right) < 0.8) & (down < 0.8) & (down > np.where(raised[near], -0.9, 0))]] = True
    return hidden


def seen_returns(
    points: Array, lidar_to_ego: Array, ego_to_cam: Array, intrinsics: Array, size: Size
) -> tuple[Array, tuple[Array, Array]]:
    """Of returns in the car's axes, those that get a pixel: (N,3) in camera axes, and their rows and columns."""
    in_cam = transform(ego_to_cam, points)
    xy = project(in_cam, intrinsics)
    # Returns just outside the view can hide those within it.
    around = (in_cam[:, 2] > 0) & inside((xy + np.multiply(size, 0.1)) / 1.2, size)
    points, in_cam, xy = points[around], in_cam[around], xy[around]
    range_m = np.linalg.norm(points - lidar_to_ego[:3, 3], axis=1)
    seen = np.flatnonzero(inside(xy, size) & ~_hidden(in_cam, range_m, points[:, 2] > RAISED_M))
    seen = seen[np.argsort(in_cam[seen, 2], kind="stable")]
    x, y = np.floor(xy[seen] + 0.5).astype(int).T
    nearest = np.unique(y * size[0] + x, return_index=True)[1]
    return in_cam[seen[nearest]], (y[nearest], x[nearest])
