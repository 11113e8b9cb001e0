"""Opens one camera of a rig."""

import dataclasses

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.media.images import IMAGE_SUFFIXES, ImageSequence
from motionshards.media.orientation import Orientation
from motionshards.media.video import Video
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera
from motionshards.sources.base import Reading
from motionshards.sources.cameras import (
    Recording,
    camera_of,
    noting_the_file,
    renumbered,
    with_meta,
    with_optics,
    with_right_eye,
)
from motionshards.sources.frames.calibration import Measured
from motionshards.sources.frames.depth import rig_depth
from motionshards.sources.frames.description import CameraDescription
from motionshards.sources.frames.pairing import pair
from motionshards.sources.frames.pose_check import with_poses_checked
from motionshards.sources.frames.pose_files import read_poses
from motionshards.sources.frames.poses import placing
from motionshards.sources.frames.timing import RIG_CLOCK, Stream, Timing, frame_positions
from motionshards.sources.timeline import usual_step


def _recording(camera: CameraDescription, key: str) -> tuple[Recording, Timing]:
    stream = Stream(camera, key, IMAGE_SUFFIXES)
    if stream.is_video:
        video = Video(stream.files[0], bits=camera.bits)
        return video, stream.timing(Timing.of_video(video))
    return ImageSequence.of_files(stream.files, camera.bits), stream.timing(Timing.of_files(stream.files))


def _with_right_eye(opened: Camera, camera: CameraDescription, left: Recording, frames: Timing) -> Camera:
    if camera.baseline_m is None:
        raise EpisodeError(f'{camera.where} needs "baseline_m"')
    right, timing = _recording(camera, "right")
    paired = pair(frames, timing, camera, "right")
    if len(alone := np.flatnonzero(paired < 0)):
        raise EpisodeError(
            f'{camera.where}: going by their timestamps or numbers, "right" ({camera.right}) has no partner for '
            f"{len(alone)} of the {len(paired)} frames, starting at frame {alone[0]}"
        )
    if right.size != left.size:
        raise EpisodeError(
            f"{camera.where}: the left eye is {left.size[0]}x{left.size[1]}, the right {right.size[0]}x{right.size[1]}"
        )
    opened = dataclasses.replace(opened, seekable=left.seekable and right.seekable)
    return with_right_eye(opened, renumbered(right.read, paired), camera.baseline_m)


def _times(camera: CameraDescription, left: Recording, frames: Timing) -> tuple[Array, bool]:
    """Seconds or NaN, and whether they are on the rig's clock. "fps" overrules a video, and contrary names."""
    if frames.clock == RIG_CLOCK and frames.time_s is not None:
        if camera.timestamps or not camera.fps or 0.8 < usual_step(frames.time_s) * camera.fps < 1.25:
            return frames.time_s, True
    elif isinstance(left, Video) and camera.fps is None:
        return left.time_s, False
    return frame_positions(frames) / (camera.fps or np.nan), False


def _with_poses(opened: Camera, camera: CameraDescription, measured: Measured, frames: Timing) -> Camera:
    if (written := read_poses(camera)) is None:
        return opened
    place = placing(camera, written, frames)
    opened = dataclasses.replace(
        opened, cam_to_world=measured.poses(place(written.cam_to_world(), np.arange(frames.count)))
    )
    return with_poses_checked(opened, written, lambda poses, rows: measured.poses(place(poses, rows)), camera)


def open_camera(name: str, camera: CameraDescription, reading: Reading) -> tuple[Camera, bool]:
    """The camera, and whether its `time_s` is on the rig's clock and so not yet counted from the episode's start."""
    overruling = reading.calibration.of(name)
    camera = camera.model_copy(update=overruling.stated())
    left, frames = _recording(camera, "frames")
    time_s, on_rig_clock = _times(camera, left, frames)
    if overruling.fps:
        time_s, on_rig_clock = frame_positions(frames) / overruling.fps, False
    opened = noting_the_file(camera_of(name, left, time_s), overruling)
    measured = Measured.of(camera, opened.meta, opened.size)
    opened = dataclasses.replace(opened, queries=measured.queries(camera, opened))
    opened = with_meta(opened, fps_assumed=False)
    if camera.right:
        if measured.turn != Orientation():
            measured.refuse_turn("a stereo pair")
        opened = _with_right_eye(opened, camera, left, frames)
    depth = rig_depth(camera, frames, measured.turn) if camera.depth and reading.with_depth else None
    return _with_poses(with_optics(opened, camera, depth=depth), camera, measured, frames), on_rig_clock
