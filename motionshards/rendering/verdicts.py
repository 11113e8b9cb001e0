"""Says whether each label of the demo is right. The limits lie far from both a sound model and a miswired one."""

import dataclasses
import math
from collections.abc import Iterator, Mapping

from motionshards.rendering.scoring import Scores


@dataclasses.dataclass(frozen=True)
class Check:
    field: str
    stage: str
    """The stage of the build that makes the field."""
    error: str
    """The score that is judged. Its name ends in its unit."""
    whole: str | None
    """The score of which the error is taken as a share, unless it is a share already."""
    what: str
    limit: float

    def share(self, scores: Scores) -> float:
        """Infinite where there is no value to be scored."""
        share = scores.get(self.error, math.nan)
        if self.whole:
            share /= scores.get(self.whole, math.nan)
        return math.inf if math.isnan(share) else share


CHECKS = (
    Check("rgb", "decode", "rgb_levels", "range_levels", "of the colour range", 0.07),
    Check("flow", "flow", "flow_px", "motion_px", "of the motion", 0.5),
    Check("tracks", "tracker", "tracks_px", "travel_px", "of the travel", 0.25),
    Check("tracks_visible", "tracker", "visibility_wrong", None, "of points are wrong", 0.35),
    Check("depth", "depth", "depth_share", None, "of the depth", 0.15),
    Check("depth", "depth", "depth_missing", None, "of pixels have none", 0.7),
    Check("scene_flow", "scene_flow", "moving_mm", "motion_mm", "of the motion", 0.6),
    Check("scene_flow", "scene_flow", "still_mm", "motion_mm", "of it on still things", 0.5),
    Check("tracks_3d", "scene_flow", "tracks_3d_mm", "distance_mm", "of the distance", 0.15),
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
        shares = {camera: check.share(each) for camera, each in scores.items()}
        worst = max(shares, key=shares.__getitem__)
        error = f"{scores[worst].get(check.error, math.nan):.2f} {check.error.rpartition('_')[2]}"
        yield Verdict(check, worst, shares[worst], error if check.whole else "")


def verdict_text(verdicts: list[Verdict], frames: int, seconds: Mapping[str, float]) -> str:
    rows = [("label", "verdict", "frames/s", "camera", "median error", "which is", "limit")]
    for each in verdicts:
        check = each.check
        rate = f"{frames / seconds[check.stage]:.0f}" if seconds.get(check.stage) else ""
        verdict = "right" if each.is_right else "WRONG"
        share = f"{each.share:.0%} {check.what}"
        rows.append((check.field, verdict, rate, each.camera, each.error, share, f"{check.limit:.0%}"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(
        ["each label against the renderer's truth, in its worst camera, and its speed on one worker", *lines]
    )
