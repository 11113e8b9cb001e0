"""Settings of the ROS source."""

import dataclasses

from motionshards.settings.declare import Declared


@dataclasses.dataclass(frozen=True, kw_only=True)
class RosSettings(Declared):
    pass
