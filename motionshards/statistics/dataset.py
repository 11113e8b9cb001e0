"""Reads a dataset once, and gathers the statistics of each component."""

import logging
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from motionshards.arguments import checked_names
from motionshards.dataset.episodes import Episode, open_episodes
from motionshards.dataset.index import read_index
from motionshards.dataset.reader import training_split
from motionshards.errors import UsageError
from motionshards.samples.controls import column_names, in_column_order
from motionshards.samples.sample import Sample
from motionshards.schema.arrays import Array
from motionshards.schema.fields import FIELDS, IN_A_WORLD, MEASURED_KINDS
from motionshards.statistics.running import RunningStatistics
from motionshards.storage import uris

_FIELD_OF = {
    **{name: name for name, field in FIELDS.items() if field.kind in MEASURED_KINDS},
    "track_steps": "tracks",
    "track_steps_3d": "tracks_3d",
}
"""Each statistic, and the field that it is made from."""
_ONE_ROBOT = "in earlier ones; choose episodes of one robot with --keep, or build each robot as its own --component"

_log = logging.getLogger(__name__)


def _label_rows(clip: Sample, name: str, frames: int) -> Array:
    """The known values of a label in the clip's first `frames`; for a label of tracks, their steps."""
    field, values = FIELDS[name], clip[name]
    if field.kind == "pixel_positions":
        values = np.where(clip[str(field.holds_where)][..., None], values, np.nan)
    values = values[:frames] if field.is_dense else np.diff(values, axis=0)
    rows = values.reshape(-1, 1 if field.kind == "lengths" else values.shape[-1])
    return rows[np.isfinite(rows[:, 0])]


def _in_order(clip: Sample, order: dict[str, list[str]], episode: str) -> Sample:
    for name, own in column_names(clip["meta"]).items():
        if sorted(order.setdefault(name, own)) != sorted(own):
            raise UsageError(f"{name!r} has the columns {own} in episode {episode!r}, but {order[name]} {_ONE_ROBOT}")
    return in_column_order(clip, order)


def _episode_rows(episode: Episode, wanted: set[str], order: dict[str, list[str]]) -> Iterator[tuple[str, str, Array]]:
    """Each statistic, the name below it if it has names, and some rows to add to it. `order` gains new columns."""
    controls = sorted(name for name in wanted if FIELDS[_FIELD_OF[name]].kind == "controls")
    every_label = {name: _FIELD_OF[name] for name in wanted.difference(controls)}
    without_lengths = {name: field for name, field in every_label.items() if FIELDS[field].kind not in IN_A_WORLD}
    seen: set[int] = set()  # All cameras of an episode repeat its actions and states.
    for camera in episode.cameras.values():
        for number, stored in enumerate(camera.clips):
            labels = every_label if stored.metric else without_lengths
            masks = ["tracks_visible"] if "track_steps" in labels else []
            clip = stored.read(*controls, *labels.values(), *masks)
            if controls:
                clip = _in_order(clip, order, episode.id)
            new = np.array([frame not in seen for frame in stored.frame_index])
            seen.update(stored.frame_index)
            for field in controls:
                counted = new
                floats = [each for each in clip.get(field, {}).values() if each.dtype.kind == "f"]
                if field == "action" and floats:
                    # A step without any known number, such as RLDS's last, has only fillers for its integers.
                    unknown = [np.isnan(each).all(axis=tuple(range(1, each.ndim))) for each in floats]
                    counted = new & ~np.all(unknown, axis=0)
                for name, values in clip.get(field, {}).items():
                    if values.dtype.kind in "biuf" and values.size:
                        yield field, name, values[counted]
            for statistic, field in labels.items():
                if field in clip:
                    yield statistic, "", _label_rows(clip, field, len(camera.own_frames(number)))


def dataset_statistics(
    uri: str | os.PathLike[str],
    split: str | None = None,
    quality: Iterable[str] = (),
    *,
    components: Iterable[str] | None = None,
    only: Iterable[str] | None = None,
    **filters: Any,
) -> dict[str, Any]:
    """By component: `mean`, `std`, `min`, `max`, `q01`, `q99` and `count` of each action, state and label.

    Each frame counts once. `split` is train by default, and may be `all`.
    `only` names the statistics to gather, such as `action`; the rest are then not read.
    `filters`, such as `keep` and `exclude`, are those of `open_episodes`.
    """
    wanted = checked_names("statistic", only, _FIELD_OF)
    split, note = training_split(read_index(uris.absolute(uri)), split, components)
    if note:
        _log.warning("%s", note)
    episodes = open_episodes(uri, split, components, quality=quality, **filters)
    if not episodes:
        raise UsageError(f"no sample of {uri} is chosen; loosen --quality or --keep")
    found: dict[tuple[str, str, str], RunningStatistics] = {}
    orders: dict[str, dict[str, list[str]]] = {episode.component: {} for episode in episodes}
    for episode in episodes:
        for statistic, name, rows in _episode_rows(episode, wanted, orders[episode.component]):
            key = episode.component, statistic, name
            if key not in found:
                found[key] = RunningStatistics(rows.shape[1:])
            if found[key].shape != (rows.shape[1:] or (1,)):
                raise UsageError(
                    f"{statistic} {name!r} has the shape {rows.shape[1:]} in episode {episode.id!r}, but "
                    f"{found[key].shape} {_ONE_ROBOT}"
                )
            found[key].add(rows)
    result: dict[str, Any] = {episode.component: {} for episode in episodes}
    for (component, statistic, name), running in sorted(found.items()):
        if FIELDS[_FIELD_OF[statistic]].kind == "controls":
            names = {"names": orders[component][name]} if name in orders[component] else {}
            result[component].setdefault(statistic, {})[name] = running.described() | names
        elif running.count:
            result[component][statistic] = running.described()
    return result
