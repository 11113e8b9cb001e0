"""An episode's cameras, each with the best intrinsics, poses and baseline that are known, and where they came from."""

import dataclasses

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import resize_intrinsics
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Camera, EpisodeRef
from motionshards.sources.base import Reading
from motionshards.sources.calibration import checked_intrinsics
from motionshards.sources.cameras import calibrated, renumbered
from motionshards.sources.droid import gripper, recordings
from motionshards.sources.droid.alignment import Pairing
from motionshards.sources.droid.factory import HD
from motionshards.sources.droid.layout import TRAJECTORY
from motionshards.sources.droid.metadata import Metadata
from motionshards.sources.droid.published import Published
from motionshards.sources.droid.recordings import Recording
from motionshards.sources.droid.trajectory import Trajectory, poses_from_vectors
from motionshards.sources.droid.zed import Svo
from motionshards.storage import uris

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


@dataclasses.dataclass(frozen=True)
class Rig:
    ref: EpisodeRef
    metadata: Metadata
    trajectory: Trajectory
    published: Published
    reading: Reading

    def _intrinsics(self, serial: str, recording: Recording) -> tuple[Array | None, str | None]:
        uuid, size = self.metadata.uuid, recording.size
        if isinstance(recording, Svo):
            return checked_intrinsics(recording.intrinsics, size, f"the calibration in {recording.uri}"), _SDK
        for table in self.published.intrinsics:
            if lens := table.of(uuid).get(serial):
                (fx, cx, fy, cy), stated = lens
                matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)
                return _fitted(matrix, stated, size, f"{table.uri}: camera {serial} of {uuid}"), table.name
        if (recorded := self.trajectory.intrinsics(serial)) is not None:
            return _fitted(recorded, None, size, f"{self.trajectory.file.uri}: camera {serial}"), TRAJECTORY
        if factory := self.published.factory.get(serial):
            name, mode = f"SN{serial}.conf", size if size in factory.intrinsics else HD
            if mode in factory.intrinsics:
                return _fitted(factory.intrinsics[mode], mode, size, name), name
        return None, None

    def _cam_to_world(self, serial: str, is_wrist: bool) -> tuple[Array | None, str | None]:
        for table in () if is_wrist else self.published.extrinsics:
            if vector := table.of(self.metadata.uuid).get(serial):
                return poses_from_vectors(np.tile(vector, (self.trajectory.rows, 1))), table.name
        poses = self.trajectory.poses(f"observation/camera_extrinsics/{serial}_left")
        return poses, None if poses is None else TRAJECTORY

    def _baseline_m(self, serial: str, is_wrist: bool, recording: Recording) -> tuple[float, str]:
        if isinstance(recording, Svo):
            return recording.baseline_m, _SDK
        if factory := self.published.factory.get(serial):
            return factory.baseline_m, f"SN{serial}.conf"
        return _WRIST_BASELINE_M if is_wrist else _EXTERIOR_BASELINE_M, "nominal"

    def camera(self, name: str, recording: Recording, pairing: Pairing, frames: int) -> Camera:
        """With the first `frames` rows."""
        serial, is_wrist, trajectory = self.metadata.serials[name], name == "wrist", self.trajectory
        origins: dict[str, str | None] = dict.fromkeys(("intrinsics", "extrinsics", "baseline"))
        intrinsics, origins["intrinsics"] = self._intrinsics(serial, recording)
        poses, origins["extrinsics"] = self._cam_to_world(serial, is_wrist)
        baseline_m, why_no_depth = None, recordings.why_no_depth(self.ref, serial, recording, self.reading)
        if not why_no_depth:
            baseline_m, origins["baseline"] = self._baseline_m(serial, is_wrist, recording)
        start_ms = trajectory.start_ms(self.metadata.serials.values())
        time_s, repeated = trajectory.time_s(serial, start_ms, frames)
        if is_wrist and poses is not None:
            # The arm has moved on, but the picture has not.
            poses[pairing.rows_without_own_frame] = np.nan
        camera = Camera(
            name,
            recording.size,
            time_s,
            renumbered(recording.read, np.pad(pairing.frames, (pairing.first_row, 0), "edge")),
            intrinsics=intrinsics,
            cam_to_world=None if poses is None else poses[:frames],
            baseline_m=baseline_m,
            own_depth="zed" if isinstance(recording, Svo) else None,
            why_no_depth=why_no_depth or "",
            why_no_intrinsics=(
                "--droid-calibration has no intrinsics for the camera"
                if self.reading.settings.droid_calibration
                else "DROID's MP4s have no intrinsics; give --droid-calibration"
            ),
            mount="wrist" if is_wrist else "fixed",
            state_time_s=trajectory.state_time_s(start_ms, frames),
            seekable=not isinstance(recording, Svo) and recording.seekable,
            meta={
                **recording.meta,
                "serial": serial,
                "recording": uris.name(recording.uri),
                "paired_by": "stamps" if pairing.by_stamps else "order",
                "missing_frames": max(0, trajectory.rows - recording.usual_shortfall - recording.frames),
                "repeated_stamps": repeated.tolist(),
                "zed_warnings": sorted(recording.warnings),
                "calibration": origins,
                "baseline_m": baseline_m,
                "source_intrinsics": None if intrinsics is None else intrinsics.tolist(),
            },
        )
        camera = calibrated(camera, self.reading.calibration.of(name))
        if camera.intrinsics is None or camera.cam_to_world is None:
            return camera
        if (flange := trajectory.poses("observation/robot_state/cartesian_position")) is None:
            return camera
        keypoints = gripper.keypoints(flange[:frames], trajectory.gripper_position()[:frames])
        return dataclasses.replace(camera, keypoints=keypoints)
