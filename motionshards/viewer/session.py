"""What the page can ask of one dataset. It knows nothing of HTTP."""

import functools
import threading
import urllib.parse
from collections.abc import Sequence
from typing import Any

import numpy as np

from motionshards import storage
from motionshards.dataset.episodes import episode_around
from motionshards.dataset.index import read_index
from motionshards.dataset.members import encode_image
from motionshards.dataset.name_lists import read_names, set_listed
from motionshards.dataset.totals import cut_short
from motionshards.drawing import colours
from motionshards.drawing.layers import DEFAULT_LAYERS, LAYERS, can_draw, check_layers, legends_of
from motionshards.drawing.painting import fitted, paint
from motionshards.drawing.playback import Place, Playback
from motionshards.drawing.single_file import single_file
from motionshards.errors import UsageError
from motionshards.schema.scores import SCORES
from motionshards.storage import uris
from motionshards.viewer.catalogue import PAGE_ROWS, Catalogue
from motionshards.viewer.scene import scene_of
from motionshards.viewer.timeline import flags_of
from motionshards.wording import readable

_SCRIPTS = ("asking", "finder", "timeline", "space", "player", "page")


def _within(number: int, items: Sequence[Any], what: str) -> int:
    if not 0 <= number < len(items):
        raise UsageError(f"this episode has no {what} {number}")
    return number


class Session:
    def __init__(self, dataset: str, bad_list: str) -> None:
        self.dataset, self._bad_list = uris.absolute(dataset), uris.absolute(bad_list)
        self._index = read_index(self.dataset)
        self.catalogue = Catalogue(self.dataset, self._index)
        self._opened = functools.lru_cache(2)(self._open)
        self._opening, self._marking = threading.Lock(), threading.Lock()
        self.marked()

    def _open(self, component: str | None, name: str | None) -> Playback:
        return Playback(episode_around(self.dataset, self._index, *self.catalogue.locate(component, name)))

    def playback(self, component: str | None, name: str | None) -> Playback:
        with self._opening:
            return self._opened(component, name)

    def link(self, component: str | None, name: str | None, camera: str | None, frame: int | None) -> str:
        """The query of the page's address. Raises UsageError for what the dataset does not have."""
        shard, episode = self.catalogue.locate(component, name and readable(name))
        cameras = {readable(each.name): each for each in self.playback(shard.component, readable(episode)).cameras}
        camera = next(iter(cameras)) if camera is None else readable(camera)
        if camera not in cameras:
            raise UsageError(f"the episode {episode!r} has no camera {camera!r}; it has {', '.join(cameras)}")
        first, last = cameras[camera].frame_index[[0, -1]]
        if frame is not None and not first <= frame <= last:
            raise UsageError(f"there is no frame {frame}: the camera {camera!r} has the frames {first} to {last}")
        place = {"component": shard.component, "episode": readable(episode), "camera": camera, "frame": frame or first}
        return "?" + urllib.parse.urlencode(place)

    def page(self) -> bytes:
        content = {
            "name": readable(uris.name(self.dataset)),
            "partial": [note for each in self._index.components.items() if (note := cut_short(*each))],
            "components": len(self._index.components),
            "layers": {
                name: {"title": each.title, "kind": each.kind, "score": each.score} for name, each in LAYERS.items()
            },
            "default_layers": DEFAULT_LAYERS,
            "page_rows": PAGE_ROWS,
            "bad_list": readable(self._bad_list),
        }
        scripts = [f"viewer/assets/{name}.js" for name in _SCRIPTS]
        return single_file("viewer/assets/page.html", ["viewer/assets/page.css"], scripts, content)

    def described(self, playback: Playback) -> dict[str, Any]:
        episode = playback.episode
        cameras = [
            {
                "name": readable(camera.name),
                "size": playback.size(camera),
                "colour": colours.distinct_colour(number),
                "frames": playback.frames[camera],
                "flags": flags_of(playback, camera),
                "limits": {name: score.limit_at(playback.size(camera)) for name, score in SCORES.items()},
                "has_3d": bool({"cam_to_world", "tracks_3d"} & camera.fields)
                or {"depth", "intrinsics"} <= camera.fields,
            }
            for number, camera in enumerate(playback.cameras)
        ]
        return {
            **episode.listing,
            "episode": readable(episode.id),
            "language": playback.metas[playback.cameras[0]][0].get("language"),
            "times": playback.times.round(6).tolist(),
            "knows_rate": playback.knows_rate,
            "cameras": cameras,
            "layers": [name for name in LAYERS if any(can_draw(name, camera.fields) for camera in playback.cameras)],
            "is_bad": episode.id in self.marked(),
        }

    def picture(self, playback: Playback, number: int, frame: int, layers: Sequence[str]) -> bytes:
        check_layers(layers)
        camera = playback.cameras[_within(number, playback.cameras, "camera")]
        if frame not in camera.frame_index:
            raise UsageError(f"this episode has no frame {frame}")
        size, least = playback.size(camera), 960 if len(playback.cameras) == 1 else 640
        shown = fitted(size, int(np.clip(max(size), least, 1280)))
        return encode_image(paint(playback, Place(camera, *camera.place(frame)), layers, shown), "jpg", 88)

    def legends(self, playback: Playback, layers: Sequence[str]) -> list[dict[str, Any]]:
        check_layers(layers)
        return [legend.described() for legend in legends_of(playback, layers)]

    def marked(self) -> frozenset[str]:
        return read_names(self._bad_list) if storage.exists(self._bad_list) else frozenset()

    def mark(self, playback: Playback, is_bad: bool) -> None:
        with self._marking:
            set_listed(self._bad_list, playback.episode.id, is_bad)

    def scene(
        self, playback: Playback, camera: int, moment: int, anchor: int, layers: Sequence[str], by_camera: bool
    ) -> dict[str, Any]:
        check_layers(layers)
        moments = playback.frames[playback.cameras[_within(camera, playback.cameras, "camera")]]
        _within(max(moment, anchor), moments, "moment")
        source = self._index.components[playback.episode.component]["source"]
        return scene_of(playback, source, camera, moment, anchor, layers, by_camera)
