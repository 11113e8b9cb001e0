"""Says whether each label of the demo is right. The limits lie far from both a sound model and a miswired one."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping

from motionshards.rendering.scoring import Scores


@dataclasses.dataclass(frozen=True)
class Check:
    field: str
    stage: str
    """The stage of the build that makes the field."""
    what: str
    share: Callable[[Scores], float]
    limit: float
    error: str = ""
    """The score to show beside the share. Its name ends in its unit."""


CHECKS = (
    Check("rgb", "decode", "of the colour range", lambda s: s["rgb_levels"] / 255, 0.07, "rgb_levels"),
    Check("flow", "flow", "of the motion", lambda s: s["flow_px"] / s["motion_px"], 0.5, "flow_px"),
    Check("tracks", "tracker", "of the travel", lambda s: s["tracks_px"] / s["travel_px"], 0.25, "tracks_px"),
    Check("tracks_visible", "tracker", "of points are wrong", lambda s: s["visibility_wrong"], 0.35),
    Check("depth", "depth", "of the depth", lambda s: s["depth_share"], 0.15),
    Check("depth", "depth", "of pixels have none", lambda s: 1 - s["depth_coverage"], 0.7),
    Check("scene_flow", "scene_flow", "of the motion", lambda s: s["moving_mm"] / s["motion_mm"], 0.6, "moving_mm"),
    Check(
        "scene_flow", "scene_flow", "of it on still things", lambda s: s["still_mm"] / s["motion_mm"], 0.5, "still_mm"
    ),
    Check(
        "tracks_3d",
        "scene_flow",
        "of the distance",
        lambda s: s["tracks_3d_mm"] / s["distance_mm"],
        0.15,
        "tracks_3d_mm",
    ),
)


@dataclasses.dataclass(frozen=True)
class Verdict:
    check: Check
    camera: str
    """The one where the label is worst."""
    share: float
    error: str

    @property
    def is_right(self) -> bool:
        return self.share <= self.check.limit


def judge(scores: Mapping[str, Scores], fields: set[str]) -> Iterator[Verdict]:
    """A stored label that has no value to be scored is wrong."""
    for check in (each for each in CHECKS if each.field in fields):
        shares = {camera: _share(check, each) for camera, each in scores.items()}
        worst = max(shares, key=shares.__getitem__)
        error = (
            f"{scores[worst].get(check.error, math.nan):.2f} {check.error.rpartition('_')[2]}" if check.error else ""
        )
        yield Verdict(check, worst, shares[worst], error)


def _share(check: Check, scores: Scores) -> float:
    try:
        share = check.share(scores)
    except KeyError:
        return math.inf
    return math.inf if math.isnan(share) else share


def verdict_text(verdicts: list[Verdict], frames: int, seconds: Mapping[str, float]) -> str:
    rows = [("label", "verdict", "frames/s", "camera", "median error", "which is", "limit")]
    for each in verdicts:
        check = each.check
        rate = f"{frames / seconds[check.stage]:.0f}" if seconds.get(check.stage) else ""
        verdict = "right" if each.is_right else "WRONG"
        rows.append(
            (
                check.field,
                verdict,
                rate,
                each.camera,
                each.error,
                f"{each.share:.0%} {check.what}",
                f"{check.limit:.0%}",
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(
        ["each label against the renderer's truth, in its worst camera, and its speed on one worker", *lines]
    )
