"""Where windows fit in an episode. Frames go by their numbers in the source."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from motionshards.dataset.camera import Camera
from motionshards.loaders.windows.window import Window
from motionshards.schema.arrays import Array


@dataclasses.dataclass(frozen=True, slots=True)
class Rig:
    """The cameras of one episode that a window names, with the required ones first."""

    episode: str
    cameras: Sequence[Camera]
    in_step: bool
    """Whether equal frame numbers are one instant. If not, the cameras are paired by time."""

    def leader(self, window: Window) -> Camera:
        """The camera in whose frames windows are counted: the first required one, else the longest."""
        if window.cameras:
            return self.cameras[0]
        # Rounded, so that among equally long cameras the first leads.
        return max(self.cameras, key=lambda each: round(float(np.ptp(each.spans if self.in_step else each.time)), 6))

    def frames_at(self, camera: Camera, leader: Camera, frames: Array) -> Array:
        """A camera's frames at the leader's; -1 where it has none."""
        if camera is leader:
            return frames
        if self.in_step:
            first = camera.spans[0, 0]
            return first + (frames // leader.stride - first // camera.stride) * camera.stride
        return camera.frames_at(np.interp(frames, leader.frame_index, leader.time))

    def place_windows(self, window: Window, across_clips: bool) -> tuple[Array, Array]:
        """The leader's frame at which each window starts (S,), and which cameras can give it (S,V).

        Without `across_clips`, the steps start anew in each clip.
        """
        leader = self.leader(window)
        # Where no camera is required and all are in step, any of them can give a window that the leader lacks.
        bounding = self.cameras if self.in_step and not window.cameras else [leader]
        runs = np.unique(np.concatenate([camera.spans for camera in bounding]), axis=0)
        if across_clips:
            runs = np.array([[runs.min(), runs.max()]])
        length = (window.span - 1) * leader.stride
        starts = [np.arange(start, end - length + 1, window.step * leader.stride) for start, end in runs]
        first = np.unique(np.concatenate(starts))
        able = np.column_stack(
            [self._covers(each, leader, first, first + length, across_clips) for each in self.cameras]
        )
        fits = able[:, : len(window.cameras)].all(axis=1) & able.any(axis=1)
        return first[fits], able[fits]

    def _covers(self, camera: Camera, leader: Camera, first: Array, last: Array, across_clips: bool) -> Array:
        """Whether a camera can give the leader's frames from each `first` to its `last`."""
        able = holds(camera, self.frames_at(camera, leader, first), self.frames_at(camera, leader, last), across_clips)
        if not self.in_step:
            lacking = leader.frame_index[self.frames_at(camera, leader, leader.frame_index) < 0]
            able &= lacking.searchsorted(first) == lacking.searchsorted(last, "right")
        return able


def holds(camera: Camera, first: Array, last: Array, across_clips: bool) -> Array:
    """Whether the camera has all frames from each `first` to its `last`: in one clip, or in clips without a gap."""
    starts, ends = camera.spans.T
    if across_clips:
        gaps = starts[1:] > ends[:-1]
        starts, ends = starts[np.append(True, gaps)], ends[np.append(gaps, True)]
    run = starts.searchsorted(first, "right") - 1
    return (run >= 0) & (first <= last) & (last <= ends[run])
