"""The settings of all sources. These modules import nothing heavy, so --help is quick."""

import dataclasses

from motionshards.schema.declare import path, setting
from motionshards.sources.droid.settings import DroidSettings
from motionshards.sources.egodex.settings import EgoDexSettings
from motionshards.sources.nuscenes.settings import NuScenesSettings
from motionshards.sources.rlds.settings import RldsSettings
from motionshards.sources.ros.settings import RosSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class SourceSettings(RosSettings, RldsSettings, NuScenesSettings, EgoDexSettings, DroidSettings):
    calibration: str | None = setting(
        None,
        "A JSON file that describes the cameras of any source: intrinsics, poses, rate, depth's unit and more.",
        path,
        metavar="URI",
        recorded=False,
    )
