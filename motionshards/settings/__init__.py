"""Every setting of a build, each declared once. These modules import nothing heavy, so --help is quick."""

import dataclasses
from typing import Any

from motionshards.schema.errors import UsageError
from motionshards.settings.depth import DepthSettings
from motionshards.settings.models import ModelSettings
from motionshards.settings.samples import SampleSettings
from motionshards.settings.sources import SourceSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(SourceSettings, DepthSettings, ModelSettings, SampleSettings):
    """What a sample holds and how it is labelled. Each field is the flag of the same name."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fps is not None and self.frame_stride != 1:
            raise UsageError("--fps and --frame-stride both choose the stride; give only one")
        if self.min_depth and self.max_depth and self.min_depth >= self.max_depth:
            raise UsageError(f"--min-depth {self.min_depth:g} must be below --max-depth {self.max_depth:g}")

    def recorded(self) -> dict[str, Any]:
        """The settings that change a sample's bytes."""
        return {
            field.name: getattr(self, field.name)
            for field in dataclasses.fields(self)
            if field.metadata["flag"].recorded
        }
