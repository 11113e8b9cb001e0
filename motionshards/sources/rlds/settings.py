"""Settings of the RLDS source."""

import dataclasses

from motionshards.schema.declare import Declared, number, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class RldsSettings(Declared):
    rlds_fps: float | None = setting(
        None,
        "RLDS: the steps a second at which it was recorded. By default an Open X dataset's published rate, if any.",
        number(0.001, 100_000),
        metavar="HZ",
    )
    rlds_depth_scale: float | None = setting(
        None,
        "RLDS: metres a unit of depth. Whole numbers need it; floats are metres by default.",
        number(1e-9, 1000),
        metavar="METRES",
    )
