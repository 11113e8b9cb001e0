"""What a row of the table of labellers says."""

import dataclasses
from collections.abc import Callable, Mapping, Set
from typing import Any

from motionshards.clip import Clip
from motionshards.labels.footage import Footage
from motionshards.schema.episode import Camera
from motionshards.schema.findings import Findings
from motionshards.settings import Settings

Names = tuple[str, ...] | Callable[[Settings, Set[str]], tuple[str, ...]]
"""Names of fields or of a recording's inputs; or a function of the settings and of what is available by then."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Labeller:
    """One step that adds fields to a clip. With `look` it is a pass, which first sees the whole of the camera."""

    name: str
    version: int | str
    """Raised whenever the same inputs and settings come to give another result."""
    apply: Callable[[Clip, Any, Settings], Clip] = lambda clip, model, settings: clip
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
    look: Callable[[Footage, Any, Settings], Findings] | None = None
    """Runs once for a camera, in the decoder's process. It gets the model, and `apply` then gets none."""
    amend: Callable[[Camera, Findings], Camera] | None = None
    """Puts the findings into the camera, before later passes see it and before its clips are planned and cut.

    What such a pass `provides` is the most that it can give. The amended camera says what it did give.
    """
    forecast: Callable[[Footage, Settings], Mapping[str, float]] | None = None
    """For a slow pass: counts of the work ahead, which the launcher adds up and announces. It reads no pixel."""

    @property
    def whole_episode(self) -> bool:
        return self.look is not None

    @property
    def stage(self) -> str:
        """Under which name its time and its failures are reported."""
        return self.model or self.name


def resolved(names: Names, settings: Settings, available: Set[str]) -> tuple[str, ...]:
    return names(settings, available) if callable(names) else names
