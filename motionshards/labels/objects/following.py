"""Follows objects through all the key frames of a camera, before and after their prompts."""

import dataclasses
import itertools
import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import resize_points
from motionshards.geometry.masks import overlay, resize_ids
from motionshards.labels.checks import checked_array
from motionshards.labels.footage import Footage
from motionshards.models.interfaces import Masks, Segmenter
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Frame
from motionshards.schema.objects import Prompt

_FRAMES_A_CALL = 8
_FRAMES_A_REVERSAL = 32
"""A recording reads only forwards, so going backwards holds this many frames at a time."""


def key_frames(clips: Sequence[Array], every: int) -> Array:
    """The source frames that the segmenter sees: each clip's ends, and evenly between them at least every n-th.

    Two clips thus agree on the frame that they share, and each can fill in its other frames by itself.
    """
    spread = (np.linspace(0, len(rows) - 1, math.ceil((len(rows) - 1) / every) + 1) for rows in clips)
    return np.unique(np.concatenate([rows[np.rint(at).astype(int)] for rows, at in zip(clips, spread, strict=True)]))


def passes(frames: Array, prompts: Sequence[Prompt]) -> Iterator[tuple[Array, list[Prompt]]]:
    """The source frames and prompts of each pass: forwards from the first prompt, then back to the first frame."""
    frames = np.union1d(frames, [prompt.frame for prompt in prompts])
    ordered = sorted(prompts, key=lambda prompt: (prompt.frame, prompt.id))
    yield frames[frames >= ordered[0].frame], ordered
    firsts = {prompt.id: prompt for prompt in reversed(ordered)}.values()
    if late := [prompt for prompt in firsts if prompt.frame > frames[0]]:
        yield frames[frames <= max(prompt.frame for prompt in late)][::-1], late


def resize_prompt(prompt: Prompt, old: Size, new: Size) -> Prompt:
    box = None if prompt.box is None else resize_points(prompt.box.reshape(2, 2), old, new).ravel()
    return dataclasses.replace(prompt, points=resize_points(prompt.points, old, new), box=box)


class KeyMasks:
    """Id images of one size by source frame, held compressed. A frame that was never written is empty."""

    def __init__(self, size: Size, compressed: Mapping[int, bytes] | None = None) -> None:
        self.size = size
        self.compressed = dict(compressed or {})

    def __getitem__(self, frame: int) -> Array:
        if frame not in self.compressed:
            return np.zeros(self.size[::-1], np.uint8)
        return np.frombuffer(zlib.decompress(self.compressed[frame]), np.uint8).reshape(self.size[::-1])

    def __setitem__(self, frame: int, ids: Array) -> None:
        self.compressed[int(frame)] = zlib.compress(ids.tobytes())

    def add(self, frame: int, ids: Array) -> None:
        self[frame] = overlay(self[frame], ids)


@dataclasses.dataclass(frozen=True)
class Follower:
    """A segmenter and the camera that it looks at."""

    model: Segmenter
    flag: str
    """How the user chose the model, for errors."""
    footage: Footage
    frame_size: Size
    on_frames: Callable[[int], None]

    def follow(self, prompts: Sequence[Prompt], keys: Array, masks: KeyMasks) -> None:
        """Adds the objects to `masks`, at each key frame and each prompt's frame. Prompts are of source frames."""
        scaled = [resize_prompt(prompt, self.footage.camera.size, self.frame_size) for prompt in prompts]
        for is_backwards, (frames, given) in enumerate(passes(keys, scaled)):
            for frame, ids in self._pass(frames, given):
                if is_backwards:  # From its prompt on, an object has its masks from the forward pass.
                    ids = np.where(np.isin(ids, [prompt.id for prompt in given if frame < prompt.frame]), ids, 0)
                masks.add(frame, resize_ids(ids, masks.size))

    def _pictures(self, frames: Array) -> Iterator[Frame]:
        if frames[0] <= frames[-1]:
            yield from self.footage.read(frames, self.frame_size)
            return
        for start in range(0, len(frames), _FRAMES_A_REVERSAL):
            some = frames[start : start + _FRAMES_A_REVERSAL]
            yield from reversed(list(self.footage.read(some[::-1], self.frame_size)))

    def _pass(self, frames: Array, prompts: Sequence[Prompt]) -> Iterator[tuple[int, Array]]:
        numbered, memory = zip(frames.tolist(), self._pictures(frames), strict=True), None
        while some := dict(itertools.islice(numbered, _FRAMES_A_CALL)):
            rgb = np.stack([frame.rgb for frame in some.values()])
            here = [
                dataclasses.replace(prompt, frame=t)
                for t, frame in enumerate(some)
                for prompt in prompts
                if prompt.frame == frame
            ]
            result = self.model.segment(rgb, here, memory)
            ids, memory = self._checked(result, rgb, {prompt.id for prompt in prompts}), getattr(result, "memory", None)
            yield from zip(some, ids, strict=True)
            self.on_frames(len(some))

    def _checked(self, result: Masks, rgb: Array, known: set[int]) -> Array:
        ids = checked_array(result, "ids", rgb.shape[:3], np.int64, self.flag)
        if not np.isin(ids, [0, *known]).all():
            raise EpisodeError(f"{self.flag} returned ids other than 0 and those of its prompts, {sorted(known)}")
        return ids.astype(np.uint8)
