"""Works out, before any pixel is read, which frames of a camera make which clips and what they can hold."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from motionshards.clip import LabelPlan
from motionshards.errors import EpisodeError, EpisodeRejected
from motionshards.labels.inputs import Inputs, inputs_of_camera
from motionshards.labels.table import plan_labels
from motionshards.media.frame_size import scaled_size
from motionshards.schema import limits
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import STATE_THE_RATE, Camera, Episode, FrameRequest
from motionshards.settings import Settings


@dataclasses.dataclass(frozen=True)
class CameraPlan:
    camera: Camera
    clips: list[Array]
    """The source frames of each clip."""
    stride: int
    size: Size
    label_size: Size
    inputs: Inputs
    labels: LabelPlan

    @property
    def frames(self) -> int:
        return sum(len(clip) - 1 for clip in self.clips) + 1

    def request(self, clips: Sequence[Array]) -> FrameRequest:
        """What must be read to make some of the clips."""
        indices, wanted = np.unique(np.concatenate(clips)), self.labels.wanted
        return FrameRequest(indices, self.size, self.label_size, "right" in wanted, "recorded_depth" in wanted)


def clip_spans(frames: int, clip_frames: int) -> list[slice]:
    """Clips that share their boundary frame, so that each pair of frames is in exactly one."""
    return [slice(start, min(start + clip_frames, frames)) for start in range(0, frames - 1, clip_frames - 1)]


def _stride(time_s: Array, settings: Settings) -> int:
    duration_s = time_s[-1] - time_s[0]
    if settings.fps is not None and np.isnan(duration_s):
        raise EpisodeError(f"--fps needs the rate at which it was recorded; {STATE_THE_RATE}")
    if settings.fps is None or duration_s <= 0:
        return settings.frame_stride
    rate = (len(time_s) - 1) / duration_s
    below = max(1, int(rate / settings.fps))
    return min(below, below + 1, key=lambda stride: abs(rate / stride - settings.fps))


def query_count(camera: Camera, settings: Settings) -> int:
    if camera.queries is not None:
        return len(camera.queries) + 2 * settings.link_points
    keypoints = len(camera.keypoints.names) if camera.keypoints else 0
    return keypoints + settings.grid_size**2 + settings.random_points + 2 * settings.link_points


def _check_limits(frames: int, label_size: Size, queries: int) -> None:
    if frames > limits.MAX_CLIP_FRAMES or frames * label_size[0] * label_size[1] > limits.MAX_CLIP_PIXELS:
        raise EpisodeError(
            f"a sample of {frames} frames at {label_size[0]}x{label_size[1]} is past the limit of "
            f"{limits.MAX_CLIP_FRAMES:,} frames and {limits.MAX_CLIP_PIXELS:,} pixels; lower --clip-frames or the size"
        )
    if queries > limits.MAX_QUERIES:
        raise EpisodeError(
            f"{queries:,} queries are past the limit of {limits.MAX_QUERIES:,}; lower --grid-size or --random-points"
        )
    if frames * queries > limits.MAX_TRACK_POINTS:
        raise EpisodeError(
            f"{queries:,} queries over {frames:,} frames are past the limit of {limits.MAX_TRACK_POINTS:,} track "
            "points a sample; use fewer queries or a lower --clip-frames"
        )


def _plan_camera(episode: Episode, camera: Camera, stride: int, settings: Settings) -> CameraPlan:
    available = np.arange(len(camera.time_s))[episode.span]
    kept = available[::stride]
    if len(available) < settings.min_frames:
        raise EpisodeRejected(f"it has {len(available)} frames, fewer than --min-frames {settings.min_frames}")
    if len(kept) < 2:
        raise EpisodeRejected(f"a stride of {stride} keeps {len(kept)} of its {len(available)} frames; a clip needs 2")
    if camera.queries is not None and len(lost := np.setdiff1d(camera.queries[:, 0], kept)):
        raise EpisodeError(
            f"camera {camera.name} has a query at frame {lost[0]:g}, which is not among the frames kept "
            f"({kept[0]} to {kept[-1]}, stride {stride})"
        )
    clip_frames = settings.clip_frames if isinstance(settings.clip_frames, int) else len(kept)
    size = scaled_size(camera.size, settings.size)
    label_size = max(size, scaled_size(camera.size, settings.label_size or settings.size), key=lambda s: s[0] * s[1])
    inputs = inputs_of_camera(episode, camera)
    labels = plan_labels(settings, inputs)
    queries = query_count(camera, settings) if "queries" in labels.wanted else 0
    _check_limits(min(clip_frames, len(kept)), label_size, queries)
    clips = [kept[each] for each in clip_spans(len(kept), clip_frames)]
    return CameraPlan(camera, clips, stride, size, label_size, inputs, labels)


def replanned(plan: CameraPlan, episode: Episode, camera: Camera, settings: Settings, amended_by: str) -> CameraPlan:
    """The same clips of a camera that a pass has amended, and which may now give more labels or fewer."""
    inputs = inputs_of_camera(episode, camera)
    labels = plan_labels(settings, inputs, (*plan.labels.amended_by, amended_by))
    return dataclasses.replace(plan, camera=camera, inputs=inputs, labels=labels)


def plan_cameras(episode: Episode, settings: Settings) -> list[CameraPlan]:
    """Raises EpisodeRejected for an episode that is too short, and EpisodeError for one past a limit."""
    if not episode.cameras:
        raise EpisodeError("it has no cameras")
    # Cameras with equally many frames share one stride, or rounding could put their clips out of step.
    strides = {len(camera.time_s): _stride(camera.time_s, settings) for camera in episode.cameras}
    return [_plan_camera(episode, camera, strides[len(camera.time_s)], settings) for camera in episode.cameras]
