"""The flags of `motionshards export`."""

import dataclasses

from motionshards.schema.declare import Declared, listed, number, one_of, setting, whole
from motionshards.settings.samples import name_list


def _in_order(value: object) -> tuple[str, ...]:
    if not (names := listed(value)):
        raise ValueError("expected comma-separated names")
    return tuple(names)


def _version(value: object) -> str:
    return one_of("2.1", "3.0")(str(value).removeprefix("v"))


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExportOptions(Declared):
    """Everything, besides the dataset and the layout, that decides what is written."""

    split: str | None = setting(
        None,
        "The split to export, or all. By default train, unless the layout keeps splits apart or is for viewing.",
        str,
        metavar="NAME",
    )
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
    lerobot_version: str = setting(
        "3.0", "lerobot: the format, 3.0 or 2.1. openpi and GR00T need 2.1.", _version, metavar="VERSION"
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
