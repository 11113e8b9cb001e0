"""Settings of the RLDS source."""

import dataclasses

from motionshards.settings.declare import Declared


@dataclasses.dataclass(frozen=True, kw_only=True)
class RldsSettings(Declared):
    pass
