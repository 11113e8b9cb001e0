"""Settings of the DROID source, and of the ZED SDK that reads its SVO files."""

import dataclasses

from motionshards.schema.declare import Declared, one_of, path, setting, whole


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
    zed_mode: str = setting(
        "NEURAL",
        "The ZED SDK's depth mode.",
        one_of("NEURAL", "NEURAL_LIGHT", "NEURAL_PLUS", "ULTRA", "QUALITY", "PERFORMANCE"),
        metavar="MODE",
    )
    zed_stabilization: int = setting(100, "The SDK's temporal filter, 0 to 100.", whole(0, 100), metavar="N")
    zed_confidence: int = setting(60, "The SDK's confidence threshold, 1 to 100.", whole(1, 100), metavar="N")
    zed_texture_confidence: int = setting(
        100, "The SDK's texture confidence threshold, 1 to 100.", whole(1, 100), metavar="N"
    )
    zed_cameras_per_gpu: int = setting(
        2, "How many SVO files may be open on one GPU.", whole(1, 64), metavar="N", recorded=False
    )
