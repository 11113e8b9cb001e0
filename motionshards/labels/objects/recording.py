"""A second look at the whole camera that a clip comes from."""

import contextlib
import dataclasses
import functools
import itertools
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from motionshards.clip import Clip
from motionshards.errors import EpisodeError, UsageError
from motionshards.labels.keypoints import project_keypoints
from motionshards.labels.objects.agent import agent_prompts
from motionshards.labels.objects.following import key_frames
from motionshards.labels.objects.movers import Sighting, sight
from motionshards.media.frame_size import scaled_size
from motionshards.processes.isolation import ChildDied, ChildHung, ChildProcess, still_working
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Camera, FrameRequest
from motionshards.schema.objects import Prompt

_FRAME_SIDE = "720"
"""The segmenter sees frames whose shorter side is at most this, whatever the stored size is."""
_SIGHTING_SIDE, _SIGHTING_FRAMES = "224", 48
_TIMEOUT_S = 900


@dataclasses.dataclass(frozen=True)
class Outline:
    """What is known of a camera before any pixel is read."""

    size: Size
    """That of the prompts' pixels."""
    frame_size: Size
    key_frames: Array
    names: tuple[str, ...] = ()
    prompts: tuple[Prompt, ...] = ()
    """The user's own."""
    agent: Mapping[str, Prompt] = dataclasses.field(default_factory=dict)


def outline_of(camera: Camera, clips: Sequence[Array], every: int) -> Outline:
    frames, agent = key_frames(clips, every), {}
    if camera.keypoints and camera.cam_to_world is not None and camera.intrinsics is not None:
        poses, trusted = camera.keypoints.poses[frames], camera.keypoints.trusted[frames]
        xy, visible = project_keypoints(poses, trusted, camera.cam_to_world[frames], camera.intrinsics, camera.size)
        agent = agent_prompts(camera.keypoints.names, frames, xy, visible, camera.size)
    frame_size, objects = scaled_size(camera.size, _FRAME_SIDE), camera.objects
    return Outline(camera.size, frame_size, frames, objects.names, objects.prompts, agent)


def _outline(cutter: Any, every: int) -> Iterator[Outline]:
    plan = cutter.plan
    yield outline_of(plan.camera, plan.clips, every)


def _frames(cutter: Any, frames: Array, size: Size) -> Iterator[Array]:
    reader = cutter.plan.camera.read(FrameRequest(frames, size, size))
    with contextlib.closing(reader):
        for _, frame in zip(frames, reader, strict=False):
            yield frame.rgb


def _sightings(cutter: Any, frames: Array) -> Iterator[Sighting]:
    kept, size = np.unique(np.concatenate(cutter.plan.clips)), scaled_size(cutter.plan.camera.size, _SIGHTING_SIDE)
    count = max(1, round(len(kept) / _SIGHTING_FRAMES))
    ends = np.linspace(0, len(kept) - 1, count + 1).astype(int)
    clips = [kept[start : end + 1] for start, end in itertools.pairwise(ends)]
    pictures_only = dataclasses.replace(cutter.plan.labels, wanted=frozenset())
    plan = dataclasses.replace(cutter.plan, clips=clips, size=size, label_size=size, labels=pictures_only)
    for clip in dataclasses.replace(cutter, plan=plan).cut(clips, still_working):
        yield sight(clip, frames)


@functools.lru_cache(1)
def _reopened(origin: bytes) -> Any:
    return pickle.loads(origin)()


def _in_child(origin: bytes, generator: Callable[..., Iterator[Any]], *arguments: Any) -> Iterator[Any]:
    return generator(_reopened(origin), *arguments)


class Recording:
    """The camera of a clip, with every n-th frame as a key frame.

    Files are decoded in `child`, as they are the first time, so that a crash costs only their episode.
    """

    def __init__(self, clip: Clip, every: int, child: ChildProcess) -> None:
        if clip.origin is None:
            raise UsageError("--segmenter needs the clip's whole recording, and a clip that was made by hand has none")
        self._origin, self._child, self._has_files = clip.origin, child, bool(clip.episode.fingerprint)
        self.outline: Outline
        (self.outline,) = self._ask(_outline, every)

    def read(self, frames: Array) -> Iterator[Array]:
        """RGB frames of the outline's `frame_size`, for increasing source frames."""
        return self._ask(_frames, frames, self.outline.frame_size)

    def sightings(self) -> Iterator[Sighting]:
        """What moves in each stretch of the recording, by a tracking pass that is not stored."""
        return self._ask(_sightings, self.outline.key_frames)

    def _ask(self, generator: Callable[..., Iterator[Any]], *arguments: Any) -> Iterator[Any]:
        if not self._has_files:
            yield from generator(self._origin(), *arguments)
            return
        try:
            origin = pickle.dumps(self._origin)
            yield from self._child.stream(_in_child, origin, generator, *arguments, timeout_s=_TIMEOUT_S)
        except (ChildDied, ChildHung) as error:
            raise EpisodeError(f"the decoder that reads frames for the segmenter {error}") from error
