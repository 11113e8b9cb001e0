"""What a layout states, and the tasks that it makes of a dataset's episodes."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from motionshards.dataset.episodes import Episode
from motionshards.exports.names import distinct_paths
from motionshards.exports.options import ExportOptions
from motionshards.exports.output import Output


@dataclasses.dataclass(frozen=True)
class Task:
    """Files that are written, or skipped as complete, together. No two tasks write the same path."""

    name: str
    write: Callable[[Output], None]
    listing: Any = None
    """Given to the layout's `finish`, if the task wrote anything."""


class Written(NamedTuple):
    """What is known of a task that wrote something, in this run or an earlier one."""

    listing: Any
    facts: Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Layout:
    plan: Callable[[Sequence[Episode], ExportOptions], list[Task]]
    """Raises UsageError for episodes that the layout cannot hold."""
    needs: tuple[str, ...]
    """A sample without one of these fields is left out."""
    build_with: str
    """Completes "build ...": the flags and inputs that give those fields."""
    source: str | None = None
    """The only source whose samples fit."""
    wants: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Optional fields, each with what the user is told if some samples lack it."""
    whole_episodes: bool = False
    """Whether leaving a sample out leaves its episode out."""
    every_split: bool = False
    """Whether it takes all splits by default, since it keeps them apart or nobody trains on it."""
    metres: bool = False
    """Whether the layout promises metres, so that a sample whose scale is not metric is left out."""
    version: str = "0.1.0"
    """The last release that changed the layout's files. An export that an older one began cannot be continued."""
    finish: Callable[[Sequence[Written], Output], Sequence[str]] = lambda written, output: ()
    """Writes what depends on all tasks, and returns lines for the summary."""
    packages: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Modules that the tasks import, each with the extra that installs it."""


def file_for_each(
    episodes: Sequence[Episode], suffix: str, write: Callable[[str, Episode, Output], None]
) -> list[Task]:
    """Tasks that each write one file, which is named after its episode."""
    names = distinct_paths({episode.key: episode.id + suffix for episode in episodes}, nested=True)
    paths = [names[episode.key].removesuffix(suffix) + suffix for episode in episodes]
    return [
        Task(path, functools.partial(write, path, episode), (path, episode.listing))
        for path, episode in zip(paths, episodes, strict=True)
    ]


def list_episodes(written: Sequence[Written], output: Output) -> list[str]:
    """A `finish` for tasks that list a path and its episode."""
    output.write_json("episodes.json", dict(each.listing for each in written))
    return []
