"""Settings that belong to one source."""

import dataclasses

from motionshards.settings.declare import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class SourceSettings:
    egodex_all_joints: bool = setting(False, "EgoDex: keep all 68 joints as keypoints, not the 14 of the hands.")
    droid_calibration: str | None = setting(
        None,
        "DROID: a folder with the published intrinsics, extrinsics, language and ZED factory files, or one of them.",
        str,
        metavar="URI",
        recorded=False,
    )
    droid_successful_only: bool = setting(False, "DROID: reject the episodes that are not marked successful.")
    droid_trim_idle: bool = setting(False, "DROID: drop the idle (skip_action) steps at both ends.")
    nuscenes_sweeps: bool = setting(False, "nuScenes: use every sweep (12 Hz), not only the keyframes (2 Hz).")
    nuscenes_version: str | None = setting(
        None, "nuScenes: the tables' folder, such as v1.0-mini, if the root has several.", str, metavar="NAME"
    )
