"""Opens one camera of a rig."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.media.images import IMAGE_SUFFIXES, ImageSequence
from motionshards.media.orientation import Orientation
from motionshards.media.video import VIDEO_SUFFIXES, Video
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera, Frame, FrameRequest
from motionshards.sources.frames.calibration import Measured, stored_as
from motionshards.sources.frames.depth import RigDepth
from motionshards.sources.frames.description import CameraDescription
from motionshards.sources.frames.pairing import pair
from motionshards.sources.frames.pose_check import convention_warning
from motionshards.sources.frames.pose_files import read_poses
from motionshards.sources.frames.poses import placing
from motionshards.sources.frames.timing import RIG_CLOCK, Stream, Timing, frame_positions, usual_step
from motionshards.sources.lenses import undistorted
from motionshards.storage import uris

DEFAULT_FPS = 30
Recording = Video | ImageSequence


def _recording(camera: CameraDescription, key: str, times_key: str) -> tuple[Recording, Timing]:
    stream = Stream.of(camera, key, times_key, IMAGE_SUFFIXES + VIDEO_SUFFIXES)
    files = stream.files
    videos = [uri for uri in files if uris.suffix(uri) in VIDEO_SUFFIXES]
    if videos and len(files) > 1:
        found = f"{len(files) - len(videos)} images and {len(videos)} videos"
        raise EpisodeError(
            f'{camera.where}: "{key}" must name images or one video, but {getattr(camera, key)} is {found}'
        )
    recording = Video(videos[0], bits=camera.bits) if videos else ImageSequence.of_files(files, camera.bits)
    own = Timing.of_video(recording) if isinstance(recording, Video) else Timing.of_files(files)
    return recording, stream.timing(own)


def _right_eye(camera: CameraDescription, left: Recording, frames: Timing) -> tuple[Recording, Array]:
    """The recording, and the index in it of each left frame's partner."""
    right, timing = _recording(camera, "right", "right_timestamps")
    paired = pair(frames, timing, camera, "right")
    if len(alone := np.flatnonzero(paired < 0)):
        raise EpisodeError(
            f'{camera.where}: going by their timestamps or numbers, "right" ({camera.right}) has no partner for '
            f"{len(alone)} of the {len(paired)} frames, starting at frame {alone[0]}"
        )
    if right.size != left.size:
        raise EpisodeError(
            "{}: the left eye is {}x{} but the right {}x{}".format(camera.where, *left.size, *right.size)
        )
    return right, paired


def _times(camera: CameraDescription, left: Recording, frames: Timing) -> tuple[Array, bool]:
    """Seconds, and whether they are on the rig's clock. "fps" overrules a video, and names that contradict it."""
    if frames.clock == RIG_CLOCK and frames.time_s is not None:
        if camera.timestamps or not camera.fps or 0.8 < usual_step(frames.time_s) * camera.fps < 1.25:
            return frames.time_s, True
    elif isinstance(left, Video) and camera.fps is None:
        return left.time_s, False
    return frame_positions(frames) / (camera.fps or DEFAULT_FPS), False


def _with_poses(opened: Camera, camera: CameraDescription, measured: Measured, frames: Timing) -> Camera:
    if (written := read_poses(camera)) is None:
        return opened
    place = placing(camera, written, frames)
    opened = dataclasses.replace(
        opened, cam_to_world=measured.poses(place(written.cam_to_world(), np.arange(frames.count)))
    )
    warning = convention_warning(opened, written, lambda poses, rows: measured.poses(place(poses, rows)))
    return dataclasses.replace(opened, meta={**opened.meta, "warnings": [warning]}) if warning else opened


def open_camera(name: str, camera: CameraDescription, *, with_depth: bool) -> tuple[Camera, bool]:
    """The camera, and whether its `time_s` is on the rig's clock and so not yet counted from the episode's start."""
    left, frames = _recording(camera, "frames", "timestamps")
    right, partners = _right_eye(camera, left, frames) if camera.right else (None, np.arange(0))
    meta = {**left.meta, **stored_as(left.orientation, left.size, left.square_size)}
    measured = Measured.of(camera, meta, left.square_size)
    if right is not None and measured.turn != Orientation():
        measured.refuse_turn("a stereo pair")
    depth = RigDepth(camera, frames, measured.turn, (left.size, left.square_size)) if camera.depth else None
    if depth and with_depth:
        depth.check_unit()

    def read(request: FrameRequest) -> Iterator[Frame]:
        rights = right.images(partners[request.indices], (request.label_size,)) if right and request.right else None
        depths = depth.read(request.indices, request.label_size) if depth and with_depth and request.depth else None
        for rgb, label_rgb in left.images(request.indices, (request.size, request.label_size)):
            yield Frame(rgb, label_rgb, next(rights)[0] if rights else None, next(depths) if depths else None)

    time_s, on_rig_clock = _times(camera, left, frames)
    meta["fps_assumed"] = not (on_rig_clock or camera.fps or isinstance(left, Video))
    opened = Camera(
        name,
        left.square_size,
        time_s,
        read,
        intrinsics=measured.intrinsics(),
        baseline_m=camera.baseline_m if right else None,
        own_depth="sensor" if depth else None,
        queries=measured.queries(camera, len(left)),
        seekable=all(each.seekable for each in (left, right, depth) if each is not None),
        meta=meta | ({"frames_without_depth": depth.missing} if depth and depth.missing else {}),
    )
    return _with_poses(undistorted(opened, measured.lens(), camera.where), camera, measured, frames), on_rig_clock
