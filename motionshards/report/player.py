"""One sample, painted for a player on the page. Its size is bounded whatever the sample's."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from motionshards.dataset.episodes import episode_around
from motionshards.dataset.index import Index
from motionshards.dataset.members import encode_image
from motionshards.drawing import colours
from motionshards.drawing.layers import DEFAULT_LAYERS, LAYERS, can_draw, legends_of, moved_objects
from motionshards.drawing.painting import fitted, paint
from motionshards.drawing.playback import Place, Playback
from motionshards.drawing.ranking import Scored
from motionshards.schema.arrays import Array
from motionshards.schema.scores import SCORES, weakness_of
from motionshards.wording import readable

MAX_FRAMES = 48
MAX_SIDE = 640
MAX_PLAYER_BYTES = 3_000_000
"""For all of a player's pictures together."""


def _picture(rgb: Array, most_bytes: int) -> str:
    for quality in (85, 70, 50):
        data = encode_image(rgb, "jpg", quality)
        if len(data) <= most_bytes:
            return colours.data_uri(data)
    return _picture(cv2.resize(rgb, None, fx=0.75, fy=0.75, interpolation=cv2.INTER_AREA), most_bytes)


def _views(fields: frozenset[str], score: str | None) -> dict[str, list[str]]:
    """The layers of each of a player's pictures, by its title. The error behind `score` comes first."""
    drawable = {name: layer for name, layer in LAYERS.items() if can_draw(name, fields)}
    views = {layer.title: [name] for name, layer in drawable.items() if layer.score and layer.score == score}
    if marks := [name for name in DEFAULT_LAYERS if name in drawable]:
        views["Labels"] = marks
    return views | {layer.title: [name] for name, layer in drawable.items() if layer.kind == "picture"}


def _painted(playback: Playback, places: Sequence[Place], views: Mapping[str, list[str]]) -> list[dict[str, Any]]:
    """Fine marks need more pixels and bytes than a plain picture does."""
    camera, painted = places[0].camera, []
    shares = {title: 1 if LAYERS[layers[0]].kind == "picture" else 3 for title, layers in views.items()}
    for title, layers in views.items():
        size = playback.size(camera)
        if shares[title] > 1 or max(size) > MAX_SIDE:
            size = fitted(size, MAX_SIDE)
        most_bytes = MAX_PLAYER_BYTES * shares[title] // (sum(shares.values()) * len(places))
        frames = [_picture(paint(playback, place, layers, size), most_bytes) for place in places]
        legends = [legend.described() for legend in legends_of(playback, layers)]
        painted.append({"title": title, "frames": frames, "legends": legends})
    return painted


def view_command(dataset: str, sample: Scored, frame: int) -> str:
    """`--flag=value` keeps a name that starts with a dash from being taken for a flag."""
    flags = {"component": sample.shard.component, "episode": sample.episode, "camera": sample.camera, "frame": frame}
    words = (f"--{flag}={shlex.quote(readable(str(value)))}" for flag, value in flags.items())
    return " ".join(["motionshards view", shlex.quote(dataset), *words])


def player_of(dataset: str, index: Index, sample: Scored) -> dict[str, Any]:
    """A flagged sample starts at the worst frame of its weakest score, and any other in the middle."""
    playback = Playback(episode_around(dataset, index, sample.shard, sample.episode))
    camera = playback.episode.cameras[sample.camera]
    number = camera.place(sample.first_frame)[0]
    clip = playback.clip(Place(camera, number, 0))
    count = len(clip["time"])
    shown = np.linspace(0, count - 1, min(count, MAX_FRAMES)).round().astype(int)
    start, score, fault = len(shown) // 2, None, None
    by_frame = playback.frame_scores(camera, number) if sample.flags else {}
    weakness = weakness_of(clip["meta"], among=by_frame)
    if weakness.flagged:
        score = weakness.score
        worst = SCORES[score].worst_of(by_frame[score])
        start = int(np.abs(shown - worst).argmin())
        shown[start] = worst
        fault = {"score": score, "values": [by_frame[score][t] for t in shown]}
    places = [Place(camera, number, t) for t in shown]
    return {
        **{name: clip["meta"].get(name) for name in ("episode", "camera", "component", "split", "language", "size")},
        "key": sample.key,
        "quality": sample.quality,
        "flags": sample.flags,
        "frames": count,
        "frame_index": clip["frame_index"][shown].tolist(),
        "time": clip["time"][shown].round(3).tolist() if playback.knows_rate else None,
        "start": start,
        "fault": fault,
        "command": view_command(dataset, sample, clip["frame_index"][shown[start]]),
        "objects": moved_objects(playback, camera, clip["frame_index"][shown]),
        "views": _painted(playback, places, _views(camera.clips[number].fields, score)),
    }
