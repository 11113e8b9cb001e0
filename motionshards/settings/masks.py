"""Settings for users' annotations."""

import dataclasses

from motionshards.errors import UsageError
from motionshards.models.segmenter_settings import SegmenterSettings, absolute_folder
from motionshards.schema.declare import setting
from motionshards.settings.samples import SampleSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class MaskSettings(SegmenterSettings, SampleSettings):
    # Each episode's fingerprint covers its own annotations, so that the folder may move and grow.
    annotations: str | None = setting(
        None,
        "Your own objects, queries and masks, for any source, in DIR/<episode id>/<camera>.json.",
        absolute_folder,
        metavar="DIR",
        recorded=False,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if "masks" in (self.store or ()) and not (self.segmenter or self.annotations):
            raise UsageError("--store masks needs --segmenter, or --annotations with masks of your own")

    def stores(self, field: str) -> bool:
        """Masks are among the default fields, and in `all`, only where there can be some."""
        if field != "masks":
            return super().stores(field)
        return bool(self.segmenter or self.annotations) and (self.store is None or super().stores(field))
