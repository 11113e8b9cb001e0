"""Decides which episodes fit into one LeRobot dataset, whose rows all have the same features and rate."""

import collections
import dataclasses
import functools
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from motionshards.dataset.episodes import Episode
from motionshards.errors import UsageError
from motionshards.exports.lerobot import naming
from motionshards.exports.options import ExportOptions
from motionshards.schema.arrays import Size
from motionshards.storage.threads import read_ahead
from motionshards.wording import readable

_RATE_TOLERANCE = 0.2
"""How far an episode's own rate may be from the dataset's. DROID's episodes differ by about a tenth."""
_WHOLE_RATE_TOLERANCE = 0.04


@dataclasses.dataclass(frozen=True)
class Form:
    """What all episodes of a LeRobot dataset have in common."""

    cameras: tuple[tuple[str, Size], ...]
    columns: tuple[tuple[str, str, str, tuple[int, ...]], ...]
    """For each action and state: which of the two it is, its name, its type and its shape in one frame."""
    from_lerobot: bool

    def differs_from(self, other: "Form") -> str:
        if self.cameras != other.cameras:
            return "cameras" if dict(self.cameras).keys() != dict(other.cameras).keys() else "image sizes"
        return "actions or state" if self.columns != other.columns else "sources"


@dataclasses.dataclass(frozen=True)
class _Survey:
    episode: Episode
    form: Form
    length: int
    rate_hz: float
    tasks: tuple[str, ...]
    keypoints: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Features:
    """What every row holds."""

    form: Form
    fps: float
    options: ExportOptions
    stored: Mapping[str, frozenset[str]]
    """By camera, the fields that any of its samples has."""
    tasks: Mapping[str, int]
    keypoints: Sequence[str]
    """The names of all keypoints that any episode has."""

    @functools.cached_property
    def videos(self) -> dict[str, str]:
        return naming.video_keys(dict(self.form.cameras), self.form.from_lerobot)

    @functools.cached_property
    def labels(self) -> dict[str, str]:
        return naming.label_prefixes(self.videos)

    def columns(self, field: str) -> dict[str, str]:
        dtypes = {name: dtype for own_field, name, dtype, _ in self.form.columns if own_field == field}
        return naming.column_keys(field, dtypes, self.form.from_lerobot)

    def vector_parts(self, field: str) -> tuple[str, ...]:
        return naming.vector_parts(field, self.columns(field), getattr(self.options, field), self.form.from_lerobot)


@dataclasses.dataclass(frozen=True)
class EpisodePlan:
    episode: Episode
    features: Features
    index: int
    first_row: int
    length: int
    tasks: tuple[str, ...]

    @property
    def place(self) -> dict[str, int]:
        """Each episode has files of its own, so that it can be written, and resumed, apart from the others."""
        return dict(zip(("chunk_index", "file_index"), divmod(self.index, naming.CHUNK_FILES), strict=True))


def tasks_of(clip: Mapping[str, Any]) -> list[str]:
    """The task at each frame of a clip."""
    meta = clip["meta"]
    return [readable(task or "") for task in meta.get("tasks") or [meta["language"]] * len(clip["time"])]


def _survey(episode: Episode) -> _Survey | str:
    """The episode's facts, or why no LeRobot dataset can hold it."""
    cameras = sorted(episode.cameras)
    length = min(len(camera.frame_index) for camera in episode.cameras.values())
    clips = [episode.cameras[name].read(["time"]) for name in cameras]
    times_s, sizes = [clip["time"][:length] for clip in clips], [tuple(clip["meta"]["size"]) for clip in clips]
    tasks = dict.fromkeys(tasks_of(clips[0])[:length])
    keypoints = dict.fromkeys(name for clip in clips for name in clip["meta"].get("keypoint_names", ()))
    step_s = (times_s[0][-1] - times_s[0][0]) / (length - 1)
    if step_s <= 0:
        return "the frames all have one time"
    if np.ptp(times_s, axis=0).max() >= 0.999 * step_s:
        return "the cameras' frames are not simultaneous"
    first_clip = episode.cameras[cameras[0]].clips[0].read("action", "state")
    columns = tuple(
        (field, name, values.dtype.name, values.shape[1:])
        for field in naming.POLICY_VECTORS
        for name, values in sorted(first_clip.get(field, {}).items())
        if values.dtype.kind in "biuf" and values.size and not name.startswith(naming.LABELS)
    )
    form = Form(tuple(zip(cameras, sizes, strict=True)), columns, episode.clips[0].clips.source == "lerobot")
    return _Survey(episode, form, length, 1 / step_s, tuple(tasks), tuple(keypoints))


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


def plan_episodes(
    episodes: Sequence[Episode], options: ExportOptions
) -> tuple[list[EpisodePlan], collections.Counter[str]]:
    """The episodes that fit, with each split in one run; and how many do not, by reason."""
    ordered = sorted(episodes, key=lambda episode: (episode.split != "train", episode.split))
    found = list(read_ahead(_survey, ordered))
    left_out = collections.Counter(each for each in found if isinstance(each, str))
    if not (surveys := [each for each in found if isinstance(each, _Survey)]):
        return [], left_out
    form = _usual_form(surveys)
    left_out.update(
        f"their {form.differs_from(each.form)} differ from most episodes'" for each in surveys if each.form != form
    )
    surveys = [each for each in surveys if each.form == form]
    rate_hz = statistics.median_low(each.rate_hz for each in surveys)
    fps = round(rate_hz) if abs(round(rate_hz) / rate_hz - 1) < _WHOLE_RATE_TOLERANCE else float(f"{rate_hz:.3g}")
    kept = [each for each in surveys if abs(each.rate_hz / fps - 1) <= _RATE_TOLERANCE]
    if len(kept) < len(surveys):
        left_out[f"their rate is far from most episodes' {fps:g} Hz (build with --fps)"] = len(surveys) - len(kept)
    stored = {
        camera: frozenset().union(*{each.episode.cameras[camera].fields for each in kept}) for camera, _ in form.cameras
    }
    tasks = dict.fromkeys(task for each in kept for task in each.tasks)
    keypoints = list(dict.fromkeys(name for each in kept for name in each.keypoints))
    features = Features(form, fps, options, stored, {task: index for index, task in enumerate(tasks)}, keypoints)
    for field in naming.POLICY_VECTORS:
        features.vector_parts(field)  # Refuses a wrong --action or --state before anything is written.
    plans, first_row = [], 0
    for index, each in enumerate(kept):
        plans.append(EpisodePlan(each.episode, features, index, first_row, each.length, each.tasks))
        first_row += each.length
    return plans, left_out
