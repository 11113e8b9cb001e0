"""How well points on a real object survive its being picked up, at default settings.

python -m benchmarks.grasp_accuracy FOLDER scores other clips that are laid out as data/manipulation is.
"""

import itertools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial import KDTree

import beam_pipeline
from benchmarks import baseline, real_clips
from benchmarks.fit_confidence import HELD_OUT
from benchmarks.scenes import shared_data
from benchmarks.table import Row, markdown
from motionshards import label, open_dataset
from motionshards.geometry.camera import transform
from motionshards.schema.arrays import Array
from motionshards.schema.fields import OBJECT

_ON_BOTTLE_M = 0.008
_LINKS_ACROSS = 8

Sample = dict[str, Any]


def _kept_and_strayed(folder: Path) -> list[tuple[float, float]]:
    """The baseline's, and ours."""
    rgb, queries, by_frame = real_clips.object_clip(folder)
    fps = cv2.VideoCapture(str(folder / "video.mp4")).get(cv2.CAP_PROP_FPS)
    sample = label(rgb, queries, fps=fps, store="tracks")
    frames, masks, scores = list(by_frame), np.stack(list(by_frame.values())), []
    for xy, visible in baseline.track(rgb, queries), (sample["tracks"], sample["tracks_visible"]):
        on_object, shown = real_clips.off_mask_px(masks, xy[frames]) <= real_clips.ON_MASK_PX, visible[frames]
        scores.append((100 * (shown & on_object).mean(), 100 * (shown & ~on_object).sum() / max(shown.sum(), 1)))
    return scores


def _objects(root: Path) -> Iterator[Row]:
    folders = sorted(path.parent for path in root.glob("*/truth.json"))
    scores = np.array([_kept_and_strayed(folder) for folder in folders])
    (stock_kept, stock_strayed), (kept, strayed) = scores.mean(axis=0)
    yield Row("Kept on the object", f"{stock_kept:.0f}%", f"{kept:.0f}%", "", "at least 80%", kept >= 80)
    yield Row("Strayed from it", f"{stock_strayed:.0f}%", f"{strayed:.0f}%", "", "at most 8%", strayed <= 8)
    if unseen := [index for index, folder in enumerate(folders) if folder.name in HELD_OUT]:
        (stock_kept, stock_strayed), (kept, strayed) = scores[unseen].mean(axis=0)
        yield Row(f"Kept, {len(unseen)} held-out clips", f"{stock_kept:.0f}%", f"{kept:.0f}%")
        yield Row("Strayed, held-out clips", f"{stock_strayed:.0f}%", f"{strayed:.0f}%")


def _cube() -> Row:
    folder = shared_data() / "manipulation/bridge_cube"
    reference = np.load(folder / "cotracker3.npz")["tracks"]
    sample = label(folder / "video.mp4", np.insert(reference[0], 0, 0, axis=1), size="native", store="tracks")
    apart_px = np.median(np.linalg.norm(sample["tracks"][-1] - reference[-1], axis=-1))
    measure = "A cube's points from CoTracker3's, median in the last frame"
    return Row(measure, fast=f"{apart_px:.1f} px", target="at most 4 px", met=apart_px <= 4)


def _built(recordings: Path) -> list[Sample]:
    with tempfile.TemporaryDirectory() as output:
        beam_pipeline.build(str(recordings), output, store="tracks,masks", link_points=64, workers=1)
        return sorted(open_dataset(output), key=lambda each: (each["meta"]["episode"], each["frame_index"][0]))


def _bottle(samples: list[Sample]) -> Row:
    """A track is the bottle's if its point lies on the mesh at its query. The camera is the world."""
    folder = shared_data() / "mustard"
    object_to_cam, mesh = np.load(folder / "lift/object_to_cam.npy"), KDTree(np.load(folder / "mesh.npz")["vertices"])
    errors_m: list[Array] = []
    for sample in samples:
        poses, points = object_to_cam[sample["frame_index"]], sample["tracks_3d"]
        on_bottle = transform(np.linalg.inv(poses), points)
        start = sample["queries"][:, 0].astype(int)
        at_query = on_bottle[start, np.arange(len(start))]
        is_bottle = mesh.query(np.nan_to_num(at_query, nan=1))[0] < _ON_BOTTLE_M
        scored = sample["tracks_visible"] & np.isfinite(points[..., 0]) & (np.arange(len(points))[:, None] != start)
        errors_m.append(np.linalg.norm(on_bottle - at_query, axis=-1)[scored & is_bottle])
    share = 100 * np.mean(np.concatenate(errors_m) < 0.01)
    measure = "A bottle's visible 3D points within 10 mm of their true paths"
    return Row(measure, fast=f"{share:.0f}%", target="at least 90%", met=bool(share >= 90))


def _links(samples: list[Sample]) -> Row:
    """A track crosses if it is on the object and visible one frame before the boundary and one after it."""
    crossed = []
    for earlier, later in itertools.pairwise(samples):
        if earlier["meta"]["episode"] != later["meta"]["episode"]:
            continue
        halves = [
            each["tracks_id"][(each["tracks_role"] == OBJECT) & each["tracks_visible"][t] & (each["tracks_id"] >= 0)]
            for each, t in ((earlier, -2), (later, 1))
        ]
        crossed.append(len(np.intersect1d(*halves)) >= _LINKS_ACROSS)
    measure = f"Clip boundaries that {_LINKS_ACROSS} of the object's tracks cross, with `--link-points 64`"
    return Row(
        measure, fast=f"{sum(crossed)} of {len(crossed)}", target="at least 90%", met=sum(crossed) >= 0.9 * len(crossed)
    )


def measure() -> list[Row]:
    cv2.setNumThreads(1)
    root, bottle = shared_data() / "manipulation", _built(shared_data() / "mustard/lift")
    return [*_objects(root), _cube(), _bottle(bottle), _links([*bottle, *_built(root)])]


if __name__ == "__main__":
    print(markdown(_objects(Path(sys.argv[1]))))
