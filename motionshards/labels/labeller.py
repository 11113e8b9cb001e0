"""What a row of the table of labellers says."""

import dataclasses
from collections.abc import Callable, Mapping, Set
from typing import Any

from motionshards.clip import Clip
from motionshards.settings import Settings

Names = tuple[str, ...] | Callable[[Settings, Set[str]], tuple[str, ...]]
"""Names of fields or of a recording's inputs; or a function of the settings and of what is available by then."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Labeller:
    """One step that adds fields to a clip."""

    name: str
    version: int | str
    """Raised whenever the same inputs and settings come to give another result."""
    apply: Callable[[Clip, Any, Settings], Clip]
    """Takes a clip, the loaded model or None, and the settings. `clip.wants` says which results are needed."""
    provides: tuple[str, ...]
    requires: Names = ()
    """Without any of these it does not run."""
    also_requires: Mapping[str, Names] = dataclasses.field(default_factory=dict)
    """What one of the provided fields needs besides."""
    uses: Names = ()
    """These are computed first where they can be, but it runs without them too."""
    model: str | None = None
    """Its model's role in the table of models."""
    build: Callable[[Settings], Any] | None = None
    """Makes what `apply` is given in place of a model, once in each worker."""
    settings: tuple[str, ...] = ()
    """The settings that it or its model reads."""
    why_off: Callable[[Settings], str] = lambda settings: ""
    """Why the settings rule it out, or nothing if they do not."""
    whole_episode: bool = False
    """Whether it carries state between clips, so that one worker must take the whole episode."""


def resolved(names: Names, settings: Settings, available: Set[str]) -> tuple[str, ...]:
    return names(settings, available) if callable(names) else names
