"""Settings of the EgoDex source."""

import dataclasses

from motionshards.schema.declare import Declared, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class EgoDexSettings(Declared):
    egodex_all_joints: bool = setting(False, "EgoDex: keep all 68 joints as keypoints, not the 14 of the hands.")
