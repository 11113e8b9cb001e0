"""Decides which episodes fit into one LeRobot dataset, whose rows all have the same features and rate."""

import collections
import dataclasses
import functools
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from motionshards.dataset.episodes import Episode
from motionshards.errors import UsageError
from motionshards.exports.lerobot import naming
from motionshards.exports.lerobot.labels import Blanks, blanks_of
from motionshards.exports.lerobot.rows import UNKNOWN_VALUES, Rows
from motionshards.exports.options import ExportOptions
from motionshards.exports.pairing import NOT_SIMULTANEOUS
from motionshards.samples.controls import ColumnNames, column_names
from motionshards.schema.arrays import Size
from motionshards.schema.episode import STATE_THE_RATE
from motionshards.storage.threads import read_ahead

_RATE_TOLERANCE = 0.2
"""How far an episode's own rate may be from the dataset's. DROID's episodes differ by about a tenth."""
_WHOLE_RATE_TOLERANCE = 0.04


class Column(NamedTuple):
    """One of the source's actions or states."""

    field: str
    name: str
    dtype: str
    shape: tuple[int, ...]
    elements: frozenset[str]
    """What its numbers are called, in any order. Empty if the source does not say."""


@dataclasses.dataclass(frozen=True)
class Form:
    """What all episodes of a LeRobot dataset have in common."""

    cameras: tuple[tuple[str, Size], ...]
    columns: tuple[Column, ...]
    from_lerobot: bool

    def differs_from(self, other: "Form") -> str:
        if self.cameras != other.cameras:
            return "cameras" if dict(self.cameras).keys() != dict(other.cameras).keys() else "image sizes"
        return "actions or state" if self.columns != other.columns else "sources"


class _Survey(NamedTuple):
    episode: Episode
    form: Form
    rate_hz: float
    keypoints: Sequence[str]
    objects: int


@dataclasses.dataclass(frozen=True)
class Features:
    """What every row holds."""

    form: Form
    fps: float
    options: ExportOptions
    order: ColumnNames
    """The first episode's order of named columns, into which all others are put."""
    keypoints: Sequence[str]
    """The names of all keypoints that any episode has."""
    blanks: Mapping[str, Blanks]
    """By camera."""
    tasks: dict[str, int] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def videos(self) -> dict[str, str]:
        return naming.video_keys(dict(self.form.cameras), self.form.from_lerobot)

    @functools.cached_property
    def labels(self) -> dict[str, str]:
        return naming.label_prefixes(self.videos)

    @functools.cached_property
    def columns(self) -> dict[str, dict[str, str]]:
        """By field, the feature for each name in it."""
        dtypes: dict[str, dict[str, str]] = {field: {} for field in naming.POLICY_VECTORS}
        for column in self.form.columns:
            dtypes[column.field][column.name] = column.dtype
        return {field: naming.column_keys(field, own, self.form.from_lerobot) for field, own in dtypes.items()}

    @functools.cached_property
    def vectors(self) -> dict[str, tuple[str, ...]]:
        """By field, the names whose values, side by side, are the feature that a policy uses."""
        return {
            field: naming.vector_parts(field, keys, getattr(self.options, field), self.form.from_lerobot)
            for field, keys in self.columns.items()
        }

    def rows(self, episode: Episode) -> Rows:
        return Rows(episode, self.vectors, self.fps)


@dataclasses.dataclass(frozen=True)
class EpisodePlan:
    """One of LeRobot's episodes. It has files of its own, so that it is written, and resumed, apart from the others."""

    episode: Episode
    stretch: int
    features: Features
    index: int
    first_row: int
    length: int
    tasks: tuple[str, ...]

    @property
    def place(self) -> dict[str, int]:
        """What the paths of both versions are filled in with."""
        chunk, file = divmod(self.index, naming.CHUNK_FILES)
        return {"chunk_index": chunk, "file_index": file, "episode_chunk": chunk, "episode_index": self.index}

    @property
    def data_path(self) -> str:
        return naming.DATA_PATHS[self.features.options.lerobot_version].format(**self.place)

    def video_path(self, camera: str) -> str:
        pattern = naming.VIDEO_PATHS[self.features.options.lerobot_version]
        return pattern.format(video_key=self.features.videos[camera], **self.place)


def _survey(episode: Episode) -> _Survey:
    cameras = [dataclasses.replace(episode.cameras[name]) for name in sorted(episode.cameras)]  # These keep no times.
    metas = [camera.clips[0].read()["meta"] for camera in cameras]
    leader = max(cameras, key=lambda camera: len(camera.frame_index))
    if np.isnan(leader.step_s) or any(meta.get("fps_assumed") for meta in metas):
        raise UsageError(
            f"a LeRobot dataset states its rate, but that of the episode {episode.id!r} is unknown; "
            f"build again, and {STATE_THE_RATE}"
        )
    first = leader.clips[0].read(*naming.POLICY_VECTORS)
    names = column_names(first["meta"])
    columns = tuple(
        Column(field, name, values.dtype.name, values.shape[1:], frozenset(names.get(name, ())))
        for field in naming.POLICY_VECTORS
        for name, values in sorted(first.get(field, {}).items())
        if values.dtype.kind in "biuf" and values.size and not name.startswith(naming.LABELS)
    )
    sizes = tuple((camera.name, tuple(meta["size"])) for camera, meta in zip(cameras, metas, strict=True))
    rate_hz = first["meta"].get("stated_fps", 0) / leader.stride or 1 / (leader.step_s or np.inf)
    return _Survey(
        episode,
        Form(sizes, columns, leader.clips[0].clips.source == "lerobot"),
        rate_hz,
        [name for meta in metas for name in meta.get("keypoint_names", ())],
        max(len(meta.get("moved_objects", ())) for meta in metas),
    )


def _usual_form(surveys: Sequence[_Survey]) -> Form:
    """The form of most episodes. A component is never left out whole: UsageError if two disagree."""
    counts = collections.defaultdict[str, collections.Counter[Form]](collections.Counter)
    for survey in surveys:
        counts[survey.episode.component][survey.form] += 1
    (first, form), *others = ((component, forms.most_common(1)[0][0]) for component, forms in counts.items())
    for component, other in others:
        if other != form:
            raise UsageError(
                f"a LeRobot dataset has one set of features, but the components {first} and {component} have "
                f"different {form.differs_from(other)}; export one at a time, with --components"
            )
    return form


def _fitting(surveys: Sequence[_Survey], left_out: collections.Counter[str]) -> tuple[list[_Survey], float]:
    """The episodes that are like most others, and their rate. The rest are counted in `left_out`."""
    form = _usual_form(surveys)
    rate_hz = statistics.median_low(each.rate_hz for each in surveys if each.form == form)
    if not rate_hz:
        raise UsageError("the frames of most episodes all have one time, so they have no rate")
    fps = round(rate_hz) if abs(round(rate_hz) / rate_hz - 1) < _WHOLE_RATE_TOLERANCE else float(f"{rate_hz:.3g}")
    kept = []
    for each in surveys:
        if each.form != form:
            left_out[f"episodes: their {form.differs_from(each.form)} differ from most episodes'"] += 1
        elif abs(each.rate_hz / fps - 1) > _RATE_TOLERANCE:
            left_out[f"episodes: their rate is far from most episodes' {fps:g} Hz (build with --fps)"] += 1
        else:
            kept.append(each)
    return kept, fps


def plan_episodes(
    episodes: Sequence[Episode], options: ExportOptions
) -> tuple[list[EpisodePlan], collections.Counter[str]]:
    """The episodes that fit, with each split in one run; and what is left out, by reason."""
    left_out = collections.Counter[str]()
    ordered = sorted(episodes, key=lambda episode: (episode.split != "train", episode.split))
    kept, fps = _fitting(list(read_ahead(_survey, ordered)), left_out)
    episodes, form = [each.episode for each in kept], kept[0].form
    keypoints = list(dict.fromkeys(name for each in kept for name in each.keypoints))
    objects = max(1, *(each.objects for each in kept))
    blanks = {
        name: blanks_of([clip for each in episodes for clip in each.cameras[name].clips], len(keypoints), objects)
        for name, _ in form.cameras
    }
    order = column_names(episodes[0].clips[0].read(*naming.POLICY_VECTORS)["meta"])
    features = Features(form, fps, options, order, keypoints, blanks)
    plans: list[EpisodePlan] = []
    for episode, rows in zip(episodes, read_ahead(features.rows, episodes), strict=True):
        if rows.stretches:
            left_out += rows.left_out
        elif rows.left_out[UNKNOWN_VALUES]:
            left_out["episodes: their action or state is never wholly known; --action and --state choose others"] += 1
        else:
            left_out[NOT_SIMULTANEOUS] += 1
        for number, frames in enumerate(each[rows.leader.name] for each in rows.stretches):
            tasks = tuple(dict.fromkeys(rows.tasks[frame] for frame in frames.tolist()))
            for task in tasks:
                features.tasks.setdefault(task, len(features.tasks))
            first_row = plans[-1].first_row + plans[-1].length if plans else 0
            plans.append(EpisodePlan(episode, number, features, len(plans), first_row, len(frames), tasks))
    return plans, left_out
