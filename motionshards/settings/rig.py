"""Settings that add to what a recording says of its cameras."""

import dataclasses

from motionshards.schema.declare import Declared, path, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class RigSettings(Declared):
    calibration: str | None = setting(
        None,
        "A JSON file that gives intrinsics, distortion and fixed poses, by camera, to recordings that lack them.",
        path,
        metavar="URI",
        recorded=False,
    )
