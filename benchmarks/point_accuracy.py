"""Tracks and their confidence on TAP-Vid's real clips, at default settings.

python -m benchmarks.point_accuracy FOLDER scores other clips that are laid out as data/tapvid is.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks import baseline, real_clips
from benchmarks.fit_confidence import HELD_OUT
from benchmarks.real_clips import Annotated
from benchmarks.scenes import shared_data
from benchmarks.table import Row, markdown
from benchmarks.track_accuracy import average_jaccard
from motionshards import label
from motionshards.models.interfaces import Tracks
from motionshards.models.tracking.confidence import confidence_from_pictures
from motionshards.schema.arrays import Array

_FPS = 24
_RIGHT_SHARE = 0.95


def _both(clip: Annotated) -> tuple[Tracks, Tracks]:
    """The baseline's tracks, with the confidence that a plug-in would be given, and ours."""
    xy, visible = baseline.track(clip.rgb, clip.queries)
    stock = Tracks(xy, visible, confidence=confidence_from_pictures(clip.rgb, clip.queries, xy, visible))
    sample = label(clip.rgb, clip.queries, fps=_FPS, store="tracks")
    return stock, Tracks(sample["tracks"], sample["tracks_visible"], confidence=sample["tracks_confidence"])


def _scores(clip: Annotated, tracks: Tracks) -> tuple[float, float]:
    visible = tracks.visible[clip.scored]
    jaccard = average_jaccard(clip.error_px(tracks.xy)[clip.scored], visible, clip.visible[clip.scored])
    wrong = visible & ~clip.is_right(tracks.xy, 8)[clip.scored]
    return 100 * jaccard, 100 * wrong.sum() / max(visible.sum(), 1)


def _stated_and_true(clips: list[Annotated], results: list[Tracks]) -> tuple[Array, Array]:
    pairs = [
        (np.asarray(tracks.confidence)[clip.scored], clip.is_right(tracks.xy)[clip.scored])
        for clip, tracks in zip(clips, results, strict=True)
    ]
    stated, right = (np.concatenate(each) for each in zip(*pairs, strict=True))
    return stated, right


def calibration_error(stated: Array, right: Array) -> float:
    """How far the stated chance is from the true share, as a weighted mean over ten equal bins."""
    bins = np.minimum(10 * stated, 9).astype(int)
    return float(np.abs(np.bincount(bins, stated - right)).sum() / len(stated))


def _surest_share(stated: Array, right: Array) -> tuple[float, float]:
    """The largest share of points, taken by confidence, of which 95% are right; and the confidence that it takes."""
    order = np.argsort(-stated, kind="stable")
    enough = np.flatnonzero(np.cumsum(right[order]) >= _RIGHT_SHARE * np.arange(1, len(order) + 1))
    last = enough.max(initial=0)
    return last / len(order), float(stated[order[last]])


def _rows(root: Path) -> Iterator[Row]:
    folders = sorted(path.parent for path in root.glob("*/truth.npz"))
    clips = [real_clips.tapvid_clip(folder) for folder in folders]
    results = [_both(clip) for clip in clips]
    scores = np.array([[_scores(clip, each) for each in both] for clip, both in zip(clips, results, strict=True)])
    (stock_jaccard, stock_wrong), (jaccard, wrong) = scores.mean(axis=0)
    yield Row("TAP-Vid average Jaccard", f"{stock_jaccard:.1f}", f"{jaccard:.1f}", "", "at least 65", jaccard >= 65)
    measure = "Points given as visible that are hidden or over 8 px off"
    yield Row(measure, f"{stock_wrong:.1f}%", f"{wrong:.1f}%", "", "at most 9%", wrong <= 9)

    unseen = [index for index, folder in enumerate(folders) if folder.name in HELD_OUT]
    if unseen:
        (stock_jaccard, stock_wrong), (jaccard, wrong) = scores[unseen].mean(axis=0)
        yield Row(f"Average Jaccard, {len(unseen)} held-out clips", f"{stock_jaccard:.1f}", f"{jaccard:.1f}")
        yield Row("Wrong visible points, held-out clips", f"{stock_wrong:.1f}%", f"{wrong:.1f}%")
        clips, results = [clips[index] for index in unseen], [results[index] for index in unseen]
    stock, ours = (_stated_and_true(clips, list(each)) for each in zip(*results, strict=True))
    errors = calibration_error(*stock), calibration_error(*ours)
    measure = "Gap between stated and true confidence, held-out clips"
    yield Row(measure, f"{errors[0]:.3f}", f"{errors[1]:.3f}", "", "at most 0.05", max(errors) <= 0.05)
    (stock_share, stock_least), (share, least) = _surest_share(*stock), _surest_share(*ours)
    yield Row("Share of points that is left when 95% must be right", f"{stock_share:.0%}", f"{share:.0%}")
    yield Row("The least confidence among those", f"{stock_least:.2f}", f"{least:.2f}")


def measure() -> list[Row]:
    cv2.setNumThreads(1)
    return list(_rows(shared_data() / "tapvid"))


if __name__ == "__main__":
    print(markdown(_rows(Path(sys.argv[1]))))
