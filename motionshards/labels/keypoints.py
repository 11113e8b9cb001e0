"""Projects a source's keypoints into a camera."""

import numpy as np

from motionshards.geometry.camera import inside, project, transform_back
from motionshards.schema.arrays import Array, Size

MIN_DEPTH_M = 0.01


def project_keypoints(
    poses: Array, trusted: Array, cam_to_world: Array, intrinsics: Array, size: Size
) -> tuple[Array, Array]:
    """Pixels (T,K,2) float32 and visibility (T,K) of world `poses` (T,K,4,4).

    A joint that is missing, or not in front of the camera, has no pixel and reads zero.
    """
    in_camera = transform_back(cam_to_world, poses[..., :3, 3])
    in_front = in_camera[..., 2] > MIN_DEPTH_M
    xy = np.where(in_front[..., None], project(in_camera, intrinsics), 0).astype(np.float32)
    return xy, in_front & trusted & inside(xy, size)
