"""An episode as a sequence of moments, across its clips and with its cameras in step. Clips are read on demand."""

import functools
import threading
from typing import Any

import numpy as np

from motionshards.dataset.camera import Camera
from motionshards.dataset.episodes import Episode
from motionshards.dataset.members import decode_image
from motionshards.drawing import errors
from motionshards.drawing.colours import Scale, fit_scale
from motionshards.schema.arrays import Array, Size
from motionshards.storage.threads import read_ahead

_SMALL = (
    *("time", "intrinsics", "cam_to_world", "keypoints", "keypoints_visible", "keypoint_poses"),
    *("tracks", "tracks_visible", "tracks_confidence", "tracks_role", "tracks_object", "tracks_3d"),
)
_HELD_READS = 10
_CLIPS_FOR_A_SCALE = 4


class Reel:
    """One camera's frames, each once. A `position` counts them from 0."""

    def __init__(self, camera: Camera) -> None:
        samples = camera.clips
        self.name, self.samples, self._camera = camera.name, samples, camera
        self.fields = frozenset().union(*(sample.fields for sample in samples))
        clips = list(read_ahead(lambda sample: sample.read("time"), samples))
        self.metas = [clip["meta"] for clip in clips]
        self.size: Size = (self.metas[0]["size"][0], self.metas[0]["size"][1])
        # The later of two clips shows the frame that they share, since only that one has its flow.
        places = {
            frame: (number, t) for number, sample in enumerate(samples) for t, frame in enumerate(sample.frame_index)
        }
        self.frames, self._places = list(places), list(places.values())
        times = np.array([clips[number]["time"][t] for number, t in self._places])
        self.times = times + 1e-9 * np.arange(len(times))  # Frames with one stamp stay apart.
        self._lock = threading.Lock()
        self._read = functools.lru_cache(_HELD_READS)(self._read_now)
        self.surface = functools.lru_cache(4)(lambda position: errors.surface_of(*self.clip(position, "depth")))

    def _read_now(self, number: int, fields: tuple[str, ...]) -> dict[str, Any]:
        if fields == ("rgb",):
            return {"rgb": [data for _, data in self.samples[number].images()]}
        return self._camera.read_clip(number, *fields)

    def clip(self, position: int, *large: str) -> tuple[dict[str, Any], int]:
        """The clip that holds a frame, with its small fields and those of `large` that it has, and the frame's t."""
        number, t = self._places[position]
        groups = [_SMALL, *((field,) for field in large if field in self.samples[number].fields)]
        with self._lock:
            return {name: value for group in groups for name, value in self._read(number, group).items()}, t

    def image(self, position: int) -> Array:
        """(H,W,3) RGB, which is plain dark where no frames are stored."""
        clip, t = self.clip(position, "rgb")
        return decode_image(clip["rgb"][t]) if "rgb" in clip else np.full((*self.size[::-1], 3), 24, np.uint8)

    def nearest(self, times: Array) -> Array:
        """The position of the frame that is nearest to each time."""
        return np.searchsorted((self.times[1:] + self.times[:-1]) / 2, times)

    def some_values(self, field: str) -> list[Array]:
        """An even spread of a dense field's values, from a few clips."""
        having = [number for number, sample in enumerate(self.samples) if field in sample.fields]
        numbers = np.linspace(0, len(having) - 1, min(len(having), _CLIPS_FOR_A_SCALE)).round().astype(int)
        thinned = (self._camera.read_clip(having[number], field)[field][::2, ::3, ::3] for number in numbers)
        return [each.reshape(-1, *each.shape[3:]) for each in thinned]


class Playback:
    """`times` are the moments, and `positions[camera][moment]` is the frame that a camera shows at one.

    The moments are the frames of the camera that has the most, and any frame of another that those would skip.
    """

    def __init__(self, episode: Episode) -> None:
        self.episode = episode
        self.reels = [Reel(camera) for camera in episode.cameras.values()]
        self.times = max(self.reels, key=lambda reel: len(reel.times)).times
        for reel in self.reels:
            self.times = np.union1d(self.times, np.delete(reel.times, reel.nearest(self.times)))
        self.positions = [reel.nearest(self.times).tolist() for reel in self.reels]
        self._scales: dict[str, Scale] = {}
        self._lock = threading.Lock()

    def scale(self, field: str) -> Scale:
        """One for the whole episode and all of its cameras."""
        with self._lock:
            if field not in self._scales:
                values = np.concatenate([each for reel in self.reels for each in reel.some_values(field)])
                metric = all(sample.metric for sample in self.episode.clips)
                self._scales[field] = fit_scale(field, values, metric)
            return self._scales[field]

    def error(self, score: str, reel: Reel, position: int) -> errors.FrameError | None:
        if score == errors.KEYPOINT:
            return errors.keypoint_error(*reel.clip(position))
        if score == errors.POSE:
            from_flow = "tracks" not in reel.fields and "cam_to_world" in reel.fields
            return errors.pose_error(*reel.clip(position, *("flow", "flow_valid", "depth") * from_flow))
        others, time = {}, reel.times[position]
        for other in (other for other in self.reels if other is not reel):
            nearest = int(other.nearest(time))
            if abs(other.times[nearest] - time) <= errors.SAME_MOMENT_S:
                others[other.name] = other.surface(nearest)
        return errors.surface_error(reel.surface(position), others) if others else None
