"""One camera's intrinsics, poses and baseline: the best that is known of each, and where it came from."""

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import resize_intrinsics
from motionshards.schema.arrays import Array, Size
from motionshards.sources.calibration import checked_intrinsics
from motionshards.sources.droid.factory import HD
from motionshards.sources.droid.layout import TRAJECTORY
from motionshards.sources.droid.published import Published
from motionshards.sources.droid.recordings import Recording
from motionshards.sources.droid.trajectory import Trajectory, poses_from_vectors
from motionshards.sources.droid.zed import Svo

_SDK = "ZED SDK"
_WRIST_BASELINE_M, _EXTERIOR_BASELINE_M = 0.063, 0.12


def _fitted(matrix: Array, stated: Size | None, size: Size, where: str) -> Array:
    """`matrix` for frames of `size`. A ZED's principal point is near the centre, which tells its own size."""
    sizes = [stated] if stated else [HD, size]
    fitting = [each for each in sizes if (np.abs(matrix[:2, 2] / each - 0.5) < 0.1).all()]
    if not fitting or not 0.9 * matrix[0, 0] <= matrix[1, 1] <= 1.1 * matrix[0, 0]:
        raise EpisodeError(
            f"{where}: fx, cx, fy, cy of {matrix[[0, 0, 1, 1], [0, 2, 1, 2]].tolist()} do not fit frames of "
            f"{sizes[-1][0]}x{sizes[-1][1]}; they are in another order or for another size"
        )
    if abs(fitting[0][0] / fitting[0][1] * size[1] / size[0] - 1) > 0.02:
        raise EpisodeError(
            f"{where} is for frames of {fitting[0][0]}x{fitting[0][1]}, but the recording's are "
            f"{size[0]}x{size[1]}: they were cropped or stretched"
        )
    return checked_intrinsics(resize_intrinsics(matrix, fitting[0], size), size, where)


def intrinsics(
    uuid: str, serial: str, recording: Recording, trajectory: Trajectory, published: Published
) -> tuple[Array | None, str | None]:
    size = recording.size
    if isinstance(recording, Svo):
        return checked_intrinsics(recording.intrinsics, size, f"the calibration in {recording.uri}"), _SDK
    for table in published.intrinsics:
        if lens := table.of(uuid).get(serial):
            (fx, cx, fy, cy), stated = lens
            matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)
            return _fitted(matrix, stated, size, f"{table.uri}: camera {serial} of {uuid}"), table.name
    if (recorded := trajectory.intrinsics(serial)) is not None:
        return _fitted(recorded, None, size, f"{trajectory.file.uri}: camera {serial}"), TRAJECTORY
    if factory := published.factory.get(serial):
        name, mode = f"SN{serial}.conf", size if size in factory.intrinsics else HD
        if mode in factory.intrinsics:
            return _fitted(factory.intrinsics[mode], mode, size, name), name
    return None, None


def cam_to_world(
    uuid: str, serial: str, is_wrist: bool, trajectory: Trajectory, published: Published
) -> tuple[Array | None, str | None]:
    for table in () if is_wrist else published.extrinsics:
        if vector := table.of(uuid).get(serial):
            return poses_from_vectors(np.tile(vector, (trajectory.rows, 1))), table.name
    poses = trajectory.cam_to_world(serial)
    return poses, None if poses is None else TRAJECTORY


def baseline_m(serial: str, is_wrist: bool, recording: Recording, published: Published) -> tuple[float, str]:
    if isinstance(recording, Svo):
        return recording.baseline_m, _SDK
    if factory := published.factory.get(serial):
        return factory.baseline_m, f"SN{serial}.conf"
    return _WRIST_BASELINE_M if is_wrist else _EXTERIOR_BASELINE_M, "nominal"
