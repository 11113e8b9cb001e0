"""End-point error of the CPU flow, and its cost."""

import time
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from benchmarks import baseline, scenes
from benchmarks.movers import render_movers
from benchmarks.table import Row
from motionshards.models.dis import DisFlow
from motionshards.schema.arrays import Array
from motionshards.settings import Settings

Case = tuple[Array, int, Array, Array]
"""Frames (T,H,W,3), the pair that is scored, its true flow (H,W,2), and where that is known (H,W)."""

METHODS: dict[str, Callable[[Array], Array | list[Array]]] = {
    "baseline": lambda rgb: baseline.dis_flow(rgb)[0],
    "fast": lambda rgb: DisFlow(Settings(quality="fast")).flow(rgb).forward,
    "best": lambda rgb: DisFlow(Settings(quality="best")).flow(rgb).forward,
}


def middlebury() -> Iterator[Case]:
    for path in sorted(scenes.shared_data().glob("middlebury_flow/*/flow10.flo")):
        truth = cv2.readOpticalFlow(str(path))
        rgb = np.stack([scenes.read_rgb(path.with_name(f"frame{t}.png")) for t in (10, 11)])
        yield rgb, 0, truth, (np.abs(truth) < 1e8).all(axis=-1)


def kitti() -> Iterator[Case]:
    root = scenes.shared_data() / "kitti"
    for path in sorted(root.glob("flow_noc/*_10.png")):
        coded = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        names = path.name, path.name.replace("_10.", "_11.")
        rgb = np.stack([scenes.read_rgb(root / "image_2" / name) for name in names])
        yield rgb, 0, (coded[..., :0:-1] - 32768.0) / 64, coded[..., 0] > 0


def rendered() -> Iterator[Case]:
    for seed in range(10):
        clip = scenes.render(seed, speed=1 + seed % 2, frames=6)
        yield clip.rgb, 3, *clip.view.flow(3, 4)


def small_objects(around: bool = False) -> Iterator[Case]:
    """The objects, or the still surface within 6 px of them."""
    for pair in map(render_movers, range(20)):
        grown = cv2.dilate(pair.moving.view(np.uint8), np.ones((13, 13))).view(bool)
        yield pair.rgb, 0, pair.flow, grown & ~pair.moving if around else pair.moving


def end_point_error(method: Callable[[Array], Array | list[Array]], cases: list[Case]) -> float:
    errors = [np.linalg.norm((method(rgb)[t] - truth)[known], axis=-1).mean() for rgb, t, truth, known in cases]
    return float(np.mean(errors))


def _error_row(name: str, cases: list[Case], best_ratio: float | None) -> Row:
    base, fast, best = (end_point_error(method, cases) for method in METHODS.values())
    figures = f"Flow end-point error, {name}", f"{base:.3f} px", f"{fast:.3f} px", f"{best:.3f} px"
    if best_ratio is None:
        return Row(*figures)
    return Row(*figures, f"no worse; {best_ratio}×", fast <= base and best <= best_ratio * base)


def _cost_row() -> Row:
    rgb = baseline.read_video(min(scenes.shared_data().glob("egodex/*/*.mp4")))[: scenes.FRAMES]
    costs = []
    for method in METHODS.values():
        method(rgb)  # The first touch of fresh memory is slow, and is paid once a worker.
        start = time.process_time()
        method(rgb)
        costs.append(f"{1000 * (time.process_time() - start) / (len(rgb) - 1):.1f} ms")
    base, fast, best = costs
    return Row("Flow both ways, CPU time an EgoDex frame", base, fast, best)


def measure() -> list[Row]:
    cv2.setNumThreads(1)
    return [
        _error_row("Middlebury", list(middlebury()), 0.75),
        _error_row("KITTI unoccluded", list(kitti()), 0.85),
        _error_row("rendered, unoccluded", list(rendered()), None),
        _error_row("small objects before a still camera", list(small_objects()), None),
        _error_row("the still surface around them", list(small_objects(around=True)), None),
        _cost_row(),
    ]
