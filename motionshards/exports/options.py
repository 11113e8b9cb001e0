"""The flags of `motionshards export`."""

import dataclasses

from motionshards.schema.declare import Declared, listed, number, setting, whole
from motionshards.settings.samples import name_list


def _in_order(value: object) -> tuple[str, ...]:
    if not (names := listed(value)):
        raise ValueError("expected comma-separated names")
    return tuple(names)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExportOptions(Declared):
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
        0.03,
        "pointzero: without masks, foreground is faster than this, in m/s, and than the clip's noise.",
        number(0),
        metavar="M_S",
    )
    track_count: int = setting(32, "lerobot: the tracks that each frame gets.", whole(1, 4096), metavar="K")
    track_horizon: int = setting(16, "lerobot: the future positions of each track.", whole(1, 256), metavar="H")
    action: tuple[str, ...] | None = setting(
        None, "lerobot: the actions to join as the feature `action`, comma-separated.", _in_order, metavar="NAMES"
    )
    state: tuple[str, ...] | None = setting(
        None, "lerobot: the states to join as `observation.state`, comma-separated.", _in_order, metavar="NAMES"
    )
    layers: tuple[str, ...] | None = setting(
        None,
        "mp4: what to draw, comma-separated, such as tracks,depth; by default the tracks, keypoints and masks.",
        _in_order,
        metavar="NAMES",
    )
