"""Fits the logistic models that give tracks their visibility and confidence, and rewrites the file that holds them.

python -m benchmarks.fit_confidence
"""

import collections
import json
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks import baseline, real_clips, scenes
from benchmarks.real_clips import Annotated
from benchmarks.scenes import shared_data
from benchmarks.track_accuracy import usual_queries
from motionshards.geometry.camera import inside
from motionshards.models.dis import DisFlow
from motionshards.models.flow_tracker import FlowTracker, both_ways
from motionshards.models.tracking import coefficients
from motionshards.models.tracking.confidence import Signs, chance, signs_of_sightings, signs_of_tracks
from motionshards.models.tracking.patches import cut_patches
from motionshards.models.tracking.poses import as_pairs
from motionshards.schema.arrays import Array
from motionshards.settings import Settings

HELD_OUT = (
    *("bmx-trees", "car-roundabout", "dance-twirl", "drift-straight", "kite-surf", "paragliding-launch", "soapbox"),
    *("bridge_pot", "droid_cloth", "franka_corn", "hand_phone"),
)
"""The TAP-Vid and manipulation clips to which nothing in the tracker is fitted."""
_RENDERED_SEEDS = (1, 2)
_FULL_CLIP = 300
"""A clip with more points than this counts no more for that."""
_RIDGE = 1.5e-3
_HEADER = '''"""The logistic models of confidence.py. `python -m benchmarks.fit_confidence` writes this file."""\n'''
_MEANINGS = {
    "VISIBLE": "Whether a point that the `flow` tracker has seen is to be given as visible.",
    "RIGHT": "Whether its point is in view and within 4 px, at 256×256.",
    "RIGHT_FOR_OTHERS": "The same, for a tracker that gives no confidence.",
}


class Examples:
    def __init__(self) -> None:
        self._names: list[str] = []
        self._parts: list[tuple[Array, Array, Array]] = []

    def add(self, signs: Signs, chosen: Array, truth: Array, if_true: float = 1, if_false: float = 1) -> None:
        """Adds the `chosen` (T,N) points of one clip. The last two arguments weigh them by their `truth`."""
        self._names = ["constant", *signs]
        rows = np.column_stack([np.ones(chosen.sum()), *(sign[chosen] for sign in signs.values())])
        weights = np.where(truth[chosen], if_true, if_false) * min(2, _FULL_CLIP / max(len(rows), 1))
        self._parts.append((rows, truth[chosen], weights))

    def fit(self) -> dict[str, float]:
        rows, truth, weights = (np.concatenate(each) for each in zip(*self._parts, strict=True))
        weights, model = weights / weights.sum(), np.zeros(len(self._names))
        for _ in range(12):
            stated = chance(rows @ model)
            curvature = rows.T * (weights * stated * (1 - stated)) @ rows + _RIDGE * np.eye(len(model))
            model += np.linalg.solve(curvature, rows.T @ (weights * (truth - stated)) - _RIDGE * model)
        return dict(zip(self._names, model.round(2).tolist(), strict=True))


def _sighted(rgb: Array, queries: Array) -> tuple[Array, Array, Signs]:
    """The `flow` tracker's places, whether it saw each point, and its signs."""
    ways = both_ways(rgb, DisFlow(Settings()).flow(rgb))
    sightings = FlowTracker(Settings()).sight(ways, queries, cut_patches(ways[0].images, queries))
    signs = signs_of_sightings(sightings, queries[:, 0].astype(int), rgb.shape[2:0:-1])
    return as_pairs(sightings["xy"]), sightings["seen"], signs


def _tuning_folders(name: str) -> list[Path]:
    folders = sorted(path.parent for path in (shared_data() / name).glob("*/video*"))
    return [folder for folder in folders if folder.name not in HELD_OUT]


def _annotated_clips() -> Iterator[Annotated]:
    yield from map(real_clips.tapvid_clip, _tuning_folders("tapvid"))
    for seed in _RENDERED_SEEDS:
        clip = scenes.render(seed, speed=1 + 0.8 * (seed % 2))
        queries, frames = usual_queries(clip.rgb, seed), np.arange(len(clip.rgb))
        _, xy, visible = clip.view.tracks(queries, frames)
        yield Annotated(clip.rgb, queries, xy, visible, frames[:, None] != queries[:, 0])


def _add_paths(examples: dict[str, Examples]) -> None:
    for clip in _annotated_clips():
        size = clip.rgb.shape[2:0:-1]
        xy, seen, signs = _sighted(clip.rgb, clip.queries)
        examples["RIGHT"].add(signs, clip.scored & inside(xy, size), clip.is_right(xy))
        examples["VISIBLE"].add(signs, clip.scored & seen, clip.is_right(xy, 8), if_true=1.6, if_false=4.3)
        # Three unlike trackers stand for all others. The last of them moves a point only a part of the way.
        flow = DisFlow(Settings()).flow(clip.rgb)
        chained = baseline.chain(clip.queries, list(flow.forward), list(flow.backward))
        for tracks in (xy, seen), chained, (0.8 * xy + 0.2 * clip.queries[:, 1:], seen):
            chosen = clip.scored & inside(tracks[0], size)
            examples["RIGHT_FOR_OTHERS"].add(
                signs_of_tracks(clip.rgb, clip.queries, *tracks), chosen, clip.is_right(tracks[0])
            )


def _add_backgrounds(examples: dict[str, Examples]) -> None:
    """Before a fixed camera, the background stays where it is, while arms and their shadows try to drag it along."""
    for folder in _tuning_folders("manipulation"):
        if json.loads((folder / "truth.json").read_text())["mount"] != "fixed":
            continue
        rgb, masks = real_clips.key_frames(folder)
        first, *later = masks
        changes = (np.ptp(rgb[first:], axis=0).sum(axis=-1) > 90) & (masks[first] == 0)
        queries = real_clips.queries_on(changes[None], 40)
        queries[:, 0] = first
        xy, seen, signs = _sighted(rgb, queries)
        x, y = queries[:, 1:].astype(int).T
        chosen, right = np.zeros_like(seen), np.linalg.norm(xy - queries[:, 1:], axis=-1) < 4
        for t in later:
            chosen[t] = inside(xy[t], rgb.shape[2:0:-1])
            right[t] &= masks[t][y, x] == 0
        examples["RIGHT"].add(signs, chosen, right)
        examples["VISIBLE"].add(signs, chosen & seen, right, if_true=0.3, if_false=0.7)


def _add_things(visible: Examples) -> None:
    """A point that has slipped a little on a plain or bending thing is worth keeping, as long as it is on the thing."""
    for folder in _tuning_folders("masks"):
        rgb, masks = real_clips.masked_clip(folder)
        xy, seen, signs = _sighted(rgb, real_clips.queries_on(masks, 60))
        visible.add(signs, seen, real_clips.off_mask_px(masks, xy) <= real_clips.ON_MASK_PX, if_true=2.2, if_false=0.6)
    for folder in _tuning_folders("manipulation"):
        rgb, queries, by_frame = real_clips.object_clip(folder, 30)
        xy, seen, signs = _sighted(rgb, queries)
        frames, chosen, on_mask = list(by_frame), np.zeros_like(seen), np.zeros_like(seen)
        chosen[frames] = seen[frames]
        on_mask[frames] = real_clips.off_mask_px(np.stack(list(by_frame.values())), xy[frames]) <= real_clips.ON_MASK_PX
        visible.add(signs, chosen, on_mask, if_true=0.4, if_false=0.5)
    for video in sorted(shared_data().glob("egodex/*/*.mp4")):
        for rgb, joints in real_clips.hand_clips(video):
            xy, seen, signs = _sighted(rgb, joints.queries)
            error_px = np.linalg.norm(xy - joints.xy, axis=-1)
            chosen = seen & joints.shown & ((error_px < 10) | (error_px > 20))
            visible.add(signs, chosen, error_px < 10, if_true=1.4, if_false=0.7)


def main() -> None:
    cv2.setNumThreads(1)
    examples: dict[str, Examples] = collections.defaultdict(Examples)
    _add_paths(examples)
    _add_backgrounds(examples)
    _add_things(examples["VISIBLE"])
    text = _HEADER
    for name, meaning in _MEANINGS.items():
        lines = "".join(f'    "{sign}": {value},\n' for sign, value in examples[name].fit().items())
        text += f'\n{name} = {{\n{lines}}}\n"""{meaning}"""\n'
    Path(coefficients.__file__).write_text(text)


if __name__ == "__main__":
    main()
