"""Settings of the nuScenes source."""

import dataclasses

from motionshards.schema.declare import Declared, setting, text


@dataclasses.dataclass(frozen=True, kw_only=True)
class NuScenesSettings(Declared):
    nuscenes_sweeps: bool = setting(False, "nuScenes: use every sweep (12 Hz), not only the keyframes (2 Hz).")
    nuscenes_version: str | None = setting(
        None, "nuScenes: the tables' folder, such as v1.0-mini, if the root has several.", text, metavar="NAME"
    )
