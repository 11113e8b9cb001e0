"""Every setting of a build, each declared once. These modules import nothing heavy, so --help is quick."""

import dataclasses
from typing import Any

from motionshards.errors import UsageError
from motionshards.models.depth_settings import DepthSettings
from motionshards.models.segmenter_settings import SegmenterSettings
from motionshards.robots.settings import PoseSettings
from motionshards.schema.declare import flags_of
from motionshards.schema.fields import FIELDS
from motionshards.settings.samples import SampleSettings
from motionshards.sources.settings import SourceSettings

_DEFAULT_STORE = ("rgb", "tracks", "scene_flow")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(SourceSettings, SegmenterSettings, PoseSettings, DepthSettings, SampleSettings):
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

    def stores(self, field: str) -> bool:
        """Whether samples keep `field`, if they have it. Masks are a default only with a segmenter or annotations."""
        if field == "masks" and self.store is None:
            return bool(self.segmenter or self.annotations)
        name, wanted = FIELDS[field].stored_as if field in FIELDS else None, self.store or _DEFAULT_STORE
        return name is None or name in wanted or "all" in wanted
