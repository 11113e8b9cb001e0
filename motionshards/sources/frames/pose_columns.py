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
    """x, y and z, and then the quaternion in the file's order."""
    quaternion_order: str
    """xyzw or wxyz, or digits if the heading only numbers the parts."""
    stamp: int | None


def _runs(heading: Sequence[str], orders: Sequence[str]) -> list[tuple[range, str, str]]:
    """Neighbouring columns whose names differ only in an axis, in one of the `orders`; their prefix; that order."""
    parts = [match.groups() if (match := _AXIS.fullmatch(name)) else ("", "") for name in heading]
    return [
        (range(start, start + len(order)), prefix, order)
        for start, (prefix, _) in enumerate(parts)
        for order in orders
        if parts[start : start + len(order)] == [(prefix, axis) for axis in order]
    ]


def pose_columns(heading: Sequence[str]) -> PoseColumns | None:
    """None unless the heading names one quaternion, and a position."""
    quaternions = _runs(heading, ("xyzw", "wxyz")) + [run for run in _runs(heading, ("0123", "1234")) if "q" in run[1]]
    if len(quaternions) != 1:
        return None
    [(quaternion, _, order)] = quaternions
    triples = [run for run in _runs(heading, ("xyz", "012", "123")) if not {*run[0]} & {*quaternion}]
    positions = [run for run in triples if _POSITION.search(run[1])] if len(triples) > 1 else triples
    if len(positions) != 1:
        return None
    values = [*positions[0][0], *quaternion]
    rest = [index for index in range(len(heading)) if index not in values]
    # ROS writes both when a message arrived and, as its stamp, when it was measured.
    stamps = [index for index in rest if "stamp" in heading[index]]
    stamps += [index for names in (names_time, names_counter) for index in rest if names(heading[index])]
    return PoseColumns(values, order, next(iter(stamps), 0 if rest == [0] else None))
