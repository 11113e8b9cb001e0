"""Opens one camera of a rig."""

from collections.abc import Iterator

import numpy as np

from motionshards.geometry.depth import resize_depth
from motionshards.media.images import IMAGE_SUFFIXES, ImageSequence, load_depth
from motionshards.media.orientation import Orientation
from motionshards.media.video import VIDEO_SUFFIXES, Video
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Camera, Frame, FrameRequest
from motionshards.schema.errors import EpisodeError
from motionshards.sources.frames.calibration import calibration_turn, intrinsics_of, poses_of, queries_of
from motionshards.sources.frames.description import CameraDescription
from motionshards.storage import uris

DEFAULT_FPS = 30


def _named(camera: CameraDescription, key: str, suffixes: tuple[str, ...]) -> list[str]:
    return [file.uri for file in camera.files(key) if uris.suffix(file.uri) in suffixes]


def _recording(camera: CameraDescription, key: str) -> Video | ImageSequence:
    files = _named(camera, key, IMAGE_SUFFIXES + VIDEO_SUFFIXES)
    videos = [uri for uri in files if uris.suffix(uri) in VIDEO_SUFFIXES]
    if not files or (videos and len(files) > 1):
        found = f"{len(files) - len(videos)} images and {len(videos)} videos"
        raise EpisodeError(
            f'{camera.where}: "{key}" must name images or one video, but {getattr(camera, key)} is {found}'
        )
    return Video(videos[0]) if videos else ImageSequence(files)


def _depth(uri: str, camera: CameraDescription, turn: Orientation, size: Size) -> Array:
    depth_m, own_turn = load_depth(uri, camera.depth_scale_m)
    if own_turn == Orientation():
        depth_m = turn.image(depth_m)
    height, width = depth_m.shape
    if abs(width * size[1] / (height * size[0]) - 1) > 0.01:
        raise EpisodeError(f"{uri} is {width}x{height}, another shape than the colour frames' {size[0]}x{size[1]}")
    return depth_m


def open_camera(name: str, camera: CameraDescription) -> Camera:
    left = _recording(camera, "frames")
    right = _recording(camera, "right") if camera.right else None
    depths = _named(camera, "depth", (*IMAGE_SUFFIXES, ".npy")) if camera.depth else None
    for key, other in (("right", right), ("depth", depths)):
        if other is not None and len(other) != len(left):
            raise EpisodeError(
                f'{camera.where} has {len(left)} frames but {len(other)} in "{key}" ({getattr(camera, key)})'
            )
    if right is not None and right.size != left.size:
        raise EpisodeError(
            "{}: the left eye is {}x{} but the right {}x{}".format(camera.where, *left.size, *right.size)
        )
    turn = calibration_turn(camera, left.orientation, left.size)

    def read(request: FrameRequest) -> Iterator[Frame]:
        lefts = left.images(request.indices, (request.size, request.label_size))
        rights = right.images(request.indices, (request.label_size,)) if right and request.right else None
        for index, (rgb, label_rgb) in zip(request.indices, lefts, strict=True):
            depth_m = _depth(depths[index], camera, turn, left.size) if depths and request.depth else None
            yield Frame(
                rgb,
                label_rgb,
                next(rights)[0] if rights else None,
                None if depth_m is None else resize_depth(depth_m, request.label_size),
            )

    own_times = left.time_s if isinstance(left, Video) and camera.fps is None else None
    return Camera(
        name,
        left.size,
        np.arange(len(left)) / (camera.fps or DEFAULT_FPS) if own_times is None else own_times,
        read,
        intrinsics=intrinsics_of(camera, turn, left.size),
        cam_to_world=poses_of(camera, turn, len(left)),
        baseline_m=camera.baseline_m if right else None,
        own_depth="sensor" if depths else None,
        queries=queries_of(camera, turn, left.size, len(left)),
        meta={"fps_assumed": own_times is None and camera.fps is None},
    )
