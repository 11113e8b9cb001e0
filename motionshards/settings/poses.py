"""Settings that choose where camera poses come from."""

import dataclasses

from motionshards.settings.declare import Declared


@dataclasses.dataclass(frozen=True, kw_only=True)
class PoseSettings(Declared):
    pass
