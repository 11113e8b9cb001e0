"""Settings that say which frames make a sample, which points are tracked and what is stored."""

import dataclasses
import math
import re
from collections.abc import Mapping
from typing import Any

from motionshards.schema import limits
from motionshards.schema.declare import Declared, folder_name, listed, number, one_of, setting, whole
from motionshards.schema.fields import STORABLE


def name_list(value: Any) -> tuple[str, ...]:
    if not (names := listed(value)):
        raise ValueError("expected comma-separated names")
    return tuple(sorted(names))


def _size(value: Any) -> str:
    text = "x".join(map(str, value)) if isinstance(value, list | tuple) else value
    text = text.strip().lower().replace("×", "x")
    if text == "native":
        return text
    if not re.fullmatch(r"\d+(x\d+)?", text):
        raise ValueError("expected the shorter side (224), WxH (320x240) or native")
    sides = [whole(limits.MIN_SIDE, limits.MAX_SIDE)(side) for side in text.split("x")]
    if len(sides) == 2 and math.prod(sides) > limits.MAX_FRAME_PIXELS:
        raise ValueError(f"expected at most {limits.MAX_FRAME_PIXELS:,} pixels")
    return "x".join(map(str, sides))


def _clip_frames(text: str) -> int | str:
    try:
        return text if text == "episode" else whole(2, limits.MAX_CLIP_FRAMES)(text)
    except ValueError as error:
        raise ValueError(f"{error}, or episode") from None


def _store(value: Any) -> tuple[str, ...]:
    return tuple(map(one_of(*STORABLE, "all"), name_list(value)))


def _splits(value: Any) -> tuple[tuple[str, float], ...]:
    if isinstance(value, str):
        value = [part.split("=") for part in value.split(",") if part.strip()]
    pairs = list(value.items() if isinstance(value, Mapping) else value)
    if not all(len(pair) == 2 for pair in pairs):
        raise ValueError("expected shares such as train=0.98,val=0.02")
    shares = {folder_name(name.strip()): number(0, 1)(share) for name, share in pairs}
    if len(shares) != len(pairs) or not math.isclose(sum(shares.values()), 1, abs_tol=1e-6):
        raise ValueError("each split must be named once, and the shares must add up to 1")
    return tuple(sorted(shares.items()))


def _classes(value: Any) -> tuple[str, ...]:
    names = listed(value)
    if not all(":" in name for name in names):
        raise ValueError("expected package.module:Class")
    return tuple(names)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SampleSettings(Declared):
    cameras: tuple[str, ...] | None = setting(
        None, "Comma-separated camera names; all by default.", name_list, metavar="NAMES"
    )
    size: str = setting("224", "Stored size: the shorter side (never enlarges), WxH exactly, or native.", _size)
    label_size: str | None = setting(
        None,
        "Size at which depth, flow and tracks are computed, if larger than --size.",
        _size,
        metavar="SIZE",
    )
    clip_frames: int | str = setting(
        48, "Frames a sample, or episode. Neighbours share their boundary frame.", _clip_frames, metavar="N"
    )
    frame_stride: int = setting(1, "Keep every n-th frame.", whole(1, 100_000), metavar="N")
    fps: float | None = setting(None, "Pick the frame stride nearest this rate.", number(0.001))
    min_frames: int = setting(
        10, "Reject episodes with fewer frames than this, before any stride.", whole(1, 10**9), metavar="N"
    )
    store: tuple[str, ...] | None = setting(
        None,
        "Fields to store, of rgb, tracks, scene_flow, depth, flow and masks, or all; the first three by default.",
        _store,
        metavar="FIELDS",
    )
    labeller: tuple[str, ...] = setting(
        (),
        "A class of your own, as package.module:Class, that adds fields to each sample. May be repeated.",
        _classes,
        metavar="CLASS",
        repeatable=True,
    )
    scene_flow_step: float = setting(
        0.0002, "Metres to which scene flow is rounded.", number(1e-6, 1), metavar="METRES"
    )
    image_format: str = setting("jpg", "jpg or png.", one_of("jpg", "png"), metavar="FORMAT")
    grid_size: int = setting(5, "Side of the grid of queries at a clip's first frame.", whole(0, 128), metavar="N")
    random_points: int = setting(
        249, "Random queries a clip, at random frames.", whole(0, limits.MAX_QUERIES), metavar="N"
    )
    min_track_variance: float = setting(
        0.0, "Drop random tracks whose variance (px², x plus y) is below this.", number(0), metavar="PX2"
    )
    splits: tuple[tuple[str, float], ...] | None = setting(
        None,
        "Such as train=0.98,val=0.02, by a hash of the episode. By default the source's own, else train.",
        _splits,
        metavar="SHARES",
    )
    seed: int = setting(0, "Seeds the random queries and --splits.", whole(0, 2**63 - 1), metavar="N")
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
