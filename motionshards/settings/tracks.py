"""Settings that choose which points are tracked."""

import dataclasses

from motionshards.schema.declare import Declared, one_of, setting, whole


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrackSettings(Declared):
    aim: str = setting(
        "motion",
        "Where random queries go: motion puts most of them on things that move, and uniform spreads them evenly.",
        one_of("motion", "uniform"),
        metavar="HOW",
    )
    link_points: int = setting(
        0,
        "More queries on each frame that two clips share, the same in both, so that tracks can span clips.",
        whole(0, 16_384),
        metavar="N",
    )
