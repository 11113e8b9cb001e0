"""Settings that belong to one source."""

import dataclasses

from motionshards.settings.declare import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class SourceSettings:
    egodex_all_joints: bool = setting(
        False, "EgoDex: keep all 68 joints as keypoints, not the 14 of the hands."
    )
