"""Settings of the DROID source."""

import dataclasses

from motionshards.schema.declare import Declared, path, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class DroidSettings(Declared):
    droid_calibration: str | None = setting(
        None,
        "DROID: a folder with the published intrinsics, extrinsics, language and ZED factory files, or one of them.",
        path,
        metavar="URI",
        recorded=False,
    )
    droid_successful_only: bool = setting(False, "DROID: reject the episodes that are not marked successful.")
    droid_trim_idle: bool = setting(False, "DROID: drop the idle (skip_action) steps at both ends.")
