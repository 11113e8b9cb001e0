"""Puts one episode together from its metadata, trajectory, recordings and the published calibration."""

import dataclasses
import functools

import numpy as np

from motionshards.errors import EpisodeError, EpisodeRejected
from motionshards.schema import limits
from motionshards.schema.episode import Camera, Episode, EpisodeRef, Keypoints
from motionshards.sources.base import Reading
from motionshards.sources.cameras import calibrated
from motionshards.sources.droid import calibration, gripper, layout, recordings
from motionshards.sources.droid.alignment import Pairing, common_rows, pair
from motionshards.sources.droid.metadata import Metadata, read_metadata
from motionshards.sources.droid.published import Published, load
from motionshards.sources.droid.recordings import Recording
from motionshards.sources.droid.trajectory import Trajectory
from motionshards.sources.droid.zed import Svo
from motionshards.sources.hdf5 import open_hdf5
from motionshards.storage import uris
from motionshards.storage.local_copies import local_path
from motionshards.storage.text import read_limited


def _only(ref: EpisodeRef, pattern: str, what: str) -> str:
    found = layout.named(ref, pattern)
    if len(found) != 1:
        several = f"more than one {what}: {', '.join(map(uris.name, found))}"
        raise EpisodeError(f"{ref.location} has {several if found else f'no {what}'}")
    return found[0]


def _check_success(metadata: Metadata) -> None:
    success = metadata.values.get("success")
    if success not in (True, False, None):
        raise EpisodeError(f"{metadata.uri}: success must be true or false, found {success!r}")
    if not success:
        raise EpisodeRejected("it is not marked successful (--droid-successful-only)")


def _chosen_serials(ref: EpisodeRef, metadata: Metadata, reading: Reading) -> dict[str, str]:
    if ref.details:
        raise EpisodeError(ref.details)
    recorded = [
        name
        for name, serial in metadata.serials.items()
        if recordings.mp4_files(ref, serial) or recordings.svo_files(ref, serial)
    ]
    names = reading.choose_cameras(list(metadata.serials), metadata.uri)
    if missing := [f"{name} ({metadata.serials[name]})" for name in names if name not in recorded]:
        raise EpisodeError(
            f"{ref.location} has no recording of camera {', '.join(missing)} in recordings/MP4 or recordings/SVO"
            + (f"; --cameras {','.join(recorded)} builds without" if recorded else "")
        )
    return {name: metadata.serials[name] for name in names}


def _language(metadata: Metadata, published: Published) -> tuple[list[str], str | None]:
    for table in published.language:
        if texts := table.of(metadata.uuid):
            return list(texts.values()), table.name
    task = metadata.values.get("current_task")
    return ([task.strip()], "current_task") if isinstance(task, str) and task.strip() else ([], None)


@dataclasses.dataclass(frozen=True)
class _Rig:
    ref: EpisodeRef
    metadata: Metadata
    trajectory: Trajectory
    published: Published
    reading: Reading

    def keypoints(self, frames: int) -> Keypoints | None:
        flange = self.trajectory.flange_to_world()
        return (
            None if flange is None else gripper.keypoints(flange[:frames], self.trajectory.gripper_position()[:frames])
        )

    def camera(self, name: str, recording: Recording, pairing: Pairing, frames: int) -> Camera:
        """With the first `frames` rows."""
        uuid, serial, is_wrist = self.metadata.uuid, self.metadata.serials[name], name == "wrist"
        trajectory, published, origins = self.trajectory, self.published, {}
        intrinsics, origins["intrinsics"] = calibration.intrinsics(uuid, serial, recording, trajectory, published)
        poses, origins["extrinsics"] = calibration.cam_to_world(uuid, serial, is_wrist, trajectory, published)
        why_no_depth = recordings.why_no_depth(self.ref, serial, recording, self.reading)
        baseline_m, origins["baseline"] = (
            (None, None) if why_no_depth else calibration.baseline_m(serial, is_wrist, recording, published)
        )
        start_ms = trajectory.start_ms(self.metadata.serials.values())
        time_s, repeated = trajectory.time_s(serial, start_ms, frames)
        if is_wrist and poses is not None:
            # The arm has moved on, but the picture has not.
            poses[pairing.rows_without_own_frame] = np.nan
        camera = Camera(
            name,
            recording.size,
            time_s,
            functools.partial(recordings.read_rows, recording, pairing),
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
        return dataclasses.replace(camera, keypoints=self.keypoints(frames))


def open_episode(ref: EpisodeRef, reading: Reading) -> Episode:
    metadata = read_metadata(_only(ref, layout.METADATA, "metadata_<uuid>.json"))
    if reading.settings.droid_successful_only:
        _check_success(metadata)
    uri = _only(ref, layout.TRAJECTORY, layout.TRAJECTORY)
    serials, published = _chosen_serials(ref, metadata, reading), load(reading.settings.droid_calibration)
    with open_hdf5(uri) as file:
        trajectory = Trajectory(file, next(iter(serials.values())))
        received_ms = {name: trajectory.received_ms(serial) for name, serial in serials.items()}
    # Outside the block, where a recording's OSError would be blamed on the trajectory.
    opened = {
        name: recordings.open_recording(ref, serial, published.factory.get(serial), reading)
        for name, serial in serials.items()
    }
    pairings = {name: pair(each.uri, each.frames, each.stamps_ms, received_ms[name]) for name, each in opened.items()}
    rows = common_rows(pairings.values())
    with open_hdf5(uri) as file:
        trajectory = Trajectory(file, next(iter(serials.values())))
        rig = _Rig(ref, metadata, trajectory, published, reading)
        cameras = tuple(rig.camera(name, recording, pairings[name], rows.stop) for name, recording in opened.items())
        action, state = trajectory.columns("action"), trajectory.columns("observation/robot_state")
        rows = trajectory.active_span(rows) if reading.settings.droid_trim_idle else rows
    instructions, language_source = _language(metadata, published)
    meta = {
        "source_metadata": metadata.values,
        "language_instructions": instructions,
        "language_source": language_source,
        "trim": {
            "rows": trajectory.rows,
            "video_frames": {name: recording.frames for name, recording in opened.items()},
            "kept": len(rows),
            "first": rows.start,
        },
    }
    attachments = {layout.TRAJECTORY: read_limited(local_path(uri), limits.MAX_TABLE_BYTES)}
    language, span = next(iter(instructions), None), slice(rows.start, rows.stop)
    return Episode(cameras, language, action, state, span, meta, attachments, robot="franka-robotiq")
