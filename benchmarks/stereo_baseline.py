"""The baseline script for stereo video: stock SGBM depth and NumPy scene flow, beside its flow and tracks.

python -m benchmarks.stereo_baseline SIDE_BY_SIDE.mp4... --output DIR
"""

from pathlib import Path

import cv2
import numpy as np

from benchmarks import baseline
from motionshards.schema.arrays import Array

# A video holds no calibration, and the values do not change the cost. These are a ZED Mini's.
FOCAL_IN_WIDTHS = 733 / 1280
BASELINE_M = 0.063


def disparity(left: Array, right: Array) -> Array:
    """(H,W) float32 pixels from two colour images; NaN where SGBM gives none."""
    matcher = cv2.StereoSGBM_create(
        minDisparity=0,
        numDisparities=128,
        blockSize=5,
        P1=600,
        P2=2400,
        disp12MaxDiff=1,
        uniquenessRatio=10,
        speckleWindowSize=100,
        speckleRange=2,
    )
    found = matcher.compute(left, right).astype(np.float32) / 16
    return np.where(found > 0, found, np.nan)


def depth(left: Array, right: Array, intrinsics: Array, baseline_m: float) -> Array:
    """(T,H,W) float32 metres."""
    return float(intrinsics[0, 0] * baseline_m) / np.stack(list(map(disparity, left, right)))


def scene_flow(
    depth_m: Array,
    forward: list[Array],
    backward: list[Array],
    intrinsics: Array,
    cam_to_world: Array | None = None,
) -> Array:
    """(T-1,H,W,3) float32: lift, follow the flow, lift again and subtract, where the flow makes a round trip."""
    height, width = depth_m.shape[1:]
    grid = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1).astype(np.float32)
    focal, centre = np.diag(intrinsics)[:2].astype(np.float32), intrinsics[:2, 2].astype(np.float32)

    def lift(xy: Array, z: Array) -> Array:
        return np.dstack([(xy - centre) / focal * z[..., None], z])

    result = np.empty((len(forward), height, width, 3), np.float32)
    for t, (there, back) in enumerate(zip(forward, backward, strict=True)):
        moved = grid + there
        end = lift(moved, cv2.remap(depth_m[t + 1], moved, None, cv2.INTER_LINEAR, borderValue=np.nan))
        if cam_to_world is not None:
            pose = (np.linalg.inv(cam_to_world[t]) @ cam_to_world[t + 1]).astype(np.float32)
            end = end @ pose[:3, :3].T + pose[:3, 3]
        result[t] = end - lift(grid, depth_m[t])
        round_trip = np.linalg.norm(there + cv2.remap(back, moved, None, cv2.INTER_LINEAR), axis=-1)
        result[t, round_trip >= baseline.ROUND_TRIP_PX] = np.nan
    return result


def label_video(path: Path, output: Path) -> int:
    """Writes the frames, tracks and scene flow of one video to `output`, and returns the frame count."""
    both = baseline.read_video(path)
    frames, height, width = len(both), both.shape[1], both.shape[2] // 2
    left, right = (np.ascontiguousarray(both[:, :, start : start + width]) for start in (0, width))
    focal = FOCAL_IN_WIDTHS * width
    intrinsics = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
    forward, backward = baseline.dis_flow(left)
    queries = np.random.default_rng(0).uniform(0, (frames, width - 1, height - 1), (baseline.POINTS, 3))
    tracks, visible = baseline.chain(queries, forward, backward)
    motion = scene_flow(depth(left, right, intrinsics, BASELINE_M), forward, backward, intrinsics)
    np.savez_compressed(output, frames=left, tracks=tracks, visible=visible, scene_flow=motion)
    return frames


if __name__ == "__main__":
    baseline.main(label_video)
