"""A rig camera's depth: a file for each frame, one stack of arrays, or a 16-bit video."""

from collections.abc import Callable, Sequence

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.media.depth import ARRAY_SUFFIXES, DEPTH_SUFFIXES, image_sides, load_raw_depth, open_depth_array
from motionshards.media.orientation import Orientation
from motionshards.media.video import Video
from motionshards.schema.arrays import Array
from motionshards.sources.depth import Depth, RawImages
from motionshards.sources.frames.description import CameraDescription
from motionshards.sources.frames.pairing import pair
from motionshards.sources.frames.timing import Stream, Timing
from motionshards.storage import uris

Images = Callable[[Array], RawImages]


def _video(uri: str, turn: Orientation) -> tuple[Images, Timing, bool]:
    video = Video(uri, depth=True)
    if not video.pixel_format.startswith("gray"):
        raise EpisodeError(f"{uri} holds {video.pixel_format} pictures; a depth video needs one channel of 16 bits")
    if video.orientation != Orientation():
        turn = video.orientation
    return lambda rows: ((turn.image(each), uri) for each in video.planes(rows)), Timing.of_video(video), video.seekable


def _images(files: Sequence[str], turn: Orientation) -> tuple[Images, Timing, bool]:
    """The reader, when the images were taken, and whether reading can start at any of them."""
    if len(files) == 1 and uris.suffix(files[0]) in ARRAY_SUFFIXES:
        stack = open_depth_array(files[0])
        if len(image_sides(stack)) == 3:

            def from_stack(rows: Array) -> RawImages:
                return ((turn.image(np.squeeze(stack.row(row))), stack.uri) for row in rows.tolist())

            return from_stack, Timing(stack.shape[0]), True

    def from_files(rows: Array) -> RawImages:
        for row in rows:
            raw, own_turn = load_raw_depth(files[row])
            yield turn.image(raw) if own_turn == Orientation() else raw, files[row]

    return from_files, Timing.of_files(files), True


def rig_depth(camera: CameraDescription, frames: Timing, turn: Orientation) -> Depth:
    """`turn` is for depth without an orientation tag of its own."""
    stream = Stream(camera, "depth", DEPTH_SUFFIXES)
    where = f'{camera.where}: "depth" ({camera.depth})'
    images, timing, seekable = _video(stream.files[0], turn) if stream.is_video else _images(stream.files, turn)
    paired = pair(frames, stream.timing(timing), camera, "depth")
    return Depth("depth", where, paired, images, '"depth_scale_m"', is_required=True, seekable=seekable)
