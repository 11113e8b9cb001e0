"""Finds a trajectory's time, position and quaternion by the heading of its table."""

import dataclasses
import re
from collections.abc import Sequence

from motionshards.media.tables import names_counter, names_time

_AXIS = re.compile(r"(.*?)([xyzw0-4])(?:[ _(].*)?")
_POSITION = re.compile(r"^[tp]?$|^[tp][_.]|pos|trans|loc")


@dataclasses.dataclass(frozen=True)
class PoseColumns:
    values: list[int]
    """x, y and z, and then the quaternion in `quaternion_order`."""
    quaternion_order: str
    """xyzw or wxyz, or digits if the heading only numbers the parts."""
    stamp: int | None


def _vectors(heading: Sequence[str]) -> dict[str, dict[str, int]]:
    """For each prefix, such as the q of qx, the column of each of its axes. Nothing if two columns share a name."""
    named = [(match[1], match[2], index) for index, name in enumerate(heading) if (match := _AXIS.fullmatch(name))]
    vectors: dict[str, dict[str, int]] = {}
    for prefix, axis, index in named:
        vectors.setdefault(prefix, {})[axis] = index
    return vectors if sum(map(len, vectors.values())) == len(named) else {}


def pose_columns(heading: Sequence[str]) -> PoseColumns | None:
    """None unless the heading names one quaternion and one position."""
    vectors = _vectors(heading)
    quaternions = [axes for prefix, axes in vectors.items() if len(axes) == 4 and ("w" in axes or "q" in prefix)]
    triples = {prefix: axes for prefix, axes in vectors.items() if len(axes) == 3 and "w" not in axes}
    positions = [axes for prefix, axes in triples.items() if len(triples) == 1 or _POSITION.search(prefix)]
    if len(quaternions) != 1 or len(positions) != 1:
        return None
    [quaternion], [position] = quaternions, positions
    order = "".join(sorted(quaternion))
    order = "xyzw" if order == "wxyz" and quaternion["w"] > quaternion["x"] else order
    values = [*map(position.__getitem__, sorted(position)), *map(quaternion.__getitem__, order)]
    rest = [index for index in range(len(heading)) if index not in values]
    # ROS writes both when a message arrived and, as its stamp, when it was measured.
    stamps = [index for index in rest if "stamp" in heading[index]]
    stamps += [index for names in (names_time, names_counter) for index in rest if names(heading[index])]
    return PoseColumns(values, order, next(iter(stamps), 0 if rest == [0] else None))
