"""Settings for users' annotations and the segmenter."""

import dataclasses

from motionshards.settings.declare import Declared


@dataclasses.dataclass(frozen=True, kw_only=True)
class MaskSettings(Declared):
    pass
