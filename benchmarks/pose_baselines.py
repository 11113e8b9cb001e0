"""What estimated poses are compared with: frame-to-frame odometry, and COLMAP's sequential pipeline."""

import itertools
import tempfile
from pathlib import Path

import cv2
import numpy as np

from motionshards.geometry.camera import lift, rigid
from motionshards.schema.arrays import Array


def odometry(rgb: Array, depth_m: Array, intrinsics: Array) -> Array:
    """(T,4,4) poses from corners, Lucas-Kanade and `solvePnPRansac`. A step that fails is taken as no motion."""
    poses = [np.eye(4)]
    greys = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in rgb)
    for t, (before, after) in enumerate(itertools.pairwise(greys)):
        start = cv2.goodFeaturesToTrack(before, 500, 0.01, 7)[:, 0]
        end, found, _ = cv2.calcOpticalFlowPyrLK(before, after, start, None)
        points = lift(start, depth_m[t, start[:, 1].astype(int), start[:, 0].astype(int)], intrinsics)
        kept, step = found[:, 0].astype(bool) & np.isfinite(points[:, 2]), np.eye(4)
        if kept.sum() >= 6:
            solved, turn, shift, _ = cv2.solvePnPRansac(points[kept], end[kept], intrinsics, None, reprojectionError=2)
            step = rigid(cv2.Rodrigues(turn)[0], shift.ravel()) if solved else step
        poses.append(poses[-1] @ np.linalg.inv(step))
    return np.array(poses)


def colmap(images: Path, intrinsics: Array) -> Array:
    """(T,4,4) poses of a folder of images, from COLMAP's largest model on one thread. The others are NaN."""
    import pycolmap

    pycolmap.logging.minloglevel = 2
    names = sorted(file.name for file in images.iterdir())
    parameters = ",".join(map(str, intrinsics[(0, 1, 0, 1), (0, 1, 2, 2)] + (0, 0, 0.5, 0.5)))
    with tempfile.TemporaryDirectory() as scratch:
        database = Path(scratch, "database.db")
        pycolmap.extract_features(
            database,
            images,
            camera_mode="SINGLE",
            reader_options={"camera_model": "PINHOLE", "camera_params": parameters},
            extraction_options={"num_threads": 1},
        )
        pycolmap.match_sequential(database, matching_options={"num_threads": 1})
        options = {"num_threads": 1, "ba_refine_focal_length": False, "random_seed": 0}
        models = pycolmap.incremental_mapping(database, images, scratch, options)
    poses = np.full((len(names), 4, 4), np.nan)
    for largest in sorted(models.values(), key=lambda model: model.num_reg_images())[-1:]:
        for image in map(largest.image, largest.reg_image_ids()):
            poses[names.index(image.name)] = [*image.cam_from_world().inverse().matrix(), (0, 0, 0, 1)]
    return poses
