"""An episode as a sequence of moments, across its clips and with its cameras in step. Clips are read on demand."""

import functools
import threading
from typing import Any, NamedTuple

import numpy as np

from motionshards.dataset.camera import Camera, nearest
from motionshards.dataset.episodes import Episode
from motionshards.dataset.members import decode_image
from motionshards.drawing.colours import Scale, fit_scale
from motionshards.labels.quality import keypoints, measure_frames, poses, surfaces
from motionshards.labels.quality.errors import FrameError
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import pace_s
from motionshards.schema.fields import FIELDS
from motionshards.schema.scores import FRAME_QUALITY
from motionshards.storage.threads import read_ahead

_SMALL = tuple(name for name, field in FIELDS.items() if not field.is_dense and field.type != "dict")
_SCORED = tuple(name for name, field in FIELDS.items() if field.is_dense and field.kind not in ("picture", "ids"))
_HELD_READS = 10
"""For each camera."""
_CLIPS_FOR_A_SCALE = 4


class Place(NamedTuple):
    """A frame, as the number of its camera's clip and its row in that clip."""

    camera: Camera
    number: int
    t: int


def _clock(camera: Camera) -> Array:
    """Seconds to play by, which always grow. A recording whose rate is unknown is given a usual one."""
    if np.isnan(camera.time).any():
        return camera.frame_index * pace_s(camera.time)
    return camera.time + 1e-9 * np.arange(len(camera.time))


class Playback:
    """`times` are the moments, and `frames[camera][moment]` is the source's frame that a camera shows at one.

    The moments are the frames of the camera that has the most, and any frame of another that those would skip.
    """

    def __init__(self, episode: Episode) -> None:
        self.episode = episode
        self.cameras = list(episode.cameras.values())
        self.metas = {
            camera: list(read_ahead(lambda clip: clip.read()["meta"], camera.clips)) for camera in self.cameras
        }
        self.knows_rate = not any(np.isnan(camera.time).any() for camera in self.cameras)
        self._clocks = {camera: _clock(camera) for camera in self.cameras}
        self.times = max(self._clocks.values(), key=len)
        for clock in self._clocks.values():
            self.times = np.union1d(self.times, np.delete(clock, nearest(clock, self.times)))
        self.frames = {camera: self._frames_at(camera, self.times).tolist() for camera in self.cameras}
        self._lock = threading.RLock()
        self._scales: dict[str, Scale] = {}
        self._read = functools.lru_cache(_HELD_READS * len(self.cameras))(_read)
        self._surface = functools.lru_cache(4 * len(self.cameras))(self._surface_now)

    def _frames_at(self, camera: Camera, times: Array) -> Array:
        return camera.frame_index[nearest(self._clocks[camera], times)]

    def place(self, camera: Camera, moment: int) -> Place:
        return Place(camera, *camera.place(self.frames[camera][moment]))

    def size(self, camera: Camera) -> Size:
        width, height = self.metas[camera][0]["size"]
        return width, height

    def clip(self, place: Place, *dense: str) -> dict[str, Any]:
        """The clip that holds a frame, with its small fields and those of `dense` that it has."""
        with self._lock:
            clip = dict(self._read(place.camera, place.number, _SMALL))
            for field in place.camera.clips[place.number].fields.intersection(dense):
                clip |= self._read(place.camera, place.number, (field,))
        return clip

    def image(self, place: Place) -> Array:
        """(H,W,3) RGB, which is plain dark where no frames are stored."""
        clip = self.clip(place, "rgb")
        if "rgb" not in clip:
            return np.full((*self.size(place.camera)[::-1], 3), 24, np.uint8)
        return decode_image(clip["rgb"][place.t])

    def scale(self, field: str) -> Scale:
        """One for the whole episode, fitted to a few clips of each camera."""
        with self._lock:
            if field not in self._scales:
                values = np.concatenate([each for camera in self.cameras for each in _some_values(camera, field)])
                metric = all(clip.metric for clip in self.episode.clips)
                self._scales[field] = fit_scale(field, values, metric)
            return self._scales[field]

    def frame_scores(self, camera: Camera, number: int) -> dict[str, list[float | None]]:
        """Each score of a clip, in every frame. A release that did not store these has them measured again."""
        meta = self.metas[camera][number]
        scores = meta.get(FRAME_QUALITY)
        if scores is None:
            scores = measure_frames(camera.read_clip(number, *_SMALL, *_SCORED))
        between_cameras = meta["quality"].get("camera_disagreement_mm")
        if between_cameras is None:
            return scores
        later = [None] * (len(camera.clips[number].frame_index) - 1)
        return scores | {"camera_disagreement_mm": [between_cameras, *later]}

    def _surface_now(self, place: Place) -> surfaces.Surface | None:
        return surfaces.surface_of(self.clip(place, "depth"), place.t)

    def _surface_error(self, place: Place) -> FrameError | None:
        own, others = self._surface(place), []
        if own is None:
            return None
        frame = place.camera.clips[place.number].frame_index[place.t]
        time = self._clocks[place.camera][place.camera.frame_index.searchsorted(frame)]
        for camera in self.cameras:
            if camera is not place.camera:
                others.append(self._surface(Place(camera, *camera.place(int(self._frames_at(camera, time))))))
        return surfaces.surface_error(own, filter(None, others), self.size(place.camera))

    def error(self, score: str, place: Place) -> FrameError | None:
        """The points behind a score in one frame, as far as the stored fields show them."""
        if score == "camera_disagreement_mm":
            return self._surface_error(place)
        if score == "keypoint_error_px":
            return keypoints.keypoint_error(self.clip(place), place.t)
        if "tracks" in place.camera.fields:
            return poses.pose_error(self.clip(place), place.t)
        return poses.pose_error(self.clip(place, "flow", "flow_valid", "depth"), place.t)


def _read(camera: Camera, number: int, fields: tuple[str, ...]) -> dict[str, Any]:
    """Images stay encoded, since few of a clip's may be looked at."""
    if fields == ("rgb",):
        return {"rgb": [data for _, data in camera.clips[number].images()]}
    return camera.read_clip(number, *fields)


def _some_values(camera: Camera, field: str) -> list[Array]:
    """An even spread of a dense field's values."""
    having = [number for number, clip in enumerate(camera.clips) if field in clip.fields]
    chosen = np.linspace(0, len(having) - 1, min(len(having), _CLIPS_FOR_A_SCALE)).round().astype(int)
    thinned = (camera.read_clip(having[each], field)[field][::2, ::3, ::3] for each in chosen)
    return [each.reshape(-1, *each.shape[3:]) for each in thinned]
