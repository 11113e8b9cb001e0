"""Settings of the RLDS source."""

import dataclasses

from motionshards.schema.declare import Declared, number, setting

ASSUMED_FPS = 10


@dataclasses.dataclass(frozen=True, kw_only=True)
class RldsSettings(Declared):
    rlds_fps: float | None = setting(
        None,
        f"RLDS: the steps a second at which it was recorded. Without it, {ASSUMED_FPS} is assumed and marked so.",
        number(0.001, 100_000),
        metavar="HZ",
    )
    rlds_depth_scale: float | None = setting(
        None,
        "RLDS: metres a unit of depth. By default whole numbers are millimetres and floats are metres.",
        number(1e-9, 1000),
        metavar="METRES",
    )
