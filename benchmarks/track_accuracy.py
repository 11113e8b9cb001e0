"""Accuracy of the `flow` tracker, and its cost."""

import functools
import time
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from benchmarks import baseline, scenes
from benchmarks.table import Row
from motionshards.labels.queries import grid_queries, random_queries
from motionshards.models.dis import DisFlow
from motionshards.models.flow_tracker import FlowTracker
from motionshards.schema.arrays import Array
from motionshards.settings import Settings

Scores = Sequence[tuple[float, ...]]
"""One clip's measures, for each method."""

JOINT_PX = 14
"""BADJA's limit, a fifth of the root of the animal's area, for the rendered animal."""


def track(rgb: Array, queries: Array, quality: str) -> tuple[Array, Array]:
    settings = Settings(quality=quality)
    tracks = FlowTracker(settings).track(rgb, queries, DisFlow(settings).flow(rgb))
    return tracks.xy, tracks.visible


METHODS: tuple[Callable[[Array, Array], tuple[Array, Array]], ...] = (
    baseline.track,
    functools.partial(track, quality="fast"),
    functools.partial(track, quality="best"),
)


def average_jaccard(error_px: Array, visible: Array, truly_visible: Array) -> float:
    """TAP-Vid's measure, from 0 to 1. Errors are in pixels of a 256×256 image; leave out the queries' frames."""
    hits = np.array([(visible & truly_visible & (error_px < limit)).sum() for limit in (1, 2, 4, 8, 16)])
    return float(np.mean(hits / (visible.sum() + truly_visible.sum() - hits)))


def _usual_queries(rgb: Array, seed: int) -> Array:
    size, rng = (rgb.shape[2], rgb.shape[1]), np.random.default_rng(seed)
    groups = grid_queries(5, size), random_queries(baseline.POINTS - 25, len(rgb), size, rng)
    return np.concatenate(groups, dtype=np.float32)


def _score_rendered(seed: int) -> Scores:
    clip = scenes.render(seed, speed=1 + 0.8 * (seed % 2))
    queries, frames = _usual_queries(clip.rgb, seed), np.arange(len(clip.rgb))
    _, true_xy, truly_visible = clip.view.tracks(queries, frames)
    scored, scores = frames[:, None] != queries[:, 0], []
    for method in METHODS:
        xy, visible = method(clip.rgb, queries)
        error_px = np.linalg.norm((xy - true_xy) * 256 / clip.view.size, axis=-1)
        wrong = (~truly_visible | (error_px > 4))[visible & scored].mean()
        scores.append((average_jaccard(error_px[scored], visible[scored], truly_visible[scored]), wrong))
    return scores


def _score_animal(seed: int) -> Scores:
    clip, queries = scenes.render_animal(seed)
    _, true_xy, truly_visible = clip.view.tracks(queries, np.arange(len(clip.rgb)))
    scores = []
    for method in METHODS:
        xy, visible = method(clip.rgb, queries)
        near = np.linalg.norm(xy - true_xy, axis=-1) < JOINT_PX
        kinds = near, near & visible, ~near & visible
        scores.append(tuple(kind[1:][truly_visible[1:]].mean() for kind in kinds))
    return scores


def _score_return(rgb: Array) -> Scores:
    """Plays a clip forward and then backward, after which every point should be where it began."""
    queries = grid_queries(14, (rgb.shape[2], rgb.shape[1])).astype(np.float32)
    scores = []
    for method in METHODS:
        xy, visible = method(np.concatenate([rgb, rgb[-2::-1]]), queries)
        error_px = np.linalg.norm(xy[-1] - queries[:, 1:], axis=-1)
        scores.append((np.mean(visible[-1] & (error_px < 2)), np.mean(visible[-1] & (error_px > 4))))
    return scores


def _percent(scores: list[Scores]) -> Array:
    """(measures, methods), averaged over the clips."""
    return 100 * np.mean(scores, axis=0).T


def _row(name: str, figures: Array, unit: str = "%", gains: tuple[int, int] | None = None) -> Row:
    base, fast, best = (f"{figure:.1f}{unit}" for figure in figures)
    if gains is None:
        return Row(name, base, fast, best)
    met = bool((figures[1:] >= figures[0] + gains).all())
    return Row(name, base, fast, best, "; ".join(f"+{n} points" if n else "no worse" for n in gains), met)


def _cost_ms(rgb: Array) -> Array:
    queries, stamps = _usual_queries(rgb, 0), [time.process_time()]
    for method in METHODS:
        method(rgb, queries)
        stamps.append(time.process_time())
    return 1000 * np.diff(stamps) / len(rgb)


def measure() -> list[Row]:
    cv2.setNumThreads(1)
    jaccard, wrong = _percent([_score_rendered(seed) for seed in range(5)])
    near, kept, astray = _percent([_score_animal(seed) for seed in range(3)])
    rows = [
        _row("Tracks, TAP-Vid average Jaccard, 48 rendered frames", jaccard, "", (5, 15)),
        _row("Rendered points given as visible that are hidden or over 4 px off", wrong),
        _row("Rendered galloping animal, points within BADJA's limit", near, gains=(0, 10)),
        _row("The same, within the limit and given as visible", kept, gains=(0, 10)),
        _row("The same, beyond the limit yet given as visible", astray),
    ]
    egodex, droid = (
        [baseline.read_video(path) for path in sorted(scenes.shared_data().glob(pattern))]
        for pattern in ("egodex/*/*.mp4", "droid/videos/*.mp4")
    )
    for name, clips in ("EgoDex", [rgb[20:68:2] for rgb in egodex]), ("DROID", [rgb[:16] for rgb in droid]):
        returned, strayed = _percent([_score_return(rgb) for rgb in clips])
        rows.append(_row(f"{name} played forward and back, points visible within 2 px of the start", returned))
        rows.append(_row("The same, visible yet over 4 px from the start", strayed))
    cost_ms = np.median([_cost_ms(rgb[: scenes.FRAMES]) for rgb in egodex], axis=0)
    return [*rows, _row("Flow both ways and 288 tracks, CPU time an EgoDex frame", cost_ms, " ms")]
