"""Every setting of a build, each declared once. These modules import nothing heavy, so --help is quick."""

import dataclasses
from typing import Any

from motionshards.errors import UsageError
from motionshards.models.depth_settings import DepthSettings
from motionshards.models.settings import ModelSettings
from motionshards.robots.settings import PoseSettings
from motionshards.schema.declare import flags_of
from motionshards.settings.masks import MaskSettings
from motionshards.settings.samples import SampleSettings
from motionshards.settings.tracks import TrackSettings
from motionshards.sources.settings import SourceSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(
    SourceSettings,
    MaskSettings,
    PoseSettings,
    DepthSettings,
    ModelSettings,
    TrackSettings,
    SampleSettings,
):
    """What a sample holds and how it is labelled.

    Each keyword is the flag of the same name, as docs/command-line.md lists them. A wrong value raises a
    UsageError that names the setting.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fps is not None and self.frame_stride != 1:
            raise UsageError("--fps and --frame-stride both choose the stride; give only one")

    def recorded(self) -> dict[str, Any]:
        """The settings that change a sample's bytes."""
        return {name: getattr(self, name) for name, flag in flags_of(self).items() if flag.recorded}
