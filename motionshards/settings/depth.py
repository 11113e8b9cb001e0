"""Settings that choose where depth comes from."""

import dataclasses

from motionshards.settings.declare import Declared, model_of, number, one_of, setting, whole


@dataclasses.dataclass(frozen=True, kw_only=True)
class DepthSettings(Declared):
    depth: str = setting(
        "auto",
        "auto (the source's own depth, else its stereo pair), stereo, zed, none, or package.module:Class.",
        model_of("depth", "auto", "stereo", "zed", "none"),
        metavar="BACK_END",
    )
    min_depth: float | None = setting(
        None,
        "Nearer depth is unknown. By default stereo searches up to a fifth of the image's width.",
        number(0.001),
        metavar="METRES",
    )
    max_depth: float | None = setting(
        None,
        "Farther depth is unknown. By default only zed has a limit, of 2 m.",
        number(0.001),
        metavar="METRES",
    )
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

    @property
    def depth_is_predicted(self) -> bool:
        """Whether a chosen model gives the depth, whatever the recording has."""
        return self.depth not in ("auto", "stereo", "zed", "none")
