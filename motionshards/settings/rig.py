"""Settings that add to what a recording says of its cameras."""

import dataclasses

from motionshards.settings.declare import Declared


@dataclasses.dataclass(frozen=True, kw_only=True)
class RigSettings(Declared):
    pass
