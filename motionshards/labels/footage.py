"""What a pass sees: one camera of a whole episode."""

import contextlib
import dataclasses
from collections.abc import Callable, Generator, Mapping

import cv2
import numpy as np

from motionshards.errors import EpisodeError
from motionshards.processes.isolation import still_working
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Camera, Episode, Frame, FrameRequest
from motionshards.schema.findings import Findings


def read_frames(camera: Camera, request: FrameRequest) -> Generator[Frame, None, None]:
    """Exactly the requested frames, or an EpisodeError. Each of them restarts the decoder's time limit."""
    with contextlib.closing(camera.read(request)) as frames:  # type: ignore[type-var]
        for index in request.indices:
            still_working()
            frame = next(frames, None)
            if frame is None:
                raise EpisodeError(
                    f"camera {camera.name} ends early: found {index} frames, expected {len(camera.time_s)}"
                )
            yield frame


@dataclasses.dataclass(frozen=True)
class Footage:
    episode: Episode
    camera: Camera
    clips: list[Array]
    """The source frames of each clip."""
    size: Size
    """The stored size."""
    label_size: Size
    findings: Mapping[str, Findings] = dataclasses.field(default_factory=dict)
    """Those of the passes before this one, by name."""
    on_progress: Callable[[float], None] = lambda share: None
    """A slow pass calls this with each further share of its work that is done, to move the progress bar on."""

    @property
    def frames(self) -> Array:
        """The source frames that the build keeps."""
        return np.unique(np.concatenate(self.clips))

    def read(self, frames: Array, size: Size, depth: bool = False) -> Generator[Frame, None, None]:
        """The pictures of some source frames, which must increase, and with `depth` the recording's own depth.

        Pictures that are no larger than the stored ones are made from those, so that a build need decode only once.
        """
        request = FrameRequest(np.asarray(frames), size, size, depth=depth)
        if not depth and size[0] <= self.size[0] and size[1] <= self.size[1]:
            request = dataclasses.replace(request, size=self.size, label_size=self.label_size)
        for frame in read_frames(self.camera, request):
            rgb = frame.rgb
            if request.size != size:
                rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
            still_working(waiting=True)  # The time limit is the decoder's, and a pass may take as long as it needs.
            yield Frame(rgb, rgb, depth_m=frame.depth_m)
