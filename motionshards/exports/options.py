"""The flags of `motionshards export`."""

import dataclasses

from motionshards.settings.declare import number, setting
from motionshards.settings.samples import name_list


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """Everything, besides the dataset and the layout, that decides what is written."""

    split: str | None = setting(None, "Only this split; all by default.", str, metavar="NAME")
    components: tuple[str, ...] | None = setting(
        None, "Only these components, comma-separated; all by default.", name_list, metavar="NAMES"
    )
    min_track_variance: float | None = setting(
        None,
        "Drop random tracks whose variance (px², x plus y) is below this. By default none is dropped, "
        "but egodex-npz drops those of 10 or less.",
        number(0),
        metavar="PX2",
    )
    moving_speed: float = setting(
        0.03, "pointzero: pixels faster than this, in m/s, are foreground.", number(0), metavar="M_S"
    )
