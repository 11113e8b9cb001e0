"""Which of a dataset's features are cameras, and which are their depth."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.schema.arrays import Array
from motionshards.sources.depth_names import DEPTH_WORDS, depth_name_of, words
from motionshards.sources.keys import is_json_number

TOP_CODE = 4095
_UNITS_M = {"m": 1.0, "mm": 0.001}


@dataclasses.dataclass(frozen=True, slots=True)
class Quantiser:
    """How LeRobot fits depth into a 12-bit video. The names and defaults are its own, and are in metres."""

    depth_min: float = 0.01
    depth_max: float = 10.0
    shift: float = 3.5
    use_log: bool = True

    def metres_of_codes(self, where: str) -> Array:
        """(4096,) float32. The two ends stand for all depth outside the range, and for holes, so they are NaN."""
        low, high, shift = self.depth_min, self.depth_max, self.shift
        if not (all(map(is_json_number, (low, high, shift))) and low < high and (low + shift > 0 or not self.use_log)):
            raise EpisodeError(
                f"{where}: video.depth_min, video.depth_max and video.shift do not give a range of depth"
            )
        count = TOP_CODE + 1
        depth_m = (
            np.geomspace(low + shift, high + shift, count) - shift if self.use_log else np.linspace(low, high, count)
        )
        depth_m[[0, -1]] = math.nan
        return np.where(depth_m > 0, depth_m, np.nan).astype(np.float32)


@dataclasses.dataclass(frozen=True, slots=True)
class Feature:
    """A camera's or a depth map's entry in info.json."""

    name: str
    kind: str
    """`video`, `image`, or `array` for plain numbers among the rows."""
    is_flagged_depth: bool
    has_one_channel: bool
    unit_m: float | None
    quantiser: Quantiser | None
    """None unless info.json states one."""


@dataclasses.dataclass(frozen=True, slots=True)
class Features:
    pictures: Mapping[str, Feature]
    cameras: tuple[str, ...]
    depth_of: Mapping[str, str]
    """The depth feature of each camera that has one."""
    value_names: Mapping[str, Any]
    """What the parts of each other column are called."""


def _picture(name: str, entry: Mapping[str, Any]) -> Feature | None:
    info = {
        key: value
        for part in ("video_info", "info")
        if isinstance(entry.get(part), dict)
        for key, value in entry[part].items()
    }
    shape = entry.get("shape")
    sides = [side for side in shape if side != 1] if isinstance(shape, list) and all(map(is_json_number, shape)) else []
    is_flagged = bool(info.get("is_depth_map") or info.get("video.is_depth_map"))
    kind = entry.get("dtype")
    if kind not in ("video", "image"):
        kind = "array"
        if not (len(sides) == 2 and min(sides) >= limits.MIN_SIDE and (is_flagged or words(name) & DEPTH_WORDS)):
            return None
    stated: dict[str, Any] = {field.name: info.get(f"video.{field.name}") for field in dataclasses.fields(Quantiser)}
    stated = {key: value for key, value in stated.items() if value is not None}
    unit_m = _UNITS_M.get(str(info.get("depth_unit")))
    return Feature(name, kind, is_flagged, len(sides) == 2, unit_m, Quantiser(**stated) if stated else None)


def read_features(entries: Mapping[str, Any], asked: tuple[str, ...]) -> Features:
    """A feature with `depth` in its name is a camera only if it has colours, and no other camera has its name."""
    entries = {name: entry for name, entry in entries.items() if isinstance(entry, dict)}
    pictures = {name: feature for name, entry in entries.items() if (feature := _picture(name, entry))}
    depths = [name for name, each in pictures.items() if each.is_flagged_depth or words(name) & DEPTH_WORDS]
    plain = [name for name in pictures if name not in depths]
    claimed = {depth_name_of(name, plain, depths) for name in plain} - {*asked}
    cameras = tuple(
        name
        for name, each in pictures.items()
        if name in plain or not (each.is_flagged_depth or each.has_one_channel or name in claimed)
    )
    depths = [name for name in depths if name not in cameras]
    return Features(
        pictures,
        cameras,
        {name: depth for name in cameras if (depth := depth_name_of(name, cameras, depths))},
        {name: entry["names"] for name, entry in entries.items() if name not in pictures and entry.get("names")},
    )
