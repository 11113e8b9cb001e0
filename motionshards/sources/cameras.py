"""The steps by which every source makes its cameras."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.lens import Lens
from motionshards.media.images import ImageSequence
from motionshards.media.orientation import Orientation
from motionshards.media.video import Video
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera, Frame, FrameRequest
from motionshards.sources.depth import Depth, has_own_pixels, with_depth
from motionshards.sources.frames.calibration import Measured
from motionshards.sources.frames.description import Calibration
from motionshards.sources.frames.pose_files import Convention, WrittenPoses
from motionshards.sources.lenses import undistorted

Read = Callable[[FrameRequest], Iterator[Frame]]
Recording = Video | ImageSequence
_ON_ROBOT = {"time_offset_s", "joint_offsets", "link", "cam_to_link"}


def camera_of(name: str, recording: Recording, time_s: Array, **more: Any) -> Camera:
    """A camera that shows a video or a run of images. Its meta says whether they were turned or stretched."""
    meta: dict[str, Any] = dict(recording.meta)
    orientation = recording.orientation
    if orientation != Orientation() or recording.size != recording.square_size:
        meta["stored_as"] = {"size": list(orientation.size(recording.size)), **dataclasses.asdict(orientation)}
    return Camera(name, recording.square_size, time_s, recording.read, seekable=recording.seekable, meta=meta, **more)


def renumbered(read: Read, frames: Array) -> Read:
    """A reader whose frame n is `frames[n]` of `read`. A number may repeat, but the numbers never decrease."""

    def read_renumbered(request: FrameRequest) -> Iterator[Frame]:
        indices, counts = np.unique(frames[request.indices], return_counts=True)
        reader: Any = read(dataclasses.replace(request, indices=indices))
        with contextlib.closing(reader):
            for count, frame in zip(counts, reader, strict=False):
                yield from itertools.repeat(frame, count)

    return read_renumbered


def with_right_eye(camera: Camera, read_right: Read, baseline_m: float) -> Camera:
    def read_both(request: FrameRequest) -> Iterator[Frame]:
        rights = read_right(dataclasses.replace(request, size=request.label_size))
        for left, right in zip(camera.read(request), rights, strict=True):
            yield dataclasses.replace(left, right=right.rgb)

    return dataclasses.replace(
        camera,
        read=lambda request: read_both(request) if request.right else camera.read(request),
        baseline_m=baseline_m,
    )


def _with_colours_swapped(read: Read) -> Read:
    def swapped(picture: Array) -> Array:
        return cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)

    def read_swapped(request: FrameRequest) -> Iterator[Frame]:
        for frame in read(request):
            right = None if frame.right is None else swapped(frame.right)
            yield dataclasses.replace(frame, rgb=swapped(frame.rgb), label_rgb=swapped(frame.label_rgb), right=right)

    return read_swapped


def with_meta(camera: Camera, **more: Any) -> Camera:
    return dataclasses.replace(camera, meta={**camera.meta, **more})


def with_warnings(camera: Camera, *warnings: str) -> Camera:
    """The summary counts warnings, so they name no file."""
    if not warnings:
        return camera
    return with_meta(camera, warnings=[*camera.meta.get("warnings", ()), *warnings])


def with_optics(camera: Camera, stated: Calibration, lens: Lens | None = None, depth: Depth | None = None) -> Camera:
    """The camera as a pinhole, with its depth. `lens` goes with `camera.intrinsics`, and `stated` overrules both."""
    measured = Measured.of(stated, camera.meta, camera.size)
    camera = dataclasses.replace(
        camera,
        mount=stated.mount or camera.mount,
        pixel_aspect=stated.pixel_aspect or 1.0,
        on_robot=stated.model_dump(include=_ON_ROBOT, exclude_none=True),
    )
    if stated.intrinsics is not None:
        camera = dataclasses.replace(camera, intrinsics=measured.intrinsics())
    if stated.distortion is not None:
        lens = measured.lens()
    if stated.rectified:
        lens = None
    if stated.colour_order == "bgr":
        camera = dataclasses.replace(camera, read=_with_colours_swapped(camera.read))
    if has_own_pixels(depth, stated):
        return with_depth(undistorted(camera, lens, stated.where), depth, stated)
    return undistorted(with_depth(camera, depth, stated), lens, stated.where)


def calibrated(camera: Camera, stated: Calibration, lens: Lens | None = None, depth: Depth | None = None) -> Camera:
    """The camera as the recording gives it, overruled by what the --calibration file states."""
    if stated.depth_scale_m and camera.own_depth:
        raise EpisodeError(f'{stated.where}: "depth_scale_m" does not apply to {camera.own_depth} depth')
    if stated.cam_to_world is not None:
        pose = Measured.of(stated, camera.meta, camera.size).poses(np.array([stated.cam_to_world]))
        camera = dataclasses.replace(camera, cam_to_world=pose.repeat(len(camera.time_s), axis=0))
    elif camera.cam_to_world is not None and Convention.stated_in(stated) != Convention():
        poses = WrittenPoses(camera.cam_to_world, Convention.stated_in(stated)).cam_to_world()
        camera = dataclasses.replace(camera, cam_to_world=poses)
    if stated.fps:
        start_s = np.nan_to_num(camera.time_s[0])
        time_s = start_s + np.arange(len(camera.time_s)) / stated.fps
        # The state's own times are on the clock that has been overruled, and would drift from their frames.
        camera = dataclasses.replace(camera, time_s=time_s, state_time_s=None)
    return noting_the_file(with_optics(camera, stated, lens, depth), stated)


def noting_the_file(camera: Camera, stated: Calibration) -> Camera:
    taken = [name for name, value in stated.stated().items() if value is not None]
    return with_meta(camera, from_calibration_file=taken) if taken else camera
