"""Settings that choose which points are tracked."""

import dataclasses

from motionshards.settings.declare import Declared


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrackSettings(Declared):
    pass
