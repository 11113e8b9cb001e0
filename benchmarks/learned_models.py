"""Cost and accuracy of RAFT and CoTracker3: python -m benchmarks.learned_models [--device cuda]

Costs are measured with random weights, which do the same arithmetic as trained ones. benchmarks.gpu measures speed.
"""

import argparse
import dataclasses
import importlib.util
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode
from torchvision.models import optical_flow

from benchmarks import baseline, flow_accuracy, scenes
from motionshards.models.devices import local_devices
from motionshards.models.table import load_model
from motionshards.schema.arrays import Array
from motionshards.settings import Settings

QUERIES = 288
Work = Callable[[Array], object]


@dataclasses.dataclass(frozen=True)
class Method:
    name: str
    run: Work
    pairwise: bool = False
    """Whether it labels the pairs between frames, which are one fewer."""
    target: float | None = None
    """It must need more than this many times fewer FLOPs than the first method of its model."""


def _as_float(rgb: Array, device: str) -> torch.Tensor:
    return torch.tensor(rgb).permute(0, 3, 1, 2).float().to(device)


def raft_methods(name: str, folder: Path, settings: Settings) -> list[Method]:
    network = optical_flow.raft_small() if name == "raft-small" else optical_flow.raft_large()
    torch.save(network.state_dict(), weights := folder / f"{name}.pth")
    network.eval().requires_grad_(False).to(settings.device)
    ours = load_model("flow", dataclasses.replace(settings, flow=name, flow_weights=str(weights)))

    def pair_by_pair(rgb: Array) -> None:
        images = _as_float(rgb, settings.device) / 127.5 - 1
        images = torch.nn.functional.pad(images, (0, -rgb.shape[2] % 8, 0, -rgb.shape[1] % 8), "replicate")
        for pair in images.unfold(0, 2, 1).movedim(-1, 1):
            network(pair, pair.flip(0))[-1].cpu()

    return [
        Method(f"`{name}`: torchvision, pair by pair, both ways", pair_by_pair, pairwise=True),
        Method(f"`{name}`", ours.flow, pairwise=True, target=1),
    ]


def cotracker_methods(folder: Path, settings: Settings) -> list[Method]:
    from cotracker.predictor import CoTrackerPredictor

    predictor = CoTrackerPredictor(checkpoint=None).requires_grad_(False)
    torch.save(predictor.model.state_dict(), weights := folder / "cotracker.pth")
    predictor.to(settings.device)

    def queries(rgb: Array) -> Array:
        rows = np.random.default_rng(0).integers(0, np.array(rgb.shape)[[0, 2, 1]], (QUERIES, 3))
        return rows.astype(np.float32)

    def three_passes(rgb: Array) -> None:
        video, points = _as_float(rgb, settings.device), torch.tensor(queries(rgb), device=settings.device)
        for both_ways in (False, True):
            predictor(video[None], queries=points[None], backward_tracking=both_ways)[0].cpu()

    def ours(passes: int) -> Work:
        chosen = dataclasses.replace(settings, tracker="cotracker", tracker_weights=str(weights), tracker_passes=passes)
        model = load_model("tracker", chosen)
        return lambda rgb: model.track(rgb, queries(rgb), None)

    return [
        Method("`cotracker`: upstream's predictor called twice (three passes)", three_passes),
        Method("`cotracker`", ours(2), target=1.8),
        Method("`cotracker --tracker-passes 1`", ours(1)),
    ]


def gflop_a_frame(method: Method, rgb: Array) -> float:
    with FlopCounterMode(display=False) as counter, torch.compiler.set_stance("force_eager"):
        method.run(rgb)
    return counter.get_total_flops() / 1e9 / (len(rgb) - method.pairwise)


def print_costs(methods: list[Method], rgb: Array) -> bool:
    """Prints a row for each method, and says whether all met their targets."""
    counts = [gflop_a_frame(method, rgb) for method in methods]
    all_met = True
    for method, count in zip(methods, counts, strict=True):
        ratio = counts[0] / count
        met = method.target is None or ratio > method.target
        target = "" if method.target is None else f"over {method.target}×: {'met' if met else '**missed**'}"
        print(f"| {method.name} | {count:.1f} | {ratio:.2f}× | {target} |", flush=True)
        all_met &= met
    return all_met


def print_accuracy(settings: Settings) -> None:
    weights = scenes.shared_data().parent / "models" / "raft_small.safetensors"
    model = load_model("flow", dataclasses.replace(settings, flow="raft-small", flow_weights=str(weights)))
    methods = [flow_accuracy.METHODS["fast"], flow_accuracy.METHODS["best"], lambda x: model.flow(x).forward]
    print("\n| End-point error | `dis`, `fast` | `dis`, `best` | `raft-small` |\n|---|---|---|---|")
    for name, cases in (("Middlebury", flow_accuracy.middlebury), ("KITTI unoccluded", flow_accuracy.kitti)):
        errors = (f"{flow_accuracy.end_point_error(method, list(cases())):.3f} px" for method in methods)
        print(f"| {name} | {' | '.join(errors)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--frames", type=int, help="the clip's length: 48 on a GPU, 4 on a CPU")
    arguments = parser.parse_args()
    settings = Settings(device=local_devices(arguments.device)[0])
    frames = arguments.frames or (4 if settings.device == "cpu" else scenes.FRAMES)
    rgb = baseline.read_video(min(scenes.shared_data().glob("egodex/*/*.mp4")))[:frames]
    with_cotracker = importlib.util.find_spec("cotracker") is not None
    torch.manual_seed(0)

    print(f"{len(rgb)} frames of {rgb.shape[2]}×{rgb.shape[1]}, {QUERIES} queries, on {settings.device}\n")
    print("| Method | GFLOP a frame | Fewer by | Target |\n" + "|---" * 4 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        met = [print_costs(raft_methods(raft, folder, settings), rgb) for raft in ("raft-small", "raft")]
        if with_cotracker:
            met.append(print_costs(cotracker_methods(folder, settings), rgb))
        else:
            print("| `cotracker`: not installed, so not measured | | | |")
    print_accuracy(settings)
    sys.exit(0 if all(met) else "A target was missed")


if __name__ == "__main__":
    main()
