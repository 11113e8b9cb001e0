"""Accuracy of the `flow` tracker on rendered clips, where every point's truth is known, and its cost."""

import time

import cv2
import numpy as np

from benchmarks import baseline, scenes
from benchmarks.mover_accuracy import confidence_row
from benchmarks.table import Row
from motionshards.labels.queries import grid_queries, random_queries
from motionshards.models.dis import DisFlow
from motionshards.models.flow_tracker import FlowTracker
from motionshards.models.interfaces import Tracks
from motionshards.models.tracking.confidence import confidence_from_pictures
from motionshards.schema.arrays import Array
from motionshards.settings import Settings

_SEEDS = range(101, 105)
"""No constant was chosen on these clips."""


def _track(rgb: Array, queries: Array, method: str) -> Tracks:
    if method == "baseline":
        return Tracks(*baseline.track(rgb, queries))
    settings = Settings(quality=method)
    return FlowTracker(settings).track(rgb, queries, DisFlow(settings).flow(rgb))


def average_jaccard(error_px: Array, visible: Array, truly_visible: Array) -> float:
    """TAP-Vid's measure, from 0 to 1. Errors are in pixels of a 256×256 image; leave out the queries' frames."""
    hits = np.array([(visible & truly_visible & (error_px < limit)).sum() for limit in (1, 2, 4, 8, 16)])
    return float(np.mean(hits / (visible.sum() + truly_visible.sum() - hits)))


def usual_queries(rgb: Array, seed: int) -> Array:
    size, rng = (rgb.shape[2], rgb.shape[1]), np.random.default_rng(seed)
    groups = grid_queries(5, size), random_queries(baseline.POINTS - 25, len(rgb), size, rng)
    return np.concatenate(groups, dtype=np.float32)


def _score(seed: int) -> tuple[Array, list[Array]]:
    """Each method's Jaccard, share of wrong points and CPU ms a frame; and the errors and confidence of two."""
    clip = scenes.render(seed, speed=1 + 0.8 * (seed % 2))
    queries, frames = usual_queries(clip.rgb, seed), np.arange(len(clip.rgb))
    _, true_xy, truly_visible = clip.view.tracks(queries, frames)
    scored, scores, ranked = frames[:, None] != queries[:, 0], [], []
    for method in "baseline", "fast", "best":
        start = time.process_time()
        tracks = _track(clip.rgb, queries, method)
        cost_ms = 1000 * (time.process_time() - start) / len(frames)
        error_px, given = np.linalg.norm((tracks.xy - true_xy) * 256 / clip.view.size, axis=-1), tracks.visible & scored
        jaccard = average_jaccard(error_px[scored], tracks.visible[scored], truly_visible[scored])
        scores.append((100 * jaccard, 100 * (~truly_visible | (error_px > 4))[given].mean(), cost_ms))
        if (confidence := tracks.confidence) is None:
            confidence = confidence_from_pictures(clip.rgb, queries, tracks.xy, tracks.visible)
        ranked.append(np.stack([error_px[given], confidence[given]]))
    return np.transpose(scores), ranked[:2]


def measure() -> list[Row]:
    cv2.setNumThreads(1)
    scores, ranked = zip(*map(_score, _SEEDS), strict=True)
    # The median cost, since the first clip may include compiling the tracker.
    (jaccard, wrong, _), cost_ms = np.mean(scores, axis=0), np.median(scores, axis=0)[2]
    of_baseline, of_ours = (np.hstack(each) for each in zip(*ranked, strict=True))

    def row(measure: str, figures: Array, unit: str, target: str = "", met: bool | None = None) -> Row:
        base, fast, best = (f"{figure:.1f}{unit}" for figure in figures)
        return Row(measure, base, fast, best, target, met)

    gains, no_more_wrong = bool((jaccard[1:] - jaccard[0] >= (5, 15)).all()), bool(wrong[1:].max() <= wrong[0])
    return [
        row("TAP-Vid average Jaccard", jaccard, "", "+5 points; +15 points", gains),
        row("Points given as visible that are hidden or over 4 px off", wrong, "%", "no more", no_more_wrong),
        confidence_row("visible points", *of_ours),
        confidence_row("the baseline's visible points, ranked as a plug-in's are", *of_baseline),
        row("Flow both ways and 288 tracks, CPU time a frame", cost_ms, " ms"),
    ]
