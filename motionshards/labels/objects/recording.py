"""A second look at the whole camera that a clip comes from."""

import contextlib
import dataclasses
import functools
import itertools
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from motionshards.labels.keypoints import project_keypoints
from motionshards.labels.objects.agent import agent_prompts
from motionshards.labels.objects.following import key_frames
from motionshards.labels.objects.movers import Sighting, sight
from motionshards.media.frame_size import scaled_size
from motionshards.processes.isolation import ChildDied, ChildHung, ChildProcess, still_working
from motionshards.schema.arrays import Array, Size
from motionshards.schema.clip import Clip
from motionshards.schema.episode import Camera, FrameRequest
from motionshards.schema.errors import EpisodeError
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


class Recording(Protocol):
    outline: Outline

    def read(self, frames: Array) -> Iterator[Array]:
        """RGB frames of the outline's `frame_size`, for increasing source frames."""

    def sightings(self) -> Iterator[Sighting]:
        """What moves in each stretch of the recording, by a tracking pass that is not stored."""


def outline_of(camera: Camera, clips: Sequence[Array], every: int) -> Outline:
    frames, agent = key_frames(clips, every), {}
    if camera.keypoints and camera.cam_to_world is not None and camera.intrinsics is not None:
        poses, trusted = camera.keypoints.poses[frames], camera.keypoints.trusted[frames]
        xy, visible = project_keypoints(poses, trusted, camera.cam_to_world[frames], camera.intrinsics, camera.size)
        agent = agent_prompts(camera.keypoints.names, frames, xy, visible, camera.size)
    frame_size, objects = scaled_size(camera.size, _FRAME_SIDE), camera.objects
    return Outline(camera.size, frame_size, frames, objects.names, objects.prompts, agent)


@functools.lru_cache(1)
def _cutter(origin: bytes) -> Any:
    return pickle.loads(origin)()


def _outline(origin: bytes, every: int) -> Iterator[Outline]:
    plan = _cutter(origin).plan
    yield outline_of(plan.camera, plan.clips, every)


def _frames(origin: bytes, frames: Array, size: Size) -> Iterator[Array]:
    reader = _cutter(origin).plan.camera.read(FrameRequest(frames, size, size))
    with contextlib.closing(reader):
        for _, frame in zip(frames, reader, strict=False):
            yield frame.rgb


def _sightings(origin: bytes, frames: Array) -> Iterator[Sighting]:
    cutter = _cutter(origin)
    kept, size = np.unique(np.concatenate(cutter.plan.clips)), scaled_size(cutter.plan.camera.size, _SIGHTING_SIDE)
    count = max(1, round(len(kept) / _SIGHTING_FRAMES))
    ends = np.linspace(0, len(kept) - 1, count + 1).astype(int)
    clips = [kept[start : end + 1] for start, end in itertools.pairwise(ends)]
    pictures_only = dataclasses.replace(cutter.plan.labels, wanted=frozenset())
    plan = dataclasses.replace(cutter.plan, clips=clips, size=size, label_size=size, labels=pictures_only)
    for clip in dataclasses.replace(cutter, plan=plan).cut(clips, still_working):
        yield sight(clip, frames)


class _Reopened:
    """Decodes in a child process, as the first look does, so that a crash costs only this episode."""

    def __init__(self, origin: Callable[[], Any], every: int, child: ChildProcess) -> None:
        self._origin, self._child = pickle.dumps(origin), child
        (self.outline,) = self._ask(_outline, every)

    def _ask(self, generator: Callable[..., Iterator[Any]], *arguments: Any) -> Iterator[Any]:
        try:
            yield from self._child.stream(generator, self._origin, *arguments, timeout_s=_TIMEOUT_S)
        except (ChildDied, ChildHung) as error:
            raise EpisodeError(f"the decoder that reads frames for the segmenter {error}") from error

    def read(self, frames: Array) -> Iterator[Array]:
        return self._ask(_frames, frames, self.outline.frame_size)

    def sightings(self) -> Iterator[Sighting]:
        return self._ask(_sightings, self.outline.key_frames)


class _InMemory:
    """A clip that was made by hand, and so is all that there is of its camera."""

    def __init__(self, clip: Clip, every: int) -> None:
        self._clip, self._rows = clip, source_frames(clip)
        frames, agent = key_frames([self._rows], every), {}
        if "keypoints" in clip.fields:
            xy, visible = (
                clip.fields[name][np.isin(self._rows, frames)] for name in ("keypoints", "keypoints_visible")
            )
            agent = agent_prompts(clip.meta.get("keypoint_names", ()), frames, xy, visible, clip.size)
        self.outline = Outline(clip.size, clip.label_size, frames, agent=agent)

    def read(self, frames: Array) -> Iterator[Array]:
        return (self._clip.label_rgb[t] for t in np.searchsorted(self._rows, frames))

    def sightings(self) -> Iterator[Sighting]:
        yield sight(self._clip.with_fields(frame_index=self._rows), self.outline.key_frames)


def source_frames(clip: Clip) -> Array:
    return np.asarray(clip.fields.get("frame_index", np.arange(len(clip.rgb))))


@contextlib.contextmanager
def recording_of(clip: Clip, every: int) -> Iterator[Recording]:
    """The clip's camera, with every n-th frame as a key frame."""
    if clip.origin is None:
        yield _InMemory(clip, every)
        return
    with contextlib.closing(ChildProcess()) as child:
        yield _Reopened(clip.origin, every, child)
