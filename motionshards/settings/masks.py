"""Settings for users' annotations."""

import dataclasses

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

    def stores(self, field: str) -> bool:
        """Masks are among the default fields only with a segmenter or annotations."""
        if field == "masks" and self.store is None:
            return bool(self.segmenter or self.annotations)
        return super().stores(field)
